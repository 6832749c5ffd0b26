"""Routes whose Driver this Installation does not have."""
