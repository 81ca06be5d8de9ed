"""The public functions, with their help pages and the validation of their arguments."""
