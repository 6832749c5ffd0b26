"""Wires the control plane's features into its processes: the API, the worker, the model proxy and the broker."""
