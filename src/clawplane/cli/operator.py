"""The Kubernetes operator's commands, which import it only when they run."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter, validators

from clawplane.cli.output import as_yaml
from clawplane.cli.terminal import CommandError, note, say

if TYPE_CHECKING:
    from clawplane.operator.manifests import Manifest, Manifests
    from clawplane.schemas.problems import Problem

operator = App(name="operator")

Files = Annotated[
    list[Path],
    Parameter(
        name=["--file", "-f"],
        metavar="FILE",
        allow_leading_hyphen=True,
        help="Manifests, or - for standard input. Repeat it to add ConfigMaps and cluster defaults.",
    ),
]
Count = Annotated[int, Parameter(show_default=True, validator=validators.Number(gte=1))]
Ignored = Parameter(show=False)


@operator.command
def run(
    *,
    kubeconfig: Annotated[Path | None, Parameter(env_var="KUBECONFIG")] = None,
    watch_namespaces: str = "",
    leader_elect: bool = False,
    health_probe_bind_address: str = ":8081",
    metrics_bind_address: str = "0",
    metrics_secure: bool = True,
    otlp_endpoint: Annotated[str, Parameter(env_var="OTEL_EXPORTER_OTLP_ENDPOINT")] = "",
    otlp_insecure: bool = True,
    backup_image: str = "",
    allow_restore_from: str = "",
    max_concurrent_updates: Count = 3,
    halt_updates_after: Count = 3,
    plain_http_registries: str = "",
    zap_log_level: str = "info",
    zap_encoder: Literal["json", "console"] | None = None,
    zap_devel: bool = False,
    zap_stacktrace_level: Annotated[str, Ignored] = "",
    zap_time_encoding: Annotated[str, Ignored] = "",
    enable_http2: Annotated[bool, Ignored] = False,
) -> None:
    """Reconcile the cluster's instances until stopped.

    Parameters
    ----------
    kubeconfig
        The cluster to serve. By default, the one that this pod is in.
    watch_namespaces
        Namespaces to serve, with commas between them. By default, all.
    leader_elect
        Work only while holding the Lease in POD_NAMESPACE.
    health_probe_bind_address
        Where /healthz and /readyz are served; :8081 by default, and 0 for nowhere.
    metrics_bind_address
        Where /metrics is served; by default, nowhere.
    metrics_secure
        With =false, serve metrics over plain HTTP to anyone.
    otlp_endpoint
        A collector to push metrics to, over gRPC.
    otlp_insecure
        With =false, push over TLS.
    backup_image
        The rclone image of backup and restore Jobs.
    allow_restore_from
        NAMESPACE=TENANT pairs, with commas between them: who may restore whose backups. Either side may be a star.
    max_concurrent_updates
        How many instances may be updating at once.
    halt_updates_after
        On how many instances a release may fail before no other gets it.
    plain_http_registries
        Registries to ask for tags without TLS, as HOST or HOST:PORT with commas between them.
    zap_log_level
        debug, info, warn or error.
    zap_encoder
        The form of log lines; json by default.
    zap_devel
        The same as --zap-encoder console.
    """
    import os

    from clawplane.operator.lifecycle.policy import Policy
    from clawplane.operator.main import StartError, main
    from clawplane.operator.process import Settings

    grants = [tuple(pair.split("=")) for pair in _listed(allow_restore_from)]
    if not all(len(grant) == 2 and all(grant) for grant in grants):
        raise CommandError("--allow-restore-from must be NAMESPACE=TENANT pairs, with commas between them.")
    policy = Policy(
        home=os.environ.get("POD_NAMESPACE") or Policy.home,
        backup_image=backup_image or Policy.backup_image,
        restore_grants=[(namespace, tenant) for namespace, tenant in grants],
        max_concurrent_updates=max_concurrent_updates,
        halt_updates_after=halt_updates_after,
        plain_http_registries=_listed(plain_http_registries),
    )
    settings = Settings(
        kubeconfig=kubeconfig,
        namespaces=_listed(watch_namespaces),
        leader_elect=leader_elect,
        policy=policy,
        health_address=health_probe_bind_address,
        metrics_address=metrics_bind_address,
        metrics_secure=metrics_secure,
        otlp_endpoint=otlp_endpoint,
        otlp_insecure=otlp_insecure,
        github_url=os.environ.get("GITHUB_API_URL") or Settings.github_url,
        github_token=os.environ.get("GITHUB_TOKEN", "").strip() or None,
    )
    try:
        main(settings, zap_log_level, json_lines=zap_encoder == "json" or not (zap_encoder or zap_devel))
    except StartError as error:
        raise CommandError(error) from None


@operator.command
def crds() -> None:
    """Print the three CustomResourceDefinitions."""
    from clawplane.operator.definitions import definitions

    _print(definitions())


@operator.command
def render(*, file: Files) -> None:
    """Print the objects that the operator would make for each instance, with no cluster."""
    from clawplane.operator.render.config import UnreadableConfigError
    from clawplane.operator.render.objects import all_objects

    manifests, objects = _read(file), []
    for manifest in manifests.resources:
        if manifest.refusals:
            raise CommandError(_sentence(manifest, manifest.refusals[0]))
        if instance := manifests.instance(manifest):
            sources, gaps = manifests.stand_in_sources(instance)
            try:
                objects += all_objects(instance, sources)
            except UnreadableConfigError as error:
                raise CommandError(f"{manifest.parsed.where(('spec', 'config'))}: {error}") from None
            for problem in [*manifests.findings(manifest).errors, *gaps]:
                note(f"Warning: {_sentence(manifest, problem)}")
    _print(objects)


@operator.command
def lint(*, file: Files) -> int:
    """Print the errors and warnings of each manifest, with no cluster. Exits with 1 if there is an error."""
    manifests = _read(file)
    found: dict[str, list[dict[str, str]]] = {"errors": [], "warnings": []}
    for manifest in manifests.resources:
        for severity, problems in vars(manifests.findings(manifest)).items():
            found[severity] += [
                {
                    "at": manifest.parsed.where(each.path),
                    "object": manifest.title,
                    "field": each.field,
                    "message": each.message,
                }
                for each in problems
            ]
    _print([found])
    return 1 if found["errors"] else 0


def _listed(text: str) -> list[str]:
    return sorted({entry.strip() for entry in text.split(",")} - {""})


def _read(paths: list[Path]) -> "Manifests":
    from clawplane.documents import DocumentError
    from clawplane.operator.manifests import read_manifests

    try:
        return read_manifests(paths)
    except DocumentError as error:
        raise CommandError(error) from None


def _sentence(manifest: "Manifest", problem: "Problem") -> str:
    return f"{manifest.parsed.where(problem.path)}: {problem.field} {problem.message}"


def _print(documents: Iterable[object]) -> None:
    say("\n---\n".join(map(as_yaml, documents)))
