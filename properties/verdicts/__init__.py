"""From the answers of TensorFlow and a target to verdicts, and from verdicts to evidence."""
