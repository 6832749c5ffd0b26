"""`make bench`: each figure is a ratio to a baseline from the same run."""
