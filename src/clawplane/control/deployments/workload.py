"""The steps that the worker takes on an Agent's workload. Each can be repeated.

Two pointers on the Agent say what should be there. The active revision has served, and is the one to fall back
on. The candidate is taking over from it, and is withdrawn by whoever finds that its deploy has been given up.
Only work in the Agent's lane moves them, so they hold still for the length of a pass.
"""

from dataclasses import dataclass

from sqlalchemy import bindparam, select

from clawplane.contracts import AgentRef, ResourceConflictError
from clawplane.control.agents import records
from clawplane.control.deployments import revisions
from clawplane.control.deployments.delivery import launch_for
from clawplane.control.namespaces.service import require_isolation
from clawplane.control.upgrades import images
from clawplane.control.work.items import UNFINISHED, enqueue, maintenance
from clawplane.control.work.job import Job
from clawplane.store.database import Row
from clawplane.store.tables import agents, work

_AGENT = agents.select().filter_by(id=bindparam("agent_id"))
_POINT = agents.update().filter_by(id=bindparam("agent_id"))
_PENDING = select(work.c.revision_id).where(work.c.agent_id == bindparam("agent_id"), UNFINISHED)


@dataclass(frozen=True)
class Workload:
    job: Job
    agent: Row
    ref: AgentRef

    @classmethod
    async def of(cls, job: Job) -> "Workload":
        agent = await job.db.one(_AGENT, {"agent_id": job.claim.agent_id})
        return cls(job, agent, await records.as_ref(job.db, agent))

    async def revision(self, revision_id: str) -> revisions.Stored:
        return await revisions.load(self.job.db, self.ref, revision_id)

    async def point(self, **pointers: str | None) -> None:
        async with self.job.transaction():
            await self.job.db.execute(_POINT, {"agent_id": self.ref.id, **pointers})

    async def request_maintenance(self) -> None:
        async with self.job.transaction():
            await enqueue(self.job.db, maintenance(self.ref.namespace.id, self.ref.id))

    async def require_runnable(self, stored: revisions.Stored) -> None:
        pinned, compute = stored.content.compute, self.job.compute
        if (pinned.id, pinned.implementation) != (compute.id, compute.implementation):
            message = f"The revision is for the Compute Driver {pinned.id}, but {compute.id} is selected. Deploy again."
            raise ResourceConflictError(message, code="COMPUTE_DRIVER_MISMATCH")
        await require_isolation(self.job.plane, self.ref.namespace.id)

    async def withdraw_candidate(self) -> None:
        if candidate_id := self.agent.candidate_revision_id:
            await self.job.effect(self.job.compute.deactivate_revision, (await self.revision(candidate_id)).revision)
            await self.point(candidate_revision_id=None)

    async def fall_back(self) -> None:
        """Leave the active revision, if there is one that should run, as the only workload."""
        await self.withdraw_candidate()
        if self.agent.active_revision_id and self.agent.desired_runtime_state == "running":
            active = await self.revision(self.agent.active_revision_id)
            await self.require_runnable(active)
            launch = await launch_for(self.job.plane, active)
            await self.job.effect(self.job.compute.activate_revision, active.revision, launch)

    async def retire_the_rest(self) -> None:
        pending = await self.job.db.all(_PENDING, {"agent_id": self.ref.id})
        held_back = await images.held_back(self.job.plane, self.ref.id)
        keep = set(filter(None, [self.agent.active_revision_id, held_back, *(row.revision_id for row in pending)]))
        await self.job.effect(self.job.compute.retire_revisions, self.ref, keep)
