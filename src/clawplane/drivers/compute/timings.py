"""How long a gateway is given, wherever it runs. Units, pods and plans hold these, so each is a whole number."""

START_SECONDS = 300
HUNG_SECONDS = 120
DRAIN_SECONDS = 330
"""OpenClaw's own budget for finishing its turns."""
