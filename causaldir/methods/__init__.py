"""The methods, each of which computes the evidence for a direction from a sample."""
