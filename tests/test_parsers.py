"""The parsers that are our own give a value or their own error, whatever they are fed."""

import asyncio
import json
import random
import re
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from clawplane.cli.arguments import seconds_in
from clawplane.cli.output import as_json, as_yaml
from clawplane.client import ClientError
from clawplane.client.agent import _text_in
from clawplane.control.http import proxies
from clawplane.control.snapshots import plans
from clawplane.documents import DocumentError, parse_documents
from clawplane.importing.dotenv import parse_dotenv
from clawplane.kube import quota, values, wire
from clawplane.openclaw import launcher, logs, transfer
from clawplane.operator.packs.layout import manifest_layout
from clawplane.operator.packs.model import PackError, parse_reference
from clawplane.operator.registry import tags, versions
from clawplane.operator.registry.repository import RegistryError, parse_repository
from clawplane.proxy import slack
from clawplane.proxy.repositories.exchange import RefusedError
from clawplane.proxy.repositories.pushes import read_push, rejection
from clawplane.schemas.labels import Requirement, parse_selector
from clawplane.schemas.logs import LogStream
from clawplane.server import settings as server_settings
from clawplane.server.settings.database import libpq_conninfo, libpq_url
from clawplane.server.settings.services import read_api, read_worker_process
from clawplane.server.settings.variables import BadValueError, SettingError
from clawplane.snapshots import sealing
from clawplane.snapshots.archive import ArchiveError, screened
from tests.server.environments import api_variables
from tests.server.test_settings import GENERIC, GITHUB, MANAGED_PROXY, METRICS, NATIVE_ADMIN, OIDC, ON_DOCKER
from tests.support.caps import capped
from tests.support.snapshots import joined, member, pieces, tar
from tests.support.user_files import run

quick = settings(max_examples=60)

ODD = ["", " ", "\n", "\t", "\0", "\\", "é", "٣", "²", "😀", "\x85", "\u2028", "\ufeff", "0", "1", "a", "9" * 5000]
SHA = "a" * 40


def made_of(words):
    """Text made of a format's own words, which gets much further into a parser than random characters do."""
    return st.lists(st.sampled_from(words.split("¦")) | st.sampled_from(ODD), max_size=12).map("".join)


def documents(source, **options):
    def parse(text):
        read = [document.value for document in parse_documents(text, source, **options)]
        assert json.loads(json.dumps(read, allow_nan=False, ensure_ascii=False).encode()) == read

    return parse


async def push(raw):
    reader = asyncio.StreamReader()
    reader.feed_data(raw)
    reader.feed_eof()
    return await read_push(reader.readexactly)


def packet(line):
    return b"%04x%b" % (len(line) + 4, line)


def push_of_one_line(text):
    raw = packet(text.encode()[:60_000]) + b"0000"
    read = run(push(raw))
    assert read.raw == raw
    rejection(read, {})


def tar_with_a_pax_record(text):
    record = f" {text}\n".encode()
    record = b"%d%b" % (len(record) + len(str(len(record) + len(str(len(record))))), record)
    archive = tar(member("x", tarfile.XHDTYPE, record), member("a", tarfile.SYMTYPE, linkname="b"))
    run(joined(screened(pieces(archive))))


def transfer_frames(text):
    chunks = [b"", b"clawplane-transfer\n" + text.encode()]

    async def read():
        return chunks.pop()

    run(joined(transfer.read_home(SimpleNamespace(read=read, write=lambda _: asyncio.sleep(0)), "/home")))


def log_line(text):
    for record in logs.log_records([(None, text)], LogStream(source="gateway")):
        record.model_dump_json()


YAML = (
    "a: ¦- ¦? ¦: ¦[¦]¦{¦}¦,¦&x ¦*x¦<<: ¦|¦>-¦|9¦'¦\"¦#¦---\n¦...\n¦%YAML 1.1\n¦%YAML 3.0\n¦%TAG ! x\n¦!¦!<%ff> ¦!!int "
    "¦!!float ¦!!bool ¦!!null ¦!!map ¦!!merge ¦0x¦0o¦0b¦_¦.¦e¦-¦+¦:¦.inf¦~¦=¦\\u¦\\U¦\\x¦d800¦\n  "
)
JSON = "{¦}¦[¦]¦,¦:¦\"¦'¦//¦/*¦*/¦0x¦.¦e¦-¦+¦NaN¦Infinity¦null¦\\u¦\\x¦d800¦0041¦$"
LOG = '{¦}¦[¦]¦,¦"level":"error",¦"message":"¦"subsystem":"a",¦"fields":{¦"code":¦"issues":[¦"¦"}¦\\ud800¦\x1b[¦token='
URL = "postgres://¦postgresql://a@b/c?¦@¦:¦/¦?¦&¦=¦%¦%00¦%ff¦[¦]¦,¦sslmode=¦ssl=¦port=¦lock_timeout=¦conninfo=¦options="

# A parser, the words of its format, and its own error if it has one.
PARSERS = {
    "YAML": (documents("f.yaml"), YAML, DocumentError),
    "manifest": (documents("f.yaml", as_kubectl=True), YAML, DocumentError),
    "JSON5": (documents("f.json"), JSON, DocumentError),
    ".env": (parse_dotenv, "A=¦export ¦=¦: ¦'¦\"¦`¦#¦\\n", ()),
    "selector": (parse_selector, "k¦=¦==¦!=¦!¦ in ¦ notin ¦(¦)¦,¦/¦.", ValueError),
    "quantity": (values.quantity, "+¦-¦.¦e¦E¦99¦Ki¦Ei¦m", ()),
    "duration": (values.duration, ".¦h¦m¦s¦ms¦µs", ()),
    "duration of a flag": (seconds_in, "h¦m¦s¦d", ()),
    "quota": (
        lambda text: quota.fits_in_place(f"exceeded quota: q, requested: {text}, used: a=1, limited: a=2", {}),
        "a=¦=¦,¦Gi¦limits.cpu",
        (),
    ),
    "tag": (lambda text: versions.newest([text, "1.0"], text), "v¦.¦-¦-rc¦-\u017fnapshot¦-r20260101¦-slim", ()),
    "release": (lambda text: plans.is_newer(text[:128], "2026.9.6"), "2026.9.¦.¦-¦-beta", ()),
    "repository": (parse_repository, "docker.io/¦/¦.¦:¦@¦[¦]¦-¦_¦A", RegistryError),
    "challenge": (tags._challenges, 'Bearer ¦realm¦=¦"¦,', ()),
    "pack": (parse_reference, "pack:o/r/¦/¦@¦.¦..¦:", PackError),
    "pack manifest": (
        lambda text: manifest_layout(json.dumps({"files": {text: text}, "directories": ["a"]}).encode()),
        "/¦.¦..",
        PackError,
    ),
    "log line": (log_line, LOG, ()),
    "config report": (lambda text: launcher.config_issues(text.split("\n")), LOG, ()),
    "chat event": (lambda text: _text_in(text.encode()), f'{JSON}¦{{"error":¦{{"choices":¦{"[" * 5000}', ClientError),
    "forwarded address": (proxies._address, "[¦]¦:¦::¦.¦1.2.3.4¦ffff¦%", ()),
    "CONNECT": (
        lambda text: slack._slack_host(f"CONNECT {text} HTTP/1.1\r\n".encode()),
        "slack.com¦.¦:443¦@¦[",
        slack._RefusedError,
    ),
    "push": (lambda text: run(push(text.encode())), "0000¦0004¦0005¦ffff¦+001¦0x10", RefusedError),
    "push command": (push_of_one_line, f"{SHA} {SHA} r¦shallow {SHA}¦\0report-status¦ side-band", RefusedError),
    "pax record": (tar_with_a_pax_record, "path=¦linkpath=¦size=¦mtime=¦/¦..¦-¦nan¦inf¦1e999¦_", ArchiveError),
    "transfer frames": (
        transfer_frames,
        'D\0\0\0\1¦E\0\0\0\0¦F\0\0\0\2¦F\0\0\0\x0b¦R¦\0\0\0¦[]¦{"code":[]}',
        transfer.TransferError,
    ),
    "database URL": (libpq_conninfo, URL, BadValueError),
    "database URL of up": (libpq_url, URL, BadValueError),
}


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_raises_only_its_own_error(name):
    parse, words, own_error = PARSERS[name]

    @quick
    @given(made_of(words))
    def check(text):
        with suppress(own_error):
            parse(text)

    check()


READ_GARBLED_TARS = """
import { Intake } from "./frames.mjs";
import { members } from "./tar.mjs";

const outcomes = new Set();
for (const archive of JSON.parse((await Array.fromAsync(process.stdin)).join(""))) {
  const input = new Intake((async function* () { yield Buffer.from(archive, "hex"); })(), "ARCHIVE_INVALID");
  try {
    for await (const member of members(input)) await input.take(member.size);
    outcomes.add("read");
  } catch (error) {
    outcomes.add(error.fault ?? error.stack);
  }
}
console.log([...outcomes].sort().join());
"""


def test_the_script_that_unpacks_a_tar_raises_only_its_own_fault(runtime_cache):
    whole, chance = tar(member("é", content=b"x"), member("l", tarfile.SYMTYPE, linkname="é"))[:4608], random.Random(1)

    def garbled():
        archive, start = bytearray(whole), chance.randrange(7) * 512
        for offset in chance.sample([0, 1, 2, 3, 7, 100, 124, 125, 134, 136, 156, 157, 345], 2):
            archive[start + offset] = chance.choice(b"0179-= \0\n\x80\xffxgLK")
        if whole[start + 257 : start + 262] == b"ustar":  # mend its checksum
            archive[start + 148 : start + 156] = b" " * 8
            archive[start + 148 : start + 156] = b"%06o\0 " % sum(archive[start : start + 512])
        return archive.hex()

    command = [runtime_cache.bin / "node", "--input-type=module", "--eval", READ_GARBLED_TARS]
    archives = json.dumps([garbled() for _ in range(500)])
    said = subprocess.check_output(command, cwd=transfer.SCRIPTS, input=archives, text=True, timeout=120)

    assert said == "ARCHIVE_INVALID,read\n"


VARIABLES = sorted(
    {
        name
        for module in Path(server_settings.__file__).parent.glob("*.py")
        for name in re.findall(r'"((?:OCC|NODE|DOCKER)_[A-Z_]*[A-Z])"', module.read_text())
    }
    | {*GITHUB, *OIDC, "OCC_AUTH_OIDC_GROUP_MAP", "OCC_AUTH_GITHUB_ALLOWED_GROUPS"}
)
SURROUNDINGS = [{}, GENERIC | METRICS | MANAGED_PROXY, ON_DOCKER | GITHUB | OIDC, ON_DOCKER | NATIVE_ADMIN]


@settings(quick, max_examples=quick.max_examples * 3)
@given(
    st.sampled_from(VARIABLES),
    made_of('https://¦unix:///¦/¦.¦:¦[¦]¦::¦127.0.0.1¦,¦g¦{"a":"¦"}¦\udcff').filter(lambda text: "\0" not in text),
    st.sampled_from(SURROUNDINGS),
    st.sampled_from([read_api, read_worker_process]),
)
def test_any_value_of_any_variable_is_read_or_refused(name, value, others, read):
    with pytest.MonkeyPatch.context() as patch, suppress(SettingError):
        patch.setenv("SSL_CERT_FILE", "/dev/null")
        read(api_variables("/absent") | others | {name: value})


TEXT = st.text() | made_of(f"{YAML}¦no¦true¦null¦1e3¦1_0¦2026-09-06¦<<")
KEYS = TEXT.map(lambda text: text[:100])  # YAML takes no key of over 1,024 characters in braces
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@quick
@given(VALUES, st.booleans())
def test_what_we_write_reads_back(value, as_kubectl):
    for text in as_yaml({"a": value}), as_json({"a": value}), f"# YAML\n{wire.encode({'a': value}).decode()}":
        assert parse_documents(text, "f.yaml", as_kubectl=as_kubectl)[0].value == {"a": value}


@quick
@given(st.dictionaries(st.sampled_from(["A", "b_1", "export"]), made_of('#¦=¦"¦B=').filter(lambda t: "\\" not in t)))
def test_a_quoted_variable_reads_back(variables):
    assert parse_dotenv("".join(f"{name}='{value}'\n" for name, value in variables.items())) == (variables, [])


WORD = st.sampled_from(["a", "in", "notin", "A.b-1"])


@quick
@given(st.lists(st.builds(Requirement, WORD, st.lists(WORD, max_size=2).map(tuple), st.booleans()), min_size=1))
def test_a_selector_reads_back(requirements):
    terms = (
        f"{each.key} {'not' * each.negated}in ({', '.join(each.values)})"
        if each.values
        else "!" * each.negated + each.key
        for each in requirements
    )

    assert parse_selector(", ".join(terms)) == requirements


def test_a_duration_that_ends_badly_is_refused_at_once():
    assert values.duration("1.h.5m") == 3630
    assert capped(lambda: values.duration("1111s" * 12 + "111x"))  # each number could once be split in four ways


def test_deep_events_and_odd_refusals_are_no_crash():
    with pytest.raises(ClientError, match="not a Chat Completions stream"):
        _text_in(b"[" * 5000)
    assert not quota.fits_in_place("exceeded quota: q, requested: much, used: more, limited: less", {})


@pytest.mark.parametrize("declared", ["truly", "not at all", "falsely"])
def test_a_snapshot_that_would_expand_without_end_is_refused(declared, monkeypatch):
    """Whoever made the file has its key, so the frame is authentic."""
    bomb = zstandard.FRAME_HEADER
    size = {"truly": 1 << 30, "falsely": 1 << 20}.get(declared)
    bomb += b"\x80\x38" + size.to_bytes(4, "little") if size else b"\x00\x38"  # the header, with a window of 128 KiB
    bomb += b"".join(((128 << 10 << 3) | 2 | last).to_bytes(3, "little") + b"\0" for last in [0] * 8191 + [1])
    key = bytes(32)
    monkeypatch.setattr(zstandard, "compress", lambda *_: bomb)
    sealed = run(joined(sealing.seal(pieces(b""), key, b"")))

    def check():
        with pytest.raises(sealing.SealError, match="altered"):
            run(sealing.unseal(pieces(sealed), key))

    assert zstandard.ZstdDecompressor().stream_reader(bomb).read(1 << 19) == bytes(1 << 19)
    assert capped(check)
