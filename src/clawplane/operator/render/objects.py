"""Every object of an instance."""

from collections.abc import Sequence
from dataclasses import dataclass

from clawplane.kube.kinds import CONFIG_MAP, SECRET, STATEFUL_SET, Kind
from clawplane.kube.pods import present
from clawplane.operator.render.availability import autoscalers, disruption_budgets, replicas
from clawplane.operator.render.chromium import cdp_services, profile_claims
from clawplane.operator.render.config import enriched, takes_token, user_config
from clawplane.operator.render.http_route import http_routes
from clawplane.operator.render.ingress import ingress_objects, safeguards
from clawplane.operator.render.inputs import PREFIX, TEMPLATE_HASH, Instance, Sources, digest
from clawplane.operator.render.monitoring import monitoring_objects
from clawplane.operator.render.network_policy import network_policies
from clawplane.operator.render.pod import features_of, pod_spec
from clawplane.operator.render.rbac import rbac_objects
from clawplane.operator.render.references import Reference, contents_digest, references_of
from clawplane.operator.render.secrets import generated_secrets
from clawplane.operator.render.service import service
from clawplane.operator.render.setup import (
    ConfigFile,
    config_file,
    config_map,
    scripts,
    seed_maps,
    seed_volume,
    watched_contents,
)
from clawplane.operator.render.storage import claim_templates, data_claims
from clawplane.operator.render.workspaces import Workspace, workspaces
from clawplane.schemas.base import Document


@dataclass(frozen=True)
class Rendering:
    access: list[Document]
    """The pod's identity and its NetworkPolicy, which must be there before it."""
    claims: list[Document]
    config_maps: list[Document]
    stateful_set: Document
    extras: list[Document]
    """What the pod can run without, but for the Ingress, which depends on what the cluster takes."""
    config: ConfigFile
    workspaces: Sequence[Workspace]
    references: Sequence[Reference]
    edition: int

    @property
    def template(self) -> Document:
        return dict(self.stateful_set["spec"]["template"])

    @property
    def template_digest(self) -> str:
        return str(self.template["metadata"]["annotations"][TEMPLATE_HASH])


def render(instance: Instance, sources: Sources, config: ConfigFile | None = None) -> Rendering:
    """`config` stands in for the spec's own. Raises `UnreadableConfigError`."""
    features, spaces = features_of(instance), workspaces(instance, sources)
    if config is None:
        entries = {name: entry for each in reversed(spaces) if each.pack for name, entry in each.pack.config.items()}
        config = config_file(instance, enriched(instance, user_config(instance, sources), features, entries))
    settings, seeds = config_map(instance, features, config, spaces), seed_maps(instance, spaces)
    pod = pod_spec(instance, features, with_token=takes_token(config.document))
    references = references_of(instance, pod)
    pod["volumes"] = [*pod["volumes"], seed_volume(seeds)]
    consumed = [
        {key: text for key, text in settings["data"].items() if key not in scripts()},
        watched_contents(instance, spaces),
        contents_digest(references, CONFIG_MAP, sources),
    ]
    hashes = {
        PREFIX + "config-hash": digest(consumed),
        PREFIX + "secret-hash": contents_digest(references, SECRET, sources),
    }
    return Rendering(
        access=rbac_objects(instance, features) + network_policies(instance, features),
        claims=data_claims(instance) + profile_claims(instance),
        config_maps=[*seeds, settings],
        stateful_set=_stateful_set(instance, pod, hashes),
        extras=[
            service(instance, features),
            *cdp_services(instance),
            *disruption_budgets(instance),
            *autoscalers(instance),
            *http_routes(instance),
            *monitoring_objects(instance),
        ],
        config=config,
        workspaces=spaces,
        references=references,
        edition=instance.edition,
    )


def sources_needed(instance: Instance) -> set[tuple[Kind, str]]:
    references = references_of(instance, pod_spec(instance, features_of(instance)))
    return {(each.kind, each.name) for each in references} | {
        (CONFIG_MAP, name) for name in instance.source_config_maps
    }


def all_objects(instance: Instance, sources: Sources) -> list[Document]:
    """In the order in which they are made. Generated Secrets come empty."""
    each, secrets = render(instance, sources), [secret.shell for secret in generated_secrets(instance)]
    guards = safeguards(instance)
    extras = [*each.extras, *guards, *ingress_objects(instance, guards)]
    return [*secrets, *each.access, *each.claims, *each.config_maps, each.stateful_set, *extras]


def _stateful_set(instance: Instance, pod: Document, hashes: dict[str, str]) -> Document:
    annotations = instance.spec.pod_annotations | hashes
    metadata = {"labels": instance.labels, "annotations": annotations | {TEMPLATE_HASH: digest([annotations, pod])}}
    spec = present(
        replicas=replicas(instance),
        selector={"matchLabels": instance.selector},
        serviceName=instance.name,
        podManagementPolicy="Parallel",
        revisionHistoryLimit=10,
        # With no partition, Kubernetes may make the old template's pod again and delete it, without end.
        updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
        persistentVolumeClaimRetentionPolicy={"whenDeleted": "Retain", "whenScaled": "Retain"},
        template={"metadata": metadata, "spec": pod},
        volumeClaimTemplates=claim_templates(instance),
    )
    return instance.child(STATEFUL_SET, spec=spec)
