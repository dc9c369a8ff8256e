"""A model in a window, for any number of keys."""
