"""Wires the control plane's features into its two processes, the API and the worker."""
