"""The operator as a process of its own, seen from outside."""

import asyncio
import json
import re
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import aiohttp

from benchmarks.operator.samples import samples_of
from tests.support.network import free_port

OPERATOR_NAMESPACE = "operator"


@dataclass(frozen=True)
class Operator:
    pid: int
    log: Path
    metrics_address: str

    def led_at(self) -> float:
        """The time of day at which it took the Lease, by its own log."""
        (line,) = [line for line in self.log.read_text().splitlines() if '"event": "leading"' in line]
        return datetime.fromisoformat(json.loads(line)["timestamp"]).timestamp()

    def peak_mib(self) -> float:
        return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024

    async def passed_over(self, instances: int) -> None:
        """Wait until this process has finished a pass over each instance, by its own metrics."""
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            while True:
                with suppress(aiohttp.ClientConnectionError):  # it is not listening yet
                    async with session.get(f"http://{self.metrics_address}/metrics") as reply:
                        passes = samples_of("openclaw_reconcile_total", await reply.text())
                    if sum(each.labels["result"] == "success" and each.value > 0 for each in passes) == instances:
                        return
                await asyncio.sleep(2)


@asynccontextmanager
async def running_operator(kubeconfig: Path) -> AsyncIterator[Operator]:
    """If the operator ends early, so does the body. It is stopped as a kubelet would stop it."""
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "clawplane", "operator", "run", f"--kubeconfig={kubeconfig}", "--leader-elect"]
    command += ["--health-probe-bind-address=0", f"--metrics-bind-address={address}", "--metrics-secure=false"]
    environment = {"POD_NAMESPACE": OPERATOR_NAMESPACE, "TMPDIR": tempfile.gettempdir()}
    with tempfile.NamedTemporaryFile() as log:
        process = await asyncio.create_subprocess_exec(*command, env=environment, stdout=log, stderr=log)
        operator = Operator(process.pid, Path(log.name), address)

        async def notice_end() -> None:
            raise RuntimeError(f"The operator exited with {await process.wait()}.")

        try:
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(notice_end())
                yield operator
                watching.cancel()
        except BaseException:
            print("The operator's log ends:", *operator.log.read_text().splitlines()[-20:], sep="\n", file=sys.stderr)
            raise
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
