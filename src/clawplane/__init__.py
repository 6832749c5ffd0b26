"""Clawplane runs fleets of OpenClaw agents for teams."""
