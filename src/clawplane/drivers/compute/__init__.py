"""Compute Drivers: where Agents run."""
