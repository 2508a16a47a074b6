"""A run, its workers, and its sources of cases: a check, a campaign, recorded cases or a user's models."""
