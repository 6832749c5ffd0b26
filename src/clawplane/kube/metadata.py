"""Reading what every object says of itself."""

from clawplane.schemas.base import Document


def label(document: Document, name: str) -> str:
    return str(document["metadata"].get("labels", {}).get(name, ""))


def annotation(document: Document, name: str) -> str:
    return str(document["metadata"].get("annotations", {}).get(name, ""))


def is_leaving(document: Document) -> bool:
    return "deletionTimestamp" in document["metadata"]
