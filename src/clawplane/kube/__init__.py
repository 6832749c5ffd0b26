"""The Kubernetes layer: requests, watch caches, a work queue and a Lease, all on plain dicts."""
