"""Reading the operator's files: the registry, the broker's config, and keys."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from clawplane.documents import DocumentError, read_document
from clawplane.schemas.base import Schema
from clawplane.schemas.problems import problems_in
from clawplane.schemas.remedies import with_remedy

T = TypeVar("T", bound=Schema)


class BadFileError(Exception):
    """One line for each problem, which names the file."""

    def __init__(self, *problems: str) -> None:
        super().__init__(" ".join(problems))
        self.problems = problems


def read_as(schema: type[T], path: Path) -> T:
    try:
        document = read_document(path)
        return schema.model_validate_json(json.dumps(document.value), strict=True, by_name=False)
    except DocumentError as error:
        raise BadFileError(f"{error}.") from None
    except ValidationError as error:
        lines = (
            f"{document.where(each.path)}: {each.field or 'the file'} {with_remedy(each)}."
            for each in problems_in(error, document.value)
        )
        raise BadFileError(*lines) from None
