"""The file that holds a service key: the API's reply when the key was issued."""

from dataclasses import dataclass, field
from pathlib import Path

from clawplane.client.collection import is_id
from clawplane.client.errors import InputError
from clawplane.documents import DocumentError, read_document


@dataclass(frozen=True)
class KeyFile:
    key: str = field(repr=False)
    namespace_id: str | None
    """The one Namespace that the key works in, if it is limited to one."""


def read_key_file(path: Path) -> KeyFile:
    if path.name.startswith("occ_") and not path.exists():
        raise InputError("The service key file's path looks like a key. Give the JSON file that holds the key.")
    try:
        document = read_document(path)
    except DocumentError as error:
        raise InputError(str(error)) from None
    match document.value:
        case {"data": {"key": str(key), "namespaceId": str(namespace_id)}}:
            if not is_id(namespace_id, "ns"):
                raise InputError(f"{document.source}: data.namespaceId is not a Namespace ID; restore the file")
            return KeyFile(key.strip(), namespace_id)
        case {"data": {"key": str(key)}}:
            return KeyFile(key.strip(), None)
    raise InputError(f'{document.source}: is not a service key file, which looks like {{"data": {{"key": "..."}}}}')
