"""A running Agent: its status, logs, workspace files and chat."""
