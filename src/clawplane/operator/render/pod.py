"""The pod: the gateway's container, with everything that the features add."""

from functools import lru_cache

from clawplane.kube.pods import from_secret, port, present, variables
from clawplane.operator.render.ca_bundle import ca_bundle, with_authorities
from clawplane.operator.render.chromium import chromium
from clawplane.operator.render.config import TOKEN_VARIABLE
from clawplane.operator.render.containers import as_agent, container, environment, gateway_resources
from clawplane.operator.render.feature import GATEWAY_PORT, SCRIPTS, STATE, Feature, combined
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.monitoring import logging, metrics
from clawplane.operator.render.netbird import netbird
from clawplane.operator.render.ollama import ollama
from clawplane.operator.render.probes import probes
from clawplane.operator.render.proxy import CANVAS_PORT, proxy
from clawplane.operator.render.rbac import account_name, self_configuration
from clawplane.operator.render.secrets import token_secret_name
from clawplane.operator.render.setup import setup
from clawplane.operator.render.skills import NPM_HOME, plugins, runtime_dependencies, skills
from clawplane.operator.render.storage import storage
from clawplane.operator.render.tailscale import tailscale
from clawplane.operator.render.terminal import terminal
from clawplane.operator.render.user_containers import user_containers
from clawplane.schemas.base import Document

GATEWAY_CONTAINER = "openclaw"

# In the order in which their containers run.
_FEATURES = (
    storage,
    setup,
    proxy,
    self_configuration,
    tailscale,
    netbird,
    runtime_dependencies,
    skills,
    plugins,
    ollama,
    chromium,
    terminal,
    logging,
    metrics,
    ca_bundle,
    user_containers,
)
DRAIN_SECONDS = 335  # OpenClaw gives turns 315 s to finish, and itself 330 s to stop
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_ENVIRONMENT = NPM_HOME + variables(
    PIP_USER="1",
    OPENCLAW_DISABLE_BONJOUR="1",
    OPENCLAW_GATEWAY_HANDSHAKE_TIMEOUT_MS="10000",
    OPENCLAW_SUPERVISOR_MODE="external",  # or a failed start may launch a repair agent
    OPENCLAW_NO_RESPAWN="1",
    OPENCLAW_NO_AUTO_UPDATE="1",
)


@lru_cache(maxsize=32)  # a pass asks several times
def features_of(instance: Instance) -> Feature:
    return combined(feature(instance) for feature in _FEATURES)


def pod_spec(instance: Instance, features: Feature, *, with_token: bool = True) -> Document:
    spec = instance.spec
    identity, placement = spec.security.pod_security_context, spec.availability
    containers = [_gateway(instance, features, with_token), *features.containers]
    return present(
        serviceAccountName=account_name(instance),
        automountServiceAccountToken=bool(features.rules),
        shareProcessNamespace=spec.share_process_namespace,
        terminationGracePeriodSeconds=DRAIN_SECONDS,
        enableServiceLinks=False,  # a Service named `openclaw-gateway` would set OPENCLAW_GATEWAY_PORT
        securityContext=present(
            runAsUser=identity.run_as_user,
            runAsGroup=identity.run_as_group,
            runAsNonRoot=identity.run_as_non_root,
            fsGroup=identity.fs_group,
            fsGroupChangePolicy=identity.fs_group_change_policy,
            seccompProfile={"type": "RuntimeDefault"},
        ),
        imagePullSecrets=pull_secrets(instance),
        initContainers=[with_authorities(instance, each) for each in features.init_containers],
        containers=[with_authorities(instance, each) for each in containers],
        volumes=features.volumes,
        nodeSelector=placement.node_selector,
        tolerations=placement.tolerations,
        affinity=placement.affinity,
        topologySpreadConstraints=placement.topology_spread_constraints,
        runtimeClassName=placement.runtime_class_name,
    )


def pull_secrets(instance: Instance) -> list[Document]:
    names = dict.fromkeys(secret.get("name") for secret in instance.spec.image.pull_secrets)
    return [{"name": name} for name in names if name]


def _gateway(instance: Instance, features: Feature, with_token: bool) -> Document:
    spec, security = instance.spec, instance.spec.security.container_security_context
    token = [from_secret(TOKEN_VARIABLE, token_secret_name(instance), "token")] if with_token else []
    path = variables(PATH=":".join([*dict.fromkeys(features.path), _SYSTEM_PATH])) if features.path else []
    return container(
        instance,
        GATEWAY_CONTAINER,
        spec.image,
        ports=[port("gateway", GATEWAY_PORT), port("canvas", CANVAS_PORT)],
        env=environment(_ENVIRONMENT + token + features.environment + path, spec.env),
        envFrom=spec.env_from,
        volumeMounts=list({each["mountPath"]: each for each in features.mounts}.values()),
        # Init containers do not run again when only this one restarts, as it would over a config that the agent broke.
        lifecycle={"postStart": {"exec": {"command": ["node", f"{SCRIPTS}/apply-config.mjs", STATE]}}},
        resources=gateway_resources(instance),
        securityContext=as_agent(instance, writable_root=not security.read_only_root_filesystem)
        | present(allowPrivilegeEscalation=security.allow_privilege_escalation, capabilities=security.capabilities),
        **probes(instance, features.ports["gateway"][1]),
    )
