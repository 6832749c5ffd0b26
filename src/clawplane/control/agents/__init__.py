"""Agents: their drafts, and stopping and deleting them."""
