"""The default method: a classifier, trained on labelled pairs, that combines many features."""
