"""What a test does when this machine lacks something."""

import os

import pytest


def need(present, reason):
    """Skip on a developer's machine. In CI, where everything is installed, fail."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
