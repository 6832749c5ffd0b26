"""Naming an unexpected error without quoting it."""

import traceback
from pathlib import Path


def cause_of(error: BaseException) -> str:
    """The type of an error and where it was raised. Its message may quote a secret, so it is left out."""
    while isinstance(error, BaseExceptionGroup):  # a task group's wrapper says nothing of the cause
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "clawplane" in Path(frame.filename).parts[-5:]] or frames
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(own[-3:])]
    return f"{type(error).__name__} at {' < '.join(places)}"
