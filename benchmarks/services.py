"""An Installation whose API, worker and model proxy are `serve` processes, on the instant Compute Driver."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import psycopg
from sqlalchemy import Table

from clawplane.store.migrate import migrate
from clawplane.testing.waiting import until
from tests.support.api import Api
from tests.support.network import free_port

ADMINISTRATOR = {"email": "admin@example.test", "password": "correct horse battery staple"}


@dataclass(frozen=True)
class Service:
    process: psutil.Process
    metrics: Api

    @property
    def megabytes(self) -> float:
        """Resident, less mapped files, which the kernel drops and loads as it likes."""
        memory = self.process.memory_info()
        return (memory.rss - memory.shared) / 1e6


class Services:
    def __init__(self, database_url: str, folder: Path, gateway_url: str = "") -> None:
        self._folder, self.tokens = folder, folder / "tokens"
        self.tokens.mkdir(parents=True)
        (folder / "installation.json").write_text(json.dumps({"egress": {"privateHosts": ["127.0.0.1"]}}))
        api_port, proxy_port = free_port(), free_port()
        self._url, self.proxy_url = f"http://127.0.0.1:{api_port}", f"http://127.0.0.1:{proxy_port}"
        self._environment = {
            "NODE_ENV": "development",
            "OCC_DATABASE_URL": database_url,
            "OCC_CONFIG_PATH": str(folder / "installation.json"),
            "OCC_SECRET_KEY_PATH": str(folder / "secret.key"),
            "OCC_AUTH_SECRET": os.urandom(32).hex(),
            "OCC_AUTH_BASE_URL": self._url,
            "OCC_HOST": "127.0.0.1",
            "OCC_PORT": str(api_port),
            "OCC_MODEL_PROXY_URL": self.proxy_url,
            "OCC_MODEL_PROXY_HOST": "127.0.0.1",
            "OCC_MODEL_PROXY_PORT": str(proxy_port),
            "BENCH_TOKENS": str(self.tokens),
            "BENCH_GATEWAY": gateway_url,
        }
        migrate(database_url)
        founding = {
            "OCC_BOOTSTRAP_SERVICE_KEY_FILE": str(folder / "service-key.json"),
            "OPENCLAW_DEV_EMAIL": ADMINISTRATOR["email"],
            "OPENCLAW_DEV_PASSWORD": ADMINISTRATOR["password"],
        }
        folder.chmod(0o700)
        command = [sys.executable, "-m", "clawplane", "bootstrap"]
        subprocess.run(command, env=self._environment | founding, stdout=subprocess.DEVNULL, check=True)

    def administrator(self) -> Api:
        """In the Namespace `default`. The API and a worker must be running."""
        key = json.loads((self._folder / "service-key.json").read_text())["data"]["key"]
        anywhere = Api(self._url, {"x-api-key": key})
        api = replace(anywhere, namespace_id=anywhere.get("/namespaces").data[0]["id"])
        until(lambda: api.get("").data["status"] == "ready")
        return api

    @contextmanager
    def serve(self, role: str) -> Iterator[Service]:
        port, log = free_port(), self._folder / f"{role}.log"
        metrics = {"OCC_METRICS_ENABLED": "true", "OCC_METRICS_HOST": "127.0.0.1", "OCC_METRICS_PORT": str(port)}
        command = [sys.executable, "-m", "benchmarks.instant", "serve", role]
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=self._environment | metrics, stdout=output, stderr=output) as process,
        ):
            try:
                until(lambda: f"{role}.started" in log.read_text() or process.poll() is not None, 120)
                if process.poll() is not None:
                    raise RuntimeError(log.read_text())
                yield Service(psutil.Process(process.pid), Api(f"http://127.0.0.1:{port}", {}))
            finally:
                process.terminate()


def kilobytes_each(database_url: str, counted: Table, *others: Table) -> float:
    """What the tables take on disk, with their indexes, for each row of the first."""
    sizes = " + ".join(f"pg_total_relation_size('{table.fullname}')" for table in (counted, *others))
    with psycopg.connect(database_url) as db:
        return db.execute(f"SELECT ({sizes}) / count(*) FROM {counted.fullname}").fetchone()[0] / 1000
