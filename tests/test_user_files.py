"""Each kind of file, as people save it and as an enemy would write it."""

import copy
import json
import random
import re
import textwrap
from pathlib import Path

import pytest
from kubernetes_asyncio.client import Configuration

from clawplane import documents
from clawplane.credential_files import trusting
from clawplane.documents import MAX_BYTES, MAX_JSON5_CHARACTERS, DocumentError, parse_documents, read_document
from clawplane.kube.kubeconfig import load_kubeconfig
from tests.support.caps import capped
from tests.support.user_files import KEY, REFUSALS, kinds

KINDS = kinds()
SAMPLES = {kind.name: kind.sample for kind in KINDS}
DOCUMENTS = [kind for kind in KINDS if kind.is_document]


def each(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.name)


@pytest.fixture(autouse=True)
def _no_system_authorities(monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/dev/null")  # loading them would be most of these tests' time


@pytest.fixture
def read(kind, tmp_path):
    def read(raw):
        (path := tmp_path / kind.name).write_bytes(raw.encode() if isinstance(raw, str) else raw)
        return kind.read(path)

    return read


SAVED = {
    "by Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell's >": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "as UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "with two marks": lambda text: f"\ufeff{text}".encode("utf-8-sig"),
    "with bare CRs": lambda text: text.replace("\n", "\r").encode(),
}


@each(KINDS)
def test_it_reads_the_same_however_it_was_saved(kind, read):
    clean = read(kind.sample)

    assert clean
    assert [form for form, save in SAVED.items() if read(save(kind.sample)) != clean] == []


@each([kind for kind in KINDS if kind.name not in ("SOUL.md", "passphrase", ".env")])  # in these, spaces count
def test_spaces_around_it_change_nothing(kind, read):
    clean = read(kind.sample)

    assert read(f"\n{kind.sample}\n  \n") == clean
    assert read(textwrap.indent(kind.sample, "    ")) == clean


@each([kind for kind in KINDS if kind.sample.startswith("-----BEGIN")])
def test_a_note_beside_pem_may_be_in_any_encoding(kind, read):
    assert read(f"friendlyName: café\n{kind.sample}".encode("cp1252")) == read(kind.sample)


@each([kind for kind in KINDS if kind.sample.startswith("-----BEGIN")])
def test_pem_from_a_page_may_be_indented_with_no_break_spaces(kind, read):
    assert read(textwrap.indent(kind.sample, "\xa0\xa0")) == read(kind.sample)


@each([kind for kind in KINDS if not kind.sample.startswith("-----BEGIN")])
def test_another_encoding_is_refused_and_not_quoted(kind, read):
    with pytest.raises(REFUSALS, match=r"save it as UTF-8|must hold|that holds") as refusal:
        read(f"{kind.sample}# café\n".encode("cp1252"))

    assert KEY not in str(refusal.value)


def test_files_that_cat_has_joined_are_read(tmp_path):
    (joined := tmp_path / "all.yaml").write_bytes(2 * "---\na: 1\n".encode("utf-8-sig"))

    assert [document.value for document in documents.read_documents(joined)] == 2 * [{"a": 1}]


def test_a_bundle_of_authorities_may_be_large_but_not_cut(tmp_path):
    pem, bundle = SAMPLES["ca.pem"], tmp_path / "bundle.pem"
    bundle.write_text("# a note\n" * 20_000 + pem)
    assert len(trusting(bundle).get_ca_certs()) == 1

    bundle.write_text(pem[:200] + pem[-40:] + "# a note\n" * 20_000)
    with pytest.raises(DocumentError, match="must hold whole PEM certificates"):
        trusting(bundle)


async def test_kubeconfigs_are_merged_and_name_files_from_their_own_folders(tmp_path):
    first, second = tmp_path / "first", tmp_path / "other/second"
    second.parent.mkdir()
    second.with_name("ca.pem").write_text(SAMPLES["ca.pem"])
    first.write_text("users: [{name: me, user: {token: mine}}]")
    second.write_text(SAMPLES["kubeconfig.yaml"].replace("{server:", "{certificate-authority: ca.pem, server:"))
    paths, loaded = Path(f"{first}:{tmp_path / 'absent'}:{second}"), Configuration()

    await load_kubeconfig(paths, None, loaded)

    assert (loaded.ssl_ca_cert, loaded.api_key) == (str(second.with_name("ca.pem")), {"BearerToken": "Bearer mine"})
    with pytest.raises(DocumentError, match="lacks the context that was asked for"):
        await load_kubeconfig(paths, "elsewhere", loaded)


ODD_VALUES = [None, True, -1, 1e308, 10**30, "", " ", "\0", "é" * 300, "/", "a/b", [], [None], [[]], {}, {"": {}}]


def places(node, path=()):
    yield path
    for step, item in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from places(item, (*path, step))


def with_value(node, path, value):
    if path:
        node = copy.copy(node)
        node[path[0]] = with_value(node[path[0]], path[1:], value)
    return node if path else value


@each(DOCUMENTS)
def test_any_value_in_any_place_is_read_or_refused(kind, read):
    sample = parse_documents(kind.sample, kind.name)[-1].value
    changes = [(path, value) for path in places(sample) for value in ODD_VALUES]
    refusals = []
    for path, value in random.Random(1).sample(changes, 40):
        try:
            read(json.dumps(with_value(sample, path, value)))
        except REFUSALS as refusal:
            refusals.append(str(refusal))

    assert refusals
    assert not [refusal for refusal in refusals if KEY in refusal]


def test_the_cap_holds():
    assert capped(lambda: bytes(1 << 20))
    assert not capped(lambda: bytes(256 << 20))


def doubling(form):
    return "a0: &a0 {k: x}\n" + "".join(f"a{n}: &a{n} {form.replace('#', str(n - 1))}\n" for n in range(1, 25))


BOMBS = {
    doubling("[*a#, *a#]"): "use fewer aliases",
    doubling("{<<: [*a#, *a#]}"): "use fewer aliases",
    "a: " + "[" * 500_000: "levels deep",
    "a: 0x" + "f" * 20_000: "a number that JSON cannot hold",
}
JSON_BOMBS = {
    '{"a":' * 200_000: "levels deep",
    "{a:" * 20_000: "too deep",
    "{a: 0x" + "f" * 4000 + "}": "a number that JSON cannot hold",
    '{"a": 1e999999999}': "a number that JSON cannot hold",
    "[" + "1," * (MAX_JSON5_CHARACTERS // 2 - 1) + "]": "must be strict JSON",
}


@each(KINDS)
def test_what_is_endless_deep_or_explosive_is_refused_under_a_cap(kind, read, tmp_path):
    bombs = {} if not kind.is_document else BOMBS if kind.name.endswith(".yaml") else JSON_BOMBS

    def check():
        for bomb, complaint in bombs.items():
            with pytest.raises(REFUSALS, match=complaint):
                read(bomb)
        with (huge := tmp_path / kind.name).open("wb") as file:
            file.truncate(1 << 40)
        with pytest.raises(REFUSALS):
            kind.read(huge)

    assert capped(check)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.yaml", "a: [" + "a," * (MAX_BYTES // 2 - 3) + "]"),
        ("f.yaml", "---\n" * (MAX_BYTES // 4)),
        ("f.yaml", "a: &a [" + "a," * 500 + "]\nb: [" + "*a," * 500 + "]"),
        ("f.json", "[" + "[]," * (MAX_BYTES // 3 - 2) + "[]]"),
    ],
    ids=["values", "documents", "aliases", "json"],
)
def test_reading_stops_at_the_last_value_allowed(name, text, tmp_path, monkeypatch):
    monkeypatch.setattr(documents.parsed, "MAX_VALUES", 2000)  # the real figure takes seconds to reach
    (tmp_path / name).write_text(text)

    def check():
        with pytest.raises(DocumentError, match=re.escape("more than 2,000 keys and values")):
            read_document(tmp_path / name)

    assert capped(check)
