"""The work queue, and the worker that drains it."""
