"""Finds the newest version of an image: its registry's tags, and their order."""
