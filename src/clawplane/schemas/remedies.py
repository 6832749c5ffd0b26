"""What to do about a problem, for someone who has written a file. A caller of the API needs no word on quotes."""

from clawplane.schemas.problems import Problem

_REMEDIES = {
    "is required": "is required; add it",
    "is not a known field": "is not a known field; check its spelling and indentation, or remove it",
    "must be a valid string": "must be text; put it in quotes",
    "must be a valid integer": "must be a whole number, without quotes",
    "must be a valid boolean": "must be true or false, without quotes",
    "must be a valid array": "must be a list; an empty one is []",
    "must be a valid list": "must be a list; an empty one is []",
    "must be an object": "must be a mapping of fields; an empty one is {}",
}


def with_remedy(problem: Problem) -> str:
    """Reads on from the field's name."""
    return _REMEDIES.get(problem.message, problem.message)
