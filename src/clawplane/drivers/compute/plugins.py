"""Telling `plugins.mjs` what a revision needs, and finding out what its gateway did not load."""

from clawplane.contracts import ComputeDriver, Launch, NotReadyError, Revision
from clawplane.drivers.compute.diagnostics import caller
from clawplane.drivers.compute.timings import START_SECONDS
from clawplane.openclaw.gateway import GatewayError
from clawplane.openclaw.plugins import not_loaded, packages_for
from clawplane.schemas.base import Document
from clawplane.schemas.deployments import DeploymentWarning


def plugin_plan(revision: Revision, launch: Launch, start_seconds: float = START_SECONDS) -> Document:
    """The entry for a plan, if the revision needs one. The gateway must be left time to start."""
    wanted = packages_for(revision.configuration, revision.plugins)
    packages = [{"key": key, "id": package.id, "name": package.npm_name} for key, package in wanted.items()]
    plan = {"packages": packages, "registry": launch.npm_registry, "seconds": start_seconds * 0.6}
    return {"plugins": plan} if packages else {}


async def ask_for_warnings(compute: ComputeDriver, revision: Revision) -> list[DeploymentWarning]:
    if not (wanted := packages_for(revision.configuration, revision.plugins)):
        return []
    try:
        health = await caller(lambda: compute.gateway(revision))("health")
    except GatewayError:
        raise NotReadyError("Asking the gateway which plugins it has loaded.") from None
    return [DeploymentWarning(code="PLUGIN_INSTALL_FAILED", plugin_id=key) for key in not_loaded(wanted, health)]
