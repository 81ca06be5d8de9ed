"""The orchestration of analyses: one pair, its subgroups, or every pair of a frame."""
