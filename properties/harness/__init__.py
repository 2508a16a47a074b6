"""From a case to a verdict, from a failure to a finding, and from many cases to a run."""
