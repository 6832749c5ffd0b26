"""What authorization costs a read, and whether the size of the fleet and its policy shows."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psycopg

from benchmarks.comparison import Comparison, medians
from benchmarks.load import Target, milliseconds_each, requests_per_second
from clawplane.local.postgres import private_postgres
from clawplane.openclaw.installer import RuntimeCache
from tests.support.background import in_background
from tests.support.postgres import Cluster
from tests.support.up import Machine

ROUNDS = 7
PAGE = 100

_AGENTS = """
    INSERT INTO occ.agents
        (id, namespace_id, name, configuration_id, settings, status, desired_runtime_state, created_at)
    SELECT 'agt_' || gen_random_uuid(), namespace_id, 'copy-' || n, configuration_id, settings, status, 'stopped', now()
    FROM occ.agents, generate_series(2, %(agents)s) n
"""
_OTHERS = """
    INSERT INTO occ.iam_subjects (id, kind, namespace_id)
    SELECT 'other-' || n, 'service_principal', %(namespace)s FROM generate_series(0, 999) n
"""
# Binds the Role to `subject` on every `step`-th Agent, or with no subject to the others in turn, up to `count`.
_BINDINGS = """
    INSERT INTO occ.iam_bindings (id, namespace_id, subject_id, role_id, resource_kind, resource_id)
    SELECT 'binding_' || gen_random_uuid(), namespace_id,
           coalesce(%(subject)s, 'other-' || (seq + lap * 97) %% 1000), %(role)s, 'agent', id
    FROM generate_series(1, CASE WHEN %(subject)s::text IS NULL THEN 10 ELSE 1 END) lap, occ.agents
    WHERE seq %% %(step)s = 0 ORDER BY lap, seq LIMIT %(count)s
"""


@dataclass(frozen=True)
class Fleet:
    database_url: str
    port: int
    agents_path: str
    agent_id: str
    keys: dict[str, str]

    def get(self, caller: str) -> Target:
        return Target(self.port, f"{self.agents_path}/{self.agent_id}", self.keys[caller])

    def page(self, caller: str) -> Target:
        return Target(self.port, f"{self.agents_path}?limit={PAGE}", self.keys[caller])


def run(cache: RuntimeCache, folder: Path) -> Iterator[Comparison]:
    with ExitStack() as stack:
        cluster = Cluster(stack.enter_context(in_background(private_postgres(cache.bin, folder / "postgres"))))
        small = stack.enter_context(_fleet(cache, folder / "small", cluster, agents=100, bindings=100))
        large = stack.enter_context(_fleet(cache, folder / "large", cluster, agents=10_000, bindings=100_000))
        bare = stack.enter_context(_bare_route(small))

        throughput = partial(requests_per_second, requests=640, connections=8)
        rates = medians(partial(throughput, small.get("granted all")), partial(throughput, bare), ROUNDS)
        yield Comparison("Authorized GET / bare route", "requests/s", *rates, at_least=0.4)
        for caller in large.keys:
            for name, target, requests in ("GET", Fleet.get, 80), ("Page", Fleet.page, 16):
                sides = (
                    partial(milliseconds_each, target(fleet, caller), requests=requests) for fleet in (large, small)
                )
                times = medians(*sides, rounds=ROUNDS)
                yield Comparison(f"{name}, large / small, {caller}", "ms", *times, at_most=1.5)


@contextmanager
def _fleet(cache: RuntimeCache, folder: Path, cluster: Cluster, *, agents: int, bindings: int) -> Iterator[Fleet]:
    """One Namespace, read by the administrator and by programs with a binding on each of all, or of 100, Agents."""
    folder.mkdir()
    url = cluster.new_database("template0")
    with (
        Machine(folder, cache).up("--no-starter", OCC_DATABASE_URL=url) as machine,
        psycopg.connect(url, autocommit=True) as db,
    ):
        api = machine.api
        api.new_agent()
        db.execute(_AGENTS, {"agents": agents})
        db.execute(_OTHERS, {"namespace": api.namespace_id})
        keys = {"administrator": api.headers["x-api-key"]}
        for caller, granted in ("granted all", agents), ("granted 100", PAGE):
            if agents == PAGE and caller == "granted 100":  # the same caller, in a fleet of 100
                keys[caller] = keys["granted all"]
                continue
            principal_id, program = api.new_program()
            role = api.bind(principal_id, api.namespace_id, "namespace:read", "agent:read")["roleId"]
            grant = {"subject": principal_id, "role": role, "step": agents // granted, "count": granted}
            bindings -= db.execute(_BINDINGS, grant).rowcount
            keys[caller] = program.headers["x-api-key"]
        db.execute(_BINDINGS, {"subject": None, "role": role, "step": 1, "count": bindings})
        db.execute("VACUUM ANALYZE")

        listed = program.get(f"agents?limit={PAGE}").data
        assert len(listed) == PAGE
        port = int(api.url.rpartition(":")[2])
        yield Fleet(url, port, f"/namespaces/{api.namespace_id}/agents", listed[PAGE // 2]["id"], keys)


@contextmanager
def _bare_route(fleet: Fleet) -> Iterator[Target]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "benchmarks.bare_server", fleet.database_url, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                yield Target(listener.getsockname()[1], f"/agents/{fleet.agent_id}")
            finally:
                server.terminate()
