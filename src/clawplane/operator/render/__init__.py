"""An instance in, Kubernetes objects out. Nothing here calls a server."""
