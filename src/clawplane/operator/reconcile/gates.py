"""What must be in order before anything is written. A gate that stays shut leaves the running pod as it is."""

import asyncio

from clawplane.kube.kinds import CONFIG_MAP, SECRET
from clawplane.operator.reconcile.last_good import copy_name
from clawplane.operator.reconcile.report import Event, Report, StopError, Verdict
from clawplane.operator.reconcile.rollout import pod_refusal, replaces_pods
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.config import UnreadableConfigError
from clawplane.operator.render.inputs import Instance, Sources, digest
from clawplane.operator.render.objects import Rendering, render
from clawplane.operator.render.secrets import token_secret_name
from clawplane.operator.validation import validate
from clawplane.operator.validation.fields import Quibble, describe
from clawplane.operator.validation.warnings import BIND_CONFLICT
from clawplane.schemas.problems import Problem


def judge_spec(view: View, instance: Instance, report: Report) -> str:
    """An error that the instance has always had is worked around, and a new one stops the change that brought it.

    Gives the errors that are put up with, for the StatefulSet to remember.
    """
    findings, live = validate(instance), view.workload()
    errors = {_identity(error): error for error in findings.errors if not isinstance(error, Quibble)}
    tolerated = live.notes.get("tolerated") if live else None
    if tolerated is not None and (new := [error for name, error in errors.items() if name not in tolerated.split()]):
        raise StopError(Verdict("SpecValid", False, "InvalidSpec", describe(new)))
    if findings.errors:
        report.add(Verdict("SpecValid", False, "InvalidSpec", describe(findings.errors), "InvalidSpec"))
    else:
        reason = "ValidWithWarnings" if findings.warnings else "Valid"
        report.add(Verdict("SpecValid", True, reason, describe(findings.warnings) or "Nothing is amiss."))
    if conflicts := [warning for warning in findings.warnings if warning.message == BIND_CONFLICT]:
        report.warnings["SpecValid"] = [Event("Warning", "GatewayBindConflict", describe(conflicts))]
    return " ".join(sorted(errors))


async def render_or_stop(instance: Instance, sources: Sources, report: Report) -> Rendering:
    try:
        if instance.spec.config.config_map_ref:  # JSON5 can take seconds to parse
            rendering = await asyncio.to_thread(render, instance, sources)
        else:
            rendering = render(instance, sources)
    except UnreadableConfigError as error:
        raise StopError(Verdict("ConfigValid", False, error.reason, str(error))) from None
    report.add(Verdict("ConfigValid", True, "ConfigMapCreated", "The config is in place."))
    if skipped := [workspace.skipped_source for workspace in rendering.workspaces if workspace.skipped_source]:
        reason = skipped[0][0]
        event = "WorkspaceConfigMapNotFound" if reason == "ConfigMapNotFound" else "InvalidWorkspaceFilename"
        report.add(Verdict("WorkspaceReady", False, reason, " ".join(message for _, message in skipped), event))
    elif any(each.config_map_ref for each in (instance.spec.workspace, *instance.spec.workspace.additional_workspaces)):
        report.add(Verdict("WorkspaceReady", True, "Resolved", "Every workspace's ConfigMap has been read."))
    return rendering


def has_what_it_reads(view: View, instance: Instance, rendering: Rendering, sources: Sources, report: Report) -> bool:
    """False if a template that has worked would be traded for one that cannot start. A first pod may simply wait."""
    missing = [each for each in rendering.references if not each.optional and each.contents(sources) is None]
    if not missing:
        report.add(Verdict("SecretsReady", True, "AllSecretsFound", "Everything that the pod reads exists."))
        return True
    message = (
        f"The pod needs {', '.join(dict.fromkeys(map(str, missing)))}. Create that, or correct the name in the spec."
    )
    verdict = Verdict("SecretsReady", False, "SecretsMissing", message, "SecretNotFound")
    if any((each.kind, each.name) == (SECRET, token_secret_name(instance)) for each in missing):
        raise StopError(verdict)
    report.add(verdict)
    has_worked = any(pod.started for pod in view.pods().values()) or view.get(CONFIG_MAP, copy_name(instance))
    return not (has_worked and replaces_pods(view, rendering))


async def require_admission(view: View, instance: Instance, rendering: Rendering) -> None:
    if replaces_pods(view, rendering) and (refusal := await pod_refusal(view, instance, rendering)):
        raise StopError(Verdict("SpecValid", False, "PodRefused", f"The cluster would refuse the new pod: {refusal}."))


def _identity(error: Problem) -> str:
    """The same wherever in its list the entry stands."""
    return digest([[step for step in error.path if isinstance(step, str)], error.message])[:8]
