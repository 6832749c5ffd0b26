"""What a pod's status says of a revision: that it serves, that it may yet, or why it never will. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass

from clawplane.contracts import Revision, RevisionFailedError
from clawplane.drivers.compute.failures import early_exit, failure
from clawplane.drivers.compute.kubernetes.render.workloads import CHECK, PREPARE
from clawplane.drivers.compute.reports import failed_check, read_report, refused_start
from clawplane.drivers.compute.timings import START_SECONDS
from clawplane.kube.status import container_statuses, last_end, pull_failed, refusal_to_create, unschedulable
from clawplane.openclaw.launcher import refusal_in
from clawplane.openclaw.values import section, text
from clawplane.schemas.base import Document

_STARVED_RESTARTS = 2


@dataclass(frozen=True)
class Ending:
    container: str
    state: Document
    restarts: int
    previous: bool
    """Whether its output is now the container's previous log."""

    @property
    def report(self) -> Document:
        return read_report(text(self.state, "message"))


def obstacle(pod: Document) -> str | None:
    """Why Kubernetes has not started the pod's containers."""
    if cause := unschedulable(pod):
        return f"No node can take the pod: {cause}"
    for status in container_statuses(pod):
        if pull_failed(status):
            return f"The image {status['image']} cannot be pulled. Check images in the Installation file."
        if cause := refusal_to_create(status):
            return f"Container {status['name']} cannot be created: {cause}."
    return None


def last_ending(pod: Document) -> Ending | None:
    """How one of our containers last ended, unless it was the init container doing so well."""
    for status in container_statuses(pod):  # a cluster may have added containers of its own
        name, end = status["name"], last_end(status)
        if end and (name in ("gateway", "agent", CHECK) or (name == PREPARE and end.get("exitCode"))):
            return Ending(name, end, status.get("restartCount", 0), previous=not section(status, "state", "terminated"))
    return None


def has_begun(pod: Document) -> bool:
    return any("waiting" not in status["state"] or status.get("restartCount") for status in container_statuses(pod))


def start_failure(revision: Revision, ending: Ending, output: Sequence[str]) -> RevisionFailedError | None:
    """None if the next start may fare better."""
    report, code = ending.report, ending.state.get("exitCode", 0)
    component = "agent" if ending.container == "agent" else "gateway"
    if out_of_memory := _out_of_memory(ending, component):
        return out_of_memory
    if refused := refused_start(report) or _codex_failure(ending):
        return refused
    if report.get("stoppedEarly"):
        return failure("readiness", f"The pod was not ready after {START_SECONDS} s.", component=component)
    if ending.container != "gateway":
        return _exited(ending, output, component)
    refusal = refusal_in(output)
    return None if refusal.starved and ending.restarts < _STARVED_RESTARTS else early_exit(revision, code, refusal)


def check_failure(revision: Revision, ending: Ending, output: Sequence[str]) -> RevisionFailedError | None:
    if ending.state.get("exitCode"):
        return _out_of_memory(ending, "gateway") or _codex_failure(ending) or _exited(ending, output, "gateway")
    return failed_check(revision, ending.report, output)


def _codex_failure(ending: Ending) -> RevisionFailedError | None:
    match ending.report.get("codex"):
        case "missing":
            return failure("startup", "The image that images.agent names has no codex on its PATH.", component="agent")
        case "not-a-login":
            cause = "With oauth, the Secret must hold a ChatGPT login. Make one with `clawplane chatgpt-login`."
            return failure("credentials", cause, "RUNTIME_LOGIN_FAILED", component="agent")
        case "signed-out":
            cause = "Codex could not log in. Check the Agent's token, and that its provider can be reached."
            return failure("credentials", cause, "RUNTIME_LOGIN_FAILED", component="agent")
    return None


def _out_of_memory(ending: Ending, component: str) -> RevisionFailedError | None:
    if ending.state.get("reason") != "OOMKilled":
        return None
    cause = f"The pod ran out of memory. Raise resources.{component}.limits.memory in the Installation file."
    return failure("startup", cause, component=component)


def _exited(ending: Ending, output: Sequence[str], component: str) -> RevisionFailedError:
    if ending.state.get("reason") == "StartError":
        return failure("startup", "The image does not run. It needs tini, flock and Node 24.", component=component)
    said = refusal_in(output).cause or "it said nothing"
    cause = f"Container {ending.container} exited with code {ending.state.get('exitCode')}: {said}."
    return failure("startup", cause, component=component)
