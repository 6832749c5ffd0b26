"""The worker, with the handler for each kind of work, and its chores."""

from contextlib import AbstractAsyncContextManager

from clawplane.control import rate_limits
from clawplane.control.agents import work as agents
from clawplane.control.auth import records as sign_ins
from clawplane.control.background import alongside
from clawplane.control.credential_sources import withdrawal
from clawplane.control.credential_sources import writes as credential_sources
from clawplane.control.deployments import work as deployments
from clawplane.control.namespaces import work as namespaces
from clawplane.control.plane import Plane
from clawplane.control.provisioning import work as provisioning
from clawplane.control.snapshots import safeguards, schedules, taking, upkeep
from clawplane.control.storage import settling
from clawplane.control.upgrades import work as upgrades
from clawplane.control.usage import work as usage
from clawplane.control.webhooks import outages, sending
from clawplane.control.work.items import Kind
from clawplane.control.work.job import Handler
from clawplane.control.work.worker import Chore, Worker, WorkerSettings

HANDLERS: dict[Kind, Handler] = {
    "namespace_ensure": Handler(namespaces.ensure, undo=namespaces.mark_failed),
    "namespace_delete": Handler(namespaces.tear_down),
    "agent_revision": Handler(deployments.deploy, undo=deployments.undo_deploy),
    "agent_stop": Handler(agents.stop),
    "agent_delete": Handler(agents.delete, undo=safeguards.call_off_deletion),
    "agent_repair": Handler(agents.repair),
    "agent_credential_withdrawal": Handler(withdrawal.withdraw),
    "credential_source": Handler(credential_sources.settle),
    "maintenance": Handler(deployments.maintain),
    "provisioning": Handler(provisioning.provision),
    "snapshot": Handler(taking.take, undo=taking.undo),
    "upgrade": Handler(upgrades.upgrade, undo=upgrades.give_up, open_ended=True),
}
CHORES = [
    Chore(settling.sweep, 15),
    Chore(schedules.start_due, 5),
    Chore(upkeep.sweep, 15),
    Chore(sending.send_due, sending.PAUSE_SECONDS),
    Chore(outages.watch, outages.PAUSE_SECONDS),
    Chore(usage.sweep, usage.SWEEP_SECONDS),
    Chore(sign_ins.forget_expired, 600),
    Chore(rate_limits.forget_lapsed, 600),
]


def working(plane: Plane, settings: WorkerSettings) -> AbstractAsyncContextManager[None]:
    return alongside(Worker(plane, HANDLERS, settings, CHORES).run())
