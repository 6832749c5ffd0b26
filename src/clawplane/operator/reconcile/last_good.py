"""Going back to the last config that worked.

Once a pod is ready, its config is copied to a ConfigMap. When a later one stops the gateway from starting, that attempt
is noted there too, and the pod gets the copy until something changes that is worth another try.
"""

from contextlib import suppress

from clawplane.kube.kinds import CONFIG_MAP
from clawplane.openclaw.values import section
from clawplane.operator.reconcile.children import put, with_notes
from clawplane.operator.reconcile.report import Report, Verdict
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.inputs import PREFIX, Instance, Sources, digest
from clawplane.operator.render.objects import Rendering, render
from clawplane.operator.render.setup import ConfigFile, config_in


def copy_name(instance: Instance) -> str:
    return instance.config_map_name("last-good-config")


async def remember_what_works(view: View, instance: Instance) -> None:
    workload = view.workload()
    running = workload and workload.notes.get("config")
    if running and running != _notes(view, instance).get("config") and any(pod.ready for pod in view.current_pods()):
        config = await _read(view, instance.config_map_name("config"))
        if config and config.digest == running:
            await _write(view, instance, config)


async def remember_inherited(view: View, instance: Instance, rendering: Rendering) -> None:
    """Ours is made of the same inputs as the config that the Go operator's pod is running."""
    if not _notes(view, instance) and any(pod.ready for pod in view.current_pods()):
        await _write(view, instance, rendering.config)


async def or_last_good(
    view: View, instance: Instance, sources: Sources, wanted: Rendering, report: Report
) -> Rendering:
    notes, workload, attempt = _notes(view, instance), view.workload(), _attempt(instance, wanted)
    cause = notes.get("cause") if notes.get("refused") == attempt else None
    if not cause and workload and workload.notes.get("template") == wanted.template_digest:
        cause = next(filter(None, (pod.failed_start for pod in view.current_pods())), None)
    if notes.get("config") == wanted.config.digest:
        await _write(view, instance, wanted.config)  # whatever was refused may be tried afresh
        return wanted
    if not (cause and notes and (good := await _read(view, copy_name(instance)))):
        return wanted
    await _write(view, instance, good, refused=attempt, cause=cause)
    message = f"OpenClaw did not start with this config, so the pod has the last one that worked. It said: {cause}."
    report.add(Verdict("ConfigValid", False, "RolledBack", message, "ConfigRolledBack"))
    return render(instance, sources, good)


def _attempt(instance: Instance, wanted: Rendering) -> str:
    """The config, and whatever else could make OpenClaw take it. Another try costs the agent a failed start."""
    spec, gateway = instance.spec, wanted.template["spec"]["containers"][0]
    secrets = wanted.template["metadata"]["annotations"][PREFIX + "secret-hash"]
    given = [gateway.get(name) for name in ("image", "env", "envFrom", "volumeMounts")]
    return digest([wanted.config.digest, given, secrets, spec.plugins, spec.pod_annotations])


def _notes(view: View, instance: Instance) -> dict[str, str]:
    copy = view.get(CONFIG_MAP, copy_name(instance))
    return copy.notes if copy else {}


async def _read(view: View, name: str) -> ConfigFile | None:
    with suppress(ValueError, LookupError, TypeError):  # it is gone, or somebody has edited it
        return config_in(section(await view.api.get(CONFIG_MAP, view.key(name)), "data"))
    return None


async def _write(view: View, instance: Instance, config: ConfigFile, **notes: str) -> None:
    copy = instance.child(CONFIG_MAP, copy_name(instance), data=config.files())
    await put(view, instance, with_notes(copy, {"config": config.digest, **notes}))
