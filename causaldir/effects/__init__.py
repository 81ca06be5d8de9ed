"""The size of an effect: the mean change in y when x is set to one value in place of another."""
