"""Revisions, and bringing one into service safely."""
