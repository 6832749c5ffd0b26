"""An Agent's berth on an SSH host."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping, Sequence, Set
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict, dataclass
from typing import Any, Literal

from clawplane.contracts import Revision
from clawplane.drivers.compute.hosted.berth import (
    MAX_REPORT_BYTES,
    Place,
    Run,
    Sighting,
    Span,
    Stage,
    Survey,
    read_heir,
)
from clawplane.drivers.compute.reports import read_report
from clawplane.drivers.compute.ssh import units
from clawplane.drivers.compute.ssh.names import Names, namespace_request
from clawplane.drivers.compute.ssh.options import PortRange
from clawplane.drivers.compute.ssh.session import Channel, Session
from clawplane.drivers.compute.transfers import EMPTY_TAR, staging_folder
from clawplane.openclaw.transfer import read_home, stage_home
from clawplane.schemas.base import Document

_STDIN = 0
_LIVE = ("home", "state")


@dataclass(frozen=True)
class SshBerth:
    session: Session
    names: Names
    ports: PortRange

    async def look(self, revision: Revision) -> Sighting:
        seen = await self._ask("look", revision, maxReportBytes=MAX_REPORT_BYTES)
        if seen is None:
            return Sighting()
        return Sighting(
            stage=seen["stage"],
            furnished=seen["furnished"],
            check=seen["check"] and _check(seen["check"]),
            run=seen["unit"] and _run(seen["unit"]),
            status=read_report(seen["status"]),
            report=read_report(seen["report"]),
            footing=read_report(seen["footing"]),
            heir=read_heir(seen["heir"]),
        )

    async def survey(self) -> Survey:
        found = await self._ask("survey")
        return Survey(revisions=set(found["revisions"]), running=found["running"], heir=read_heir(found["heir"]))

    async def settle(self, revision: Revision) -> Place:
        made = await self._ask("settle", ports=self.ports.model_dump())
        return Place(
            bundle=self.names.bundle(revision.id),
            openclaw=made["openclaw"],
            port=made["port"],
            details={
                "delivery": _STDIN,
                "live": _LIVE,
                "owner": made["owner"],
                "laterOpenclaw": self.names.runtime.openclaw_path,
            },
            files={"gateway.service": units.gateway_unit(self.names, revision.id, made["port"])},
            surroundings=made | {"unit": units.gateway_unit(self.names, "", made["port"])},
        )

    async def furnish(self, revision: Revision, bundle: Mapping[str, str], delivery: Document) -> None:
        details = {"revision": revision.number, "harness": revision.harness.model_dump(by_alias=True)}
        await self._ask("furnish", revision, bundle=bundle, delivery=delivery, details=details)

    async def amend(self, revision: Revision, files: Mapping[str, str]) -> None:
        await self._ask("amend", revision, bundle=files)

    async def deliver(self, revision: Revision, delivery: Document) -> None:
        await self._ask("deliver", revision, delivery=delivery)

    async def set_stage(self, revision: Revision, stage: Stage) -> None:
        await self._ask("setStage", revision, stage=stage)

    async def start_check(self, revision: Revision) -> None:
        await self._ask("startCheck", revision, arguments=units.check_arguments(self.names, revision.id))

    async def check_output(self, revision: Revision) -> Sequence[str]:
        return [line for _, line in await self._ask("checkOutput", revision)]

    async def run(self, revision: Revision) -> None:
        await self._ask("runRevision", revision)

    async def stop(self) -> bool:
        return bool(await self._ask("stop"))

    async def retire(self, revision_ids: Set[str]) -> None:
        revisions = [self._revision(each) for each in revision_ids]
        await self._ask("discardStaged", revisions=revisions)
        await self._ask("retire", revisions=revisions)

    async def remove(self) -> None:
        await self._ask("eraseState")
        await self._ask("removeAgent")

    async def read_state(self, revision: Revision) -> AsyncGenerator[bytes, None]:
        if (found := await self._ask("locateState", live=_LIVE)) is None:
            yield EMPTY_TAR
            return
        home, state = (f"{self.names.folder}/{name}" for name in _LIVE)
        aside = {source: target for source, target in zip(found, (home, state), strict=True) if source != target}
        async with self._transfer(aside) as pipe, aclosing(read_home(pipe, home, state=state)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def stage_state(self, revision: Revision, archive: AsyncIterable[bytes]) -> None:
        if await self._ask("beginStaging", revision, live=_LIVE):
            folder = self.names.folder
            async with self._transfer({}) as pipe:
                staging = staging_folder(folder, revision.id)
                await stage_home(pipe, archive, staging, destination=f"{folder}/state", split=True)

    async def output(self, revision: Revision, span: Span) -> Sequence[tuple[int, str]]:
        microseconds = {"after": span.after // 1000, "before": None if span.before is None else span.before // 1000}
        lines = await self._ask("output", revision, span=asdict(span) | microseconds)
        return [(stamp * 1000, line) for stamp, line in lines]

    async def open_relay(self, revision: Revision) -> Channel:
        return await self.session.start(self.names.runtime.node_path, f"{self.names.bundle(revision.id)}/relay.mjs")

    @asynccontextmanager
    async def _transfer(self, binds: Mapping[str, str]) -> AsyncIterator[Channel]:
        channel = await self.session.start("systemd-run", *units.transfer_arguments(self.names, binds))
        try:
            yield channel
        finally:
            await channel.close()

    async def _ask(self, operation: str, revision: Revision | None = None, **given: Any) -> Any:
        return await self.session.ask(operation, self._request(revision) | given)

    def _request(self, revision: Revision | None) -> Document:
        names = self.names
        agent = {
            "folder": names.folder,
            "marker": names.marker,
            "user": names.user,
            "unit": names.unit,
            "unitHeader": names.unit_header,
            "checkPrefix": names.check_prefix,
        }
        own = {"agent": agent, "revision": revision and self._revision(revision.id)}
        return namespace_request(names.runtime, names.agent.namespace) | own

    def _revision(self, revision_id: str) -> Document:
        return {
            "id": revision_id,
            "folder": self.names.bundle(revision_id),
            "staging": staging_folder(self.names.folder, revision_id),
            "checkUnit": self.names.check_unit(revision_id),
            "logTag": self.names.log_tag(revision_id),
        }


def _check(unit: Document) -> Literal["running", "ended"] | None:
    if unit["ActiveState"] == "inactive":
        return None
    return "ended" if unit["ActiveState"] == "failed" or unit["SubState"] == "exited" else "running"


def _run(unit: Document) -> Run:
    restarts = int(unit.get("NRestarts", 0))
    if unit["ActiveState"] == "deactivating":
        return Run(state="stopping", restarts=restarts)
    is_up = unit["ActiveState"] in ("active", "activating") and not unit["SubState"].startswith("auto-restart")
    return Run(state="running" if is_up else "down", restarts=restarts)
