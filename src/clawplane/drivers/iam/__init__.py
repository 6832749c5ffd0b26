"""IAM Drivers: who may do what."""
