"""Accounts, sessions and service keys."""
