import io
import os
import sqlite3
import tarfile
import threading
from contextlib import closing

import pytest

from clawplane.client.errors import ClientError
from clawplane.importing.archive import PIECE_BYTES
from clawplane.importing.instance import unpack
from tests.support.openclaw_homes import (
    GATEWAY_TOKEN,
    MODEL_KEY,
    fingerprint,
    onboarded,
    write_files,
    write_shared_database,
)

AGENT_DATABASE = "agents/main/agent/openclaw-agent.sqlite"
BLANK = "*" * len(MODEL_KEY)


@pytest.fixture
def live(state):
    """The agent's database, as a running gateway has it: open, and with its rows still in the log."""
    (state / AGENT_DATABASE).parent.mkdir(parents=True)
    with closing(sqlite3.connect(state / AGENT_DATABASE, isolation_level=None, check_same_thread=False)) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE events (said TEXT UNIQUE);
            CREATE TABLE auth_profile_store (store_json TEXT);
            CREATE VIRTUAL TABLE search USING fts5(said);
        """)
        yield database


def query(content, folder, *statements):
    (folder / "copy").write_bytes(content)
    with closing(sqlite3.connect(folder / "copy")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [[value for (value,) in database.execute(statement)] for statement in statements]


def test_no_key_is_left_and_the_source_is_as_it_was(read, state, live, tmp_path):
    write_shared_database(state, {"a": {"type": "oauth", "provider": "openai", "refresh": "refresh-token-1"}})
    long = "x" * 4000 + MODEL_KEY * 300
    live.executemany("INSERT INTO events VALUES (?)", [["Hello"], [f"Use {MODEL_KEY}"], [long]])
    live.execute("INSERT INTO search VALUES (?)", [f"Use {MODEL_KEY}"])
    live.execute("INSERT INTO auth_profile_store VALUES (?)", ["retired-key-2 " * 999])
    live.execute("DELETE FROM auth_profile_store WHERE 1")
    copies = ["openclaw.json.bak.1", ".env.old", "agents/main/agent/models.json", "credentials/oauth.json"]
    write_files(state, dict.fromkeys(copies, onboarded(apiKey="retired-key-2")))
    write_files(state, {"workspace/TOOLS.md": f"curl -H {GATEWAY_TOKEN} x"})
    before = fingerprint(state)

    reading = read()

    assert reading.files.keys() == {AGENT_DATABASE, "state/openclaw.sqlite", "workspace/TOOLS.md"}
    assert fingerprint(state) == before
    for key in MODEL_KEY[-12:], GATEWAY_TOKEN, "refresh-token-1", "retired-key-2":
        assert key.encode() not in reading.tar
    assert query(
        reading.files[AGENT_DATABASE], tmp_path, "SELECT said FROM events ORDER BY rowid", "SELECT * FROM search('use')"
    ) == [["Hello", f"Use {BLANK}", long.replace(MODEL_KEY, BLANK)], [f"Use {BLANK}"]]
    assert reading.archive.notes == [f"A key was blanked in {AGENT_DATABASE}, workspace/TOOLS.md."]


def test_a_database_is_whole_though_it_is_being_written(read, live, tmp_path):
    live.executescript("""
        PRAGMA wal_autocheckpoint = 200;
        CREATE TABLE accounts (balance INTEGER, filler BLOB);
        WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 200)
        INSERT INTO accounts SELECT 0, zeroblob(3000) FROM n;
    """)
    done = threading.Event()

    def move_money():
        while not done.wait(0.0001):
            live.execute("UPDATE accounts SET balance = balance + iif(rowid > 100, 1, -1) WHERE rowid % 20 = 0")

    writer = threading.Thread(target=move_money)
    writer.start()
    try:
        copies = [read().files[AGENT_DATABASE] for _ in range(10)]
    finally:
        done.set()
        writer.join()

    sums = [
        query(copy, tmp_path, "SELECT sum(balance) FROM accounts", "SELECT max(balance) FROM accounts")
        for copy in copies
    ]
    assert {total for [total], _ in sums} == {0}
    assert sums[0][1] < sums[-1][1]


def test_a_large_file_goes_in_pieces_and_a_key_between_two_is_found(read):
    start = b"x" * (PIECE_BYTES - 5)
    reading = read(files={"workspace/big": start + MODEL_KEY.encode() + start * 3})

    assert reading.files["workspace/big"] == start + BLANK.encode() + start * 3
    assert max(map(len, reading.archive.pieces())) < 2 * PIECE_BYTES + 10_000


def test_a_short_password_or_an_id_is_not_blanked_in_notes(read):
    config = {"channels": {"irc": {"password": "changeme"}}, "env": {"vars": {"PAGE": "0f1e2d3c4b5a69788796a5b4"}}}
    reading = read(config, {"workspace/a.md": "changeme in 0f1e2d3c4b5a69788796a5b4"})

    assert reading.keys.keys() == {"model-key", "IRC_PASSWORD", "PAGE"}
    assert reading.files == {"workspace/a.md": b"changeme in 0f1e2d3c4b5a69788796a5b4"}


def test_links_are_kept_and_never_followed(read, state, tmp_path):
    workspace = write_files(state / "workspace", {"naïve\udcff": "Odd name."})
    (workspace / "out").symlink_to(write_files(tmp_path / "private", {"diary": "Private."}))
    (workspace / "in").symlink_to(state / "media")
    (workspace / "profile").symlink_to("../../.openclaw-work")
    os.mkfifo(workspace / "pipe")

    reading = read()

    assert reading.files == {
        "workspace/naïve\udcff": b"Odd name.",
        "workspace/out": f"{tmp_path}/private",
        "workspace/in": "../media",
        "workspace/profile": "../../.openclaw-work",
    }
    assert reading.archive.notes == ["These links lead out of the state: workspace/out, workspace/profile."]


@pytest.mark.parametrize("name", ["../escaped", "link/escaped", "link", "{outside}/escaped"])
def test_a_pods_archive_writes_nothing_outside_its_folder(tmp_path, name):
    folder, file = tmp_path / "copy", io.BytesIO()
    folder.mkdir()
    with tarfile.open(fileobj=file, mode="w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "escaped" if name == "link" else tmp_path)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo(name.format(outside=tmp_path)))
    file.seek(0)

    with pytest.raises(ClientError, match="damaged archive"):
        unpack(file, folder)
    assert list(tmp_path.iterdir()) == [folder]
