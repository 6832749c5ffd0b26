"""The operator for `openclaw.rocks/v1alpha1`."""
