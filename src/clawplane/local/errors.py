class StartError(Exception):
    """Why `up` cannot run, and what to do about it."""
