"""The `clawplane` and `occ` commands. Each loads what it needs only when it runs. See docs/cli.md."""
