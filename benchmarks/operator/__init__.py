"""How the operator holds a large fleet, on the control plane of the test cluster."""
