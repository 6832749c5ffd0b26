"""`clawplane`, but with a Compute Driver that runs nothing, keeps nothing in memory and answers at once."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Set
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

from clawplane.cli.main import main
from clawplane.contracts import AgentRef, ComputeDriver, GatewayEndpoint, Launch, NamespaceRef, Revision
from tests.support.fake_gateway import TOKEN


class InstantCompute(ComputeDriver):
    id = "compute-instant"
    implementation = "benchmarks/instant"
    default_openclaw_version = "2026.9.6"
    maintenance_seconds = 300.0  # as the bundled ones have it

    def validate_revision(self, revision: Revision) -> None:
        return

    async def ensure_namespace(self, namespace: NamespaceRef) -> None:
        return

    async def delete_namespace(self, namespace: NamespaceRef) -> None:
        return

    async def prepare_revision(self, revision: Revision, launch: Launch) -> None:
        """A token for the model proxy is left in a file, for the benchmark to call with."""
        key = await launch.model_key.read()
        if revision.model_proxy_url:
            await asyncio.to_thread(Path(os.environ["BENCH_TOKENS"], revision.id).write_text, key)

    async def retire_revisions(self, agent: AgentRef, keep: Set[str]) -> None:
        return

    async def stop_agent(self, agent: AgentRef) -> None:
        return

    async def delete_agent(self, agent: AgentRef) -> None:
        return

    @asynccontextmanager
    async def gateway(self, revision: Revision) -> AsyncIterator[GatewayEndpoint]:
        yield GatewayEndpoint(url=f"{os.environ['BENCH_GATEWAY']}/{revision.agent.id}", token=TOKEN)


if __name__ == "__main__":
    with patch("clawplane.server.installation.drivers.bundled_compute", return_value=InstantCompute()):
        sys.exit(main())
