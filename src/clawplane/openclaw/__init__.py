"""What Clawplane knows about OpenClaw: how to install, configure and call it."""
