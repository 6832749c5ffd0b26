"""Configuration Drivers: where native OpenClaw documents are kept."""
