"""The types, errors and argument checks that every other subpackage shares."""
