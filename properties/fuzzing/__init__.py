"""Long campaigns: steered toward what is unseen, spread over workers, and resumable."""
