"""Topological residual asymmetry."""
