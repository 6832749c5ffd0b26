import json

import pytest

from clawplane.operator.packs.layout import Layout, manifest_layout
from clawplane.operator.packs.model import PackError

MANIFEST = {"name": "x", "files": {"./é.md": "a//b.md"}, "directories": ["out/", "."], "config": {"s": {"on": True}}}
TEXT = json.dumps(MANIFEST, indent=2, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        f"// notes\r\n{TEXT[:-1]},}}".encode(),
    ],
    ids=["plain", "bom", "utf-16", "utf-16-be", "crlf", "comments"],
)
def test_a_manifest_reads_the_same_however_it_was_saved(content):
    assert manifest_layout(content) == Layout({"é.md": "a/b.md"}, ("out",), {"s": {"on": True}})


def test_null_sections_are_empty():
    assert manifest_layout(b'{"files": null, "directories": null, "config": null}') == Layout({})


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (b"", "holds no object"),
        (b"[]", "holds no object"),
        (b'{"files": ', "not valid JSON"),
        (TEXT.encode("latin-1"), "save it as UTF-8"),
        ({"files": ["a"]}, "malformed `files`"),
        ({"files": {"a": 1}}, "malformed `files`"),
        ({"directories": "a"}, "malformed `directories`"),
        ({"config": {"s": True}}, "malformed `config`"),
        ({"files": {"/etc/a": "a"}}, "out of the workspace"),
        ({"files": {"a/../../b": "a"}}, "out of the workspace"),
        ({"directories": [".."]}, "out of the workspace"),
        ({"files": {"a": "../a"}}, "out of the pack"),
        ({"files": {"a\nb": "a"}}, "control character"),
        ({"files": {"a\\b": "a"}}, "backslash"),
        ({"files": {"é" * 128: "a"}}, "too long"),
        ({"files": {"": "a"}}, "as a file and as a directory"),
        ({"files": {"a": "a", "a/b": "a"}}, "as a file and as a directory"),
        ({"files": {"a": "a"}, "directories": ["a"]}, "as a file and as a directory"),
        ({"files": {"a": "a", "./a": "b"}}, "two ways"),
        ({"files": {str(n): "a" for n in range(501)}}, "more than 500 files"),
        ({"directories": [str(n) for n in range(501)]}, "more than 500 directories"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_manifest_gets_one_line_with_the_cause(manifest, cause):
    with pytest.raises(PackError, match=rf"\A.*{cause}.*\Z"):
        manifest_layout(manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode())
