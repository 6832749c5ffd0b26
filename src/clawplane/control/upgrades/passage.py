"""One Agent's way through an upgrade. Each step commits with the note of it, so any worker can take the next.

    waiting ─▶ deploying ─▶ soaking ─▶ upgraded
                   │           └─▶ rolling_back ─▶ rolled_back or failed
                   └─▶ rolled_back or failed

An Agent that someone deploys, stops or deletes on the way is theirs from then on, and is `skipped`.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from sqlalchemy import select

from clawplane.contracts import DriverError, Resource
from clawplane.control import rows
from clawplane.control.deployments import admission
from clawplane.control.errors import ApiError
from clawplane.control.runtime.health import DOWN_AFTER, health_of
from clawplane.control.snapshots import safeguards
from clawplane.control.snapshots.plans import AS_USUAL, SnapshotPlan
from clawplane.control.upgrades import decisions, pins, records, ways
from clawplane.control.webhooks.outbox import announce
from clawplane.control.work.errand import Errand
from clawplane.control.work.job import Job
from clawplane.schemas.base import Document
from clawplane.schemas.upgrades import MemberState
from clawplane.store import tables
from clawplane.store.database import Row
from clawplane.store.tables import agents, upgrades, work
from clawplane.store.tables import upgrade_members as members

_TAKEN_OVER = "Someone else deployed or stopped it meanwhile."


class _OvertakenError(Exception):
    """What a step decided on has changed before its commit. The next pass decides again."""


async def load(job: Job, lock: rows.Lock | None = None) -> Row:
    return await job.db.one(rows.locked(select(upgrades).filter_by(id=job.claim.key), lock))


async def halt(job: Job, cause: str, **about: str) -> None:
    """Only the first failure is announced."""
    async with job.transaction():
        first = upgrades.update().filter_by(id=job.claim.key, halted=False).values(halted=True)
        if upgrade := await job.db.first(first.returning(upgrades)):
            message = f"The upgrade to OpenClaw {upgrade.version} has halted. {cause}"
            data = {"upgradeId": upgrade.id, "version": upgrade.version, **about, "message": message}
            await announce(job.plane, "upgrade.failed", upgrade.namespace_id, data)


@dataclass(frozen=True)
class Passage:
    job: Job
    upgrade: Row
    member: Row

    @classmethod
    async def of(cls, job: Job, member: Row) -> Self:
        return cls(job, await load(job), member)

    async def step(self) -> None:
        steps = {
            "waiting": self._set_out,
            "deploying": self._arrive,
            "soaking": self._soak,
            "rolling_back": self._come_back,
        }
        with suppress(_OvertakenError):
            await steps[self.member.state]()

    async def _set_out(self) -> None:
        if self.upgrade.halted or self.upgrade.cancelled:
            return await self._save(wave=None)
        agent, version = await self._agent(), self.upgrade.version
        if agent is None or decisions.absence(agent):
            return await self._save(state="skipped", message=decisions.absence(agent), wave=None)
        if agent.is_deploying:
            return await self._save(message="Waiting for someone else's deploy to end.")
        if reason := decisions.reason_to_skip(agent, version):
            return await self._save(state="skipped", message=reason, wave=None)
        origin = {"from_revision_id": agent.active_revision_id, "from_version": agent.present_version}
        if refusal := await self._deploy(agent, back=False, state="deploying", message=None, **origin):
            await self._fail("failed", f"{refusal} Nothing was changed.")
        return None

    async def _arrive(self) -> None:
        deployment = await self._deployment()
        if deployment is None:
            return await self._save(state="skipped", message=decisions.absence(None))
        if deployment.completed_at is None:
            return None
        if deployment.error is None:
            async with self.job.transaction():
                await pins.follow(self.job.db, self.member.agent_id, self.member.from_version, self.upgrade.version)
                soak = timedelta(seconds=self.upgrade.soak_seconds)
                return await self._save(state="soaking", soak_ends_at=self.job.plane.now() + soak)
        agent = await self._agent()
        if agent is None or deployment.error["code"] == "REVISION_SUPERSEDED":
            return await self._save(state="skipped", message=decisions.absence(agent) or _TAKEN_OVER)
        # A deploy reads as failed only once it has been undone, or undoing it has failed too.
        is_back = (await health_of(self.job.plane, agent)).trouble is None
        return await self._fail("rolled_back" if is_back else "failed", deployment.error["message"])

    async def _soak(self) -> None:
        member, agent = self.member, await self._agent()
        if agent is None or decisions.absence(agent) or agent.active_revision_id != member.revision_id:
            return await self._save(state="skipped", message=decisions.absence(agent) or _TAKEN_OVER)
        if agent.is_deploying:  # what that does to the gateway is not the new version's fault
            return await self._save(restarts=None, down_since=None)
        health, now = await health_of(self.job.plane, agent), self.job.plane.now()
        down_since = (member.down_since or now) if health.trouble else None
        if member.restarts is not None and (health.restarts or 0) > member.restarts:
            return await self._turn_back(agent, "Its gateway crashed in the soak.")
        if down_since and now - down_since >= DOWN_AFTER:
            if not health.seen:  # which is no reason to take its latest turns away
                return await self._fail("failed", f"It could not be watched. {health.trouble} {self._stays}")
            return await self._turn_back(agent, "Its gateway stopped serving in the soak.")
        if not down_since and (now >= member.soak_ends_at or self.upgrade.cancelled):
            cut_short = "The cancellation cut its soak short." if now < member.soak_ends_at else None
            return await self._save(state="upgraded", message=cut_short)
        return await self._save(down_since=down_since, restarts=health.restarts if health.seen else member.restarts)

    async def _turn_back(self, agent: Row, cause: str) -> None:
        if not decisions.can_go_back(self.job.compute):
            return await self._fail("failed", f"{cause} {self._stays}")
        if refusal := await self._deploy(agent, back=True, state="rolling_back", message=cause):
            await self._fail("failed", f"{cause} Going back was refused: {refusal} {self._stays}")
        return None

    async def _come_back(self) -> None:
        deployment, cause = await self._deployment(), self.member.message
        if deployment is None:
            return await self._save(state="failed", message=f"{cause} {decisions.absence(None)}")
        if deployment.completed_at is None:
            return None
        if deployment.error:
            failure = deployment.error["message"]
            if deployment.error["code"] == safeguards.FAILED and (agent := await self._left_alone()):
                # The Driver sets the present state aside, so a snapshot of it must not bar the way back.
                failure = await self._deploy(agent, back=True, snapshots=SnapshotPlan(skip=True), message=cause)
            if failure:
                await self._save(state="failed", message=f"{cause} Going back failed: {failure} {self._stays}")
            return None
        async with self.job.transaction():
            await pins.follow(self.job.db, self.member.agent_id, self.upgrade.version, self.member.from_version)
            return await self._save(state="rolled_back")

    async def _deploy(
        self, agent: Row, *, back: bool, snapshots: SnapshotPlan = AS_USUAL, **columns: str | None
    ) -> str | None:
        """Admit the way there or back, and save `columns` in the same transaction. Returns any refusal."""

        async def note(_: Resource, details: Document) -> None:
            now, upgrade = await self._agent(), await load(self.job, "edit")
            as_decided = now and _standing(now) == (agent.revision_count + 1, agent.stopped_through)
            if not as_decided or (upgrade.cancelled and not back):
                raise _OvertakenError
            await self._save(revision_id=details["revisionId"], **columns)
            if back:
                await self._halt(f"{columns['message']} It is going back to {self.member.from_version}.")

        action = "agents.rollback" if back else "agents.deploy"
        errand = Errand.of(self.job, self.upgrade, action, agent.id, note)
        try:
            await errand.require("deploy", errand.resource("agent", agent.id))
            if back:
                content = await ways.back(errand, self.member.from_revision_id)
            else:
                content = await ways.there(errand, agent, self.upgrade.version)
            await self.job.effect(admission.admit, errand, agent, content, restore_state=back, snapshots=snapshots)
        except (ApiError, DriverError) as error:
            if ways.is_outage(error):
                raise
            if decisions.absence(await self._agent()):
                raise _OvertakenError from None
            return error.message
        return None

    @property
    def _stays(self) -> str:
        first = (
            "" if self.job.compute.runs_any_version else f"give the Installation {self.member.from_version} again, and "
        )
        return f"It stays on {self.upgrade.version}. To go back, {first}run `clawplane agent rollback --restore-state`."

    async def _agent(self) -> Row | None:
        return await self.job.db.first(records.CANDIDATES.where(agents.c.id == self.member.agent_id))

    async def _left_alone(self) -> Row | None:
        """The Agent, if nobody has deployed, stopped or deleted it since the upgrade last did."""
        latest = select(tables.revisions.c.number).filter_by(id=self.member.revision_id)
        agent = await self._agent()
        is_ours = agent and not decisions.absence(agent) and agent.revision_count == await self.job.db.scalar(latest)
        return agent if is_ours else None

    async def _deployment(self) -> Row | None:
        """None once the Agent is gone."""
        return await self.job.db.first(select(work).filter_by(revision_id=self.member.revision_id))

    async def _fail(self, state: MemberState, message: str) -> None:
        async with self.job.transaction():
            await self._save(state=state, message=message)
            await self._halt(message)

    async def _halt(self, message: str) -> None:
        name = self.member.name
        await halt(self.job, f"Agent {name} failed. {message}", agentId=self.member.agent_id, agentName=name)

    async def _save(self, **columns: object) -> None:
        if any(getattr(self.member, column) != value for column, value in columns.items()):
            own = members.update().filter_by(upgrade_id=self.upgrade.id, agent_id=self.member.agent_id)
            async with self.job.transaction():
                await self.job.db.execute(own.values(columns))


def _standing(agent: Row) -> tuple[int, int]:
    """Changes with each deploy and each stop."""
    return agent.revision_count, agent.stopped_through
