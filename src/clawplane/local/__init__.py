"""`clawplane up`: the whole control plane, and its PostgreSQL, on one machine."""
