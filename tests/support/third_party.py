"""Other projects' CRDs and sample manifests. They are no part of this one, so tests that need them skip without."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("TEST_THIRD_PARTY_DATA") or Path(__file__).parents[3] / "shared/data")


def third_party(pattern):
    found = sorted(FOLDER.glob(pattern))
    if not found:
        pytest.skip(f"Needs {pattern} in the folder that TEST_THIRD_PARTY_DATA names")
    return found
