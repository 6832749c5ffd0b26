"""The OpenClaw releases that tests run."""

OLDER_OPENCLAW_VERSION = "2026.9.5"
