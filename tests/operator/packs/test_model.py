import pytest

from clawplane.operator.packs.model import Pack, PackError, PackFile, PackReference, merged, parse_reference


@pytest.mark.parametrize(
    ("rest", "path", "ref"),
    [
        ("notes", "notes", None),
        ("skills/notes/", "skills/notes", None),
        ("notes@release/1.2", "notes", "release/1.2"),
        ("notes/@v1", "notes", "v1"),
        ("notes@notes@1.2", "notes", "notes@1.2"),
        ("skills/@acme/notes@v1", "skills/@acme/notes", "v1"),
    ],
)
def test_a_reference_is_read(rest, path, ref):
    assert parse_reference(f"pack:acme/packs/{rest}") == PackReference("acme", "packs", path, ref)


@pytest.mark.parametrize(
    "entry",
    [
        "acme/packs/notes",
        "pack:",
        "pack:acme/packs",
        "pack:acme/packs@release/1",
        "pack:acme/packs/notes@",
        "pack:acme//notes",
        "pack:../packs/notes",
        "pack:acme/packs/./notes",
        "pack:acme/packs/notes@../../other",
        "pack:acme/packs?x/notes",
        "pack:acme/packs/notes@v1?x",
        "pack:acme/packs/notes\n",
        "pack:https://example.com/acme/packs",
        "pack:acme/packs/" + "x" * 2000,
    ],
)
def test_a_malformed_reference_gets_one_line_with_the_form(entry):
    with pytest.raises(PackError, match=r"\A.*; write it as pack:<owner>/<repo>/<path>\[@ref\]\Z"):
        parse_reference(entry)


def test_the_later_pack_wins():
    first = Pack({"a": PackFile(b"1"), "b": PackFile(b"1")}, ("y", "x"), {"s": {"one": 1}, "t": {}})
    second = Pack({"a": PackFile(b"2")}, ("x",), {"s": {"two": 2}})
    files = {"a": PackFile(b"2"), "b": PackFile(b"1")}
    assert merged([first, second]) == Pack(files, ("x", "y"), {"s": {"two": 2}, "t": {}})
    assert merged([]) == Pack()
