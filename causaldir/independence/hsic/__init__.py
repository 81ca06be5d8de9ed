"""The Hilbert-Schmidt independence criterion and its permutation test."""
