import io
import json
import sys

import pytest

from clawplane.documents import (
    MAX_BYTES,
    MAX_DEPTH,
    STDIN,
    DocumentError,
    parse_documents,
    read_document,
    read_documents,
    read_kubeconfig,
)

VALUE = {"name": "café", "text": "one\ntwo\n", "list": [1, 2.5, True, None]}
SAMPLES = {
    "a.yaml": "# note\n---\nname: café\ntext: |\n  one\n  two\nlist: [1, 2.5, true, null]\n---\n",
    "a.json": json.dumps(VALUE, ensure_ascii=False, indent="\t"),
    "a.json5": "// note\n{name: 'café',\n text: 'one\\ntwo\\n', list: [1, 2.5, true, null,],}",
}


def values(text, source="f.yaml"):
    return [document.value for document in parse_documents(text, source)]


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, name, encoding, newline):
    raw = SAMPLES[name].replace("\n", newline).encode(encoding)
    (tmp_path / name).write_bytes(raw)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))

    assert read_document(tmp_path / name).value == VALUE
    assert read_document(STDIN).value == VALUE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[no, on, 2026-09-06, 2026.9.6, 1:30, =, <<]", ["no", "on", "2026-09-06", "2026.9.6", "1:30", "=", "<<"]),
        ("{007: a, true: b, null: c}", {"007": "a", "true": "b", "null": "c"}),
        ('a: "\\ud83d\\ude00"', {"a": "😀"}),
        ("a: &x {k: 1, j: 1}\nb: {j: 2, <<: [{k: 0}, *x]}", {"a": {"k": 1, "j": 1}, "b": {"k": 0, "j": 2}}),
        ("{name: flow style}", {"name": "flow style"}),
    ],
)
def test_yaml_gives_plain_json_values(text, expected):
    assert values(text) == [expected]


@pytest.mark.filterwarnings("error")
def test_a_manifest_is_read_as_kubectl_reads_it():
    [document] = parse_documents("[yes, 0400, 1e3, 22:22, 1:30.5, a b]", "f.yaml", as_kubectl=True)

    assert document.value == [True, 256, 1000, "22:22", "1:30.5", "a b"]


def test_a_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)

    with pytest.raises(DocumentError, match="standard input: is closed"):
        read_document(STDIN)


def test_empty_documents_are_left_out():
    assert values("---\n# nothing\n---\na: 1\n---\n---\nb: 2\n...\n") == [{"a": 1}, {"b": 2}]
    assert values(" \n", "f.json") == []


def test_a_value_knows_its_line():
    _, document = parse_documents("a: 1\n---\nb:\n  c:\n    - x\n    - y\n", "f.yaml")

    assert document.where(("b", "c", 1)) == "f.yaml, line 6"
    assert document.where(("b", "c", "absent")) == "f.yaml, line 4"
    assert document.where(("absent",)) == "f.yaml, line 3"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MERGE_BOMB = "a0: &a0 {x: x}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 25))


@pytest.mark.parametrize(
    ("source", "text", "complaint"),
    [
        ("f.yaml", "a: 1\na: hunter2", "line 2: repeats the key 'a'"),
        ("f.json", '{"a": 1, "a": "hunter2"}', "has the key 'a' twice"),
        ("f.json", "{a: 1, a: 'hunter2'}", "has the key 'a' twice"),
        ("f.yaml", "a:\n\tb: hunter2", "line 2: has a tab"),
        ("f.yaml", "a:\xa0hunter2\nb: 1", "no-break spaces"),
        ("f.yaml", "```yaml\na: hunter2\n```", "Markdown fence"),
        ("f.yaml", "a: *hunter2", "line 1: has an alias with no anchor"),
        ("f.yaml", "a: !hunter2", "line 1: has a YAML tag"),
        ("f.yaml", "a: !hunter2!x y", "line 1: is not valid YAML"),
        ("f.yaml", "a: !!python/object/apply:os.getcwd []", "has a YAML tag"),
        ("f.yaml", "a: !!int hunter2", "has a number"),
        ("f.yaml", "a: 'hunter2\nb: 1", "is not valid YAML"),
        ("f.yaml", "a: 1\nb: hunter2: x", "line 2: is not valid YAML"),
        ("f.yaml", "a: 1\nb: hunter2\0", "line 2: has a control character"),
        ("f.yaml", "a: {{ hunter2 }}", "has a key that is not text"),
        ("f.yaml", "a: .nan", "line 1: has a number that JSON cannot hold"),
        ("f.yaml", "a: " + "9" * 5000, "has a number that JSON cannot hold"),
        ("f.yaml", 'a: "\\UFFFFFFFF"', "escape"),
        ("f.json", '{"a": NaN}', "has a number that JSON cannot hold"),
        ("f.json", '{"a": "\\ud800"}', "half of a"),
        ("f.json", '{\n"a": hunter2}', "line 2, column 6: is not valid JSON"),
        ("f.json", "{a: 1}" + " " * 300_000, "must be strict JSON"),
        ("f.json", "[" * 100_000, "levels deep"),
        ("f.json", "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "levels deep"),
        ("f.yaml", "a: " + "[" * 100_000, "levels deep"),
        ("f.yaml", "a: &loop [*loop]", "levels deep"),
        ("f.yaml", "a: &loop {<<: *loop}", "levels deep"),
        ("f.yaml", BOMB, "use fewer aliases"),
        ("f.yaml", MERGE_BOMB, "use fewer aliases"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_fault_is_named_and_no_value_is_echoed(source, text, complaint):
    with pytest.raises(DocumentError, match=complaint) as raised:
        parse_documents(text, source)

    assert str(raised.value).startswith(source)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("raw", "complaint"),
    [
        (b"a: 1\nb: caf\xe9\n", "line 2: is not Unicode text; save it as UTF-8"),
        (b"#" * (MAX_BYTES + 1), "larger than 2 MiB"),
        (None, "cannot be read: No such file"),
    ],
    ids=["latin-1", "large", "absent"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, raw, complaint):
    if raw:
        (tmp_path / "f.yaml").write_bytes(raw)

    with pytest.raises(DocumentError, match=complaint):
        read_documents(tmp_path / "f.yaml")


def test_merge_keys_that_multiply_are_paid_for_though_their_result_is_small(monkeypatch):
    def merging(times):
        merges = times * "  <<: *parents\n"
        return f"a: &a {{k: 1}}\nparents: &parents [{30 * '*a, '}]\nchild:\n{merges}  <<: {{k: 2, j: 2}}\n"

    monkeypatch.setattr("clawplane.documents.parsed.MAX_VALUES", 2000)  # the real figure takes seconds to reach

    assert values(merging(10))[0]["child"] == {"k": 1, "j": 2}
    with pytest.raises(DocumentError, match="more than 2,000 keys and values"):
        values(merging(30))


@pytest.mark.parametrize(
    "text", ["current-context: one\ncurrent-context: two\n", '{"current-context": "one",\t"current-context": "two"}']
)
def test_a_kubeconfig_may_repeat_a_key(tmp_path, text):
    (file := tmp_path / "config").write_text(text)
    assert read_kubeconfig(file).value == {"current-context": "two"}
