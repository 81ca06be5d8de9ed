"""Published methods, as baselines for comparison."""
