"""The Installation, and its bootstrap."""
