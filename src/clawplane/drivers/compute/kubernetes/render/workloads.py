"""An Agent's pods: its gateway, its Harness if it is dedicated, and one that checks each beforehand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clawplane.contracts import Launch, Revision
from clawplane.drivers.compute.kubernetes.options import (
    HARNESS_PORT,
    HEALTH_PORT,
    WORKSPACE_PORT,
    Bounds,
    KubernetesOptions,
    ProjectedToken,
)
from clawplane.drivers.compute.kubernetes.render import codex, repositories
from clawplane.drivers.compute.kubernetes.render.names import (
    APPLICATION,
    CALLS_MODEL,
    FENCED_PROFILE,
    HOME,
    PROFILE,
    ROLE,
    SANDBOX,
    Names,
    Role,
    is_dedicated,
    model_role,
)
from clawplane.drivers.compute.kubernetes.render.secrets import login_folders, login_variables, secret_variables
from clawplane.drivers.compute.timings import DRAIN_SECONDS, START_SECONDS
from clawplane.kube.kinds import DEPLOYMENT, POD
from clawplane.kube.pods import mount, port, present, restricted, scratch, variables
from clawplane.kube.values import quantity
from clawplane.openclaw.config import GATEWAY_ENVIRONMENT
from clawplane.openclaw.launcher import STATE_FOLDER
from clawplane.openclaw.values import section
from clawplane.schemas.base import Document

CHECK = "check"
DISK = "/volume"
PREPARE = "prepare-private-state"

_USER = 1000
_BUNDLE = "/etc/openclaw"
_TOKEN_FOLDER = "/var/run/secrets/openclaw/service-principal"
_HARNESS_FILES = (
    "plan.json",
    "config.toml",
    *(f"{name}.mjs" for name in ("pod", "state", "check", "codex", "container", "link", "repositories", "harness")),
)
_MODEST_REQUESTS = {"cpu": "100m", "memory": "256Mi"}


@dataclass(frozen=True)
class Confinement:
    """What a revision's Sandbox takes on."""

    id: str
    runs_harness: bool
    fences_network: bool


@dataclass(frozen=True)
class Workload:
    """One role of one revision."""

    role: Role
    names: Names
    revision: Revision
    launch: Launch
    options: KubernetesOptions
    hook_variables: Mapping[str, str]

    @property
    def image(self) -> str:
        return self.options.images.gateway if self.role == "gateway" else self.options.images.agent

    def deployment(self) -> Document:
        name = self.names.deployment(self.role, self.revision)
        selector = self.names.pods(self.role) | {APPLICATION: name}
        template = {"metadata": self.names.metadata("", self.revision, selector | self._access), "spec": self._pod()}
        spec = {
            "replicas": 1,  # an Agent's state admits one gateway
            "paused": False,
            "strategy": {"type": "Recreate"},
            "revisionHistoryLimit": 0,
            "selector": {"matchLabels": selector},
            "template": template,
        }
        return DEPLOYMENT.document(self.names.metadata(name, self.revision, {ROLE: self.role}), spec=spec)

    def template_for(self, sandbox: Confinement) -> Document:
        """Policies add up, so ours must give no egress to a pod that the Sandbox fences."""
        template: Document = self.deployment()["spec"]["template"]
        template["metadata"]["labels"] |= FENCED_PROFILE if sandbox.fences_network else {}
        template["metadata"]["annotations"][SANDBOX] = sandbox.id
        return template

    def check_pod(self) -> Document:
        """It has the workload's image, variables, nodes and network, and an empty home."""
        container = self._container(CHECK, "check.mjs", self.role) | {
            "env": self._variables(),
            "resources": modest(self._bounds.model_dump()),
            "volumeMounts": [*self._common_mounts, mount("home", HOME)],
        }
        spec = self._hardened() | {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
            "volumes": [*self._common_volumes, scratch("home", sizeLimit="1Gi")],
        }
        name = self.names.of(f"{CHECK}-{self.role}", self.revision)
        return POD.document(self.names.metadata(name, self.revision, {ROLE: CHECK} | self._access), spec=spec)

    def _pod(self) -> Document:
        disk = {"name": "disk", "persistentVolumeClaim": {"claimName": self.names.claim(self.role)}}
        logins = login_folders(self.revision, self.launch) if self.role == "agent" else {}
        prepare = self._container(PREPARE, "state.mjs", self.role, *logins.values()) | {
            "workingDir": DISK,
            "volumeMounts": [*self._common_mounts, mount("disk", DISK)],
        }
        main = self._gateway() if self.role == "gateway" else self._harness()
        main |= {"env": self._variables()} | _probes()
        extras = self._model_volumes() if self._calls_model else {}
        main["volumeMounts"] += [mount(volume["name"], path, read_only=True) for path, volume in extras.items()]
        main["volumeMounts"] += [mount("disk", path, sub_path=folder) for path, folder in logins.items()]
        home = [scratch(name, sizeLimit="1Gi") for name in ("home", "codex")] if self.role == "agent" else []
        return self._hardened() | {
            # OpenClaw's leases name their host, and one left by another name would block the next start.
            "hostname": self.names.of(self.role),
            "terminationGracePeriodSeconds": DRAIN_SECONDS,
            "initContainers": [prepare],
            "containers": [main],
            "volumes": [*self._common_volumes, disk, *home, *extras.values()],
        }

    def _gateway(self) -> Document:
        # When a pod is evicted, its successor starts while it drains, and OpenClaw's own lock cannot see across pods.
        return self._container("gateway", "gateway.mjs", behind=("flock", "--no-fork", HOME)) | {
            "ports": [port("http", self.options.network.gateway_port), port("health", HEALTH_PORT)],
            "volumeMounts": [
                *self._common_mounts,
                mount("disk", HOME, sub_path="home"),
                mount("disk", "/var/lib/clawplane/served", sub_path="served"),
            ],
        }

    def _harness(self) -> Document:
        container: Document = self._container("agent", "harness.mjs") | {
            "ports": [port("websocket", HARNESS_PORT), port("workspace", WORKSPACE_PORT), port("health", HEALTH_PORT)],
            "volumeMounts": [
                *self._common_mounts,
                mount("home", HOME),
                mount("disk", codex.WORKSPACE, sub_path="workspace"),
                mount("codex", codex.CODEX_HOME),  # the credential is kept here, and so off the disk
                mount("disk", f"{codex.CODEX_HOME}/sessions", sub_path="codex-sessions"),
                mount("disk", f"{codex.CODEX_HOME}/generated_images", sub_path="generated-images"),
            ],
        }
        if profile := self.options.runtime and self.options.runtime.codex_seccomp_profile:
            container["securityContext"]["seccompProfile"] = {"type": "Localhost", "localhostProfile": profile}
        return container

    def _container(self, name: str, script: str, *arguments: str, behind: Sequence[str] = ()) -> Document:
        return {
            "name": name,
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            # SIGUSR1 would open Node's debugger to the agent's shell.
            "command": ["tini", "-s", "--", *behind, "node", "--disable-sigusr1", f"{_BUNDLE}/{script}", *arguments],
            "resources": self._bounds.model_dump(),
            "securityContext": restricted(),
        }

    def _hardened(self) -> Document:
        runtime, trusted = self.options.runtime, not self._calls_model
        user = {"runAsUser": _USER, "runAsGroup": _USER, "runAsNonRoot": True, "fsGroup": _USER}
        return present(
            serviceAccountName=self.names.account(self.role, self.revision),
            automountServiceAccountToken=False,
            enableServiceLinks=False,
            nodeSelector=runtime and ((trusted and runtime.gateway_node_selector) or runtime.node_selector),
            # A recursive change of group would open up the files that OpenClaw needs at 0600.
            securityContext=user
            | {"fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": {"type": "RuntimeDefault"}},
        )

    def _variables(self) -> list[Document]:
        own = GATEWAY_ENVIRONMENT | {"HOME": HOME}
        own |= self._gateway_variables() if self.role == "gateway" else codex.variables(self.revision)
        own |= login_variables(self.revision, self.launch) if self.role == "agent" else {}
        relay = repositories.variables(self.launch) if self._calls_model else {}
        secret = secret_variables(self.role, self.names, self.revision, self.launch, self.options)
        secret = [each for each in secret if each["name"] not in relay]  # the relay empties what its variables name
        own = {**(self.hook_variables if self._calls_model else {}), **own, **relay}
        taken = {each["name"] for each in secret}
        return variables(**{name: value for name, value in own.items() if name not in taken}) + secret

    def _gateway_variables(self) -> dict[str, str]:
        own = {
            "OPENCLAW_STATE_DIR": f"{HOME}/{STATE_FOLDER}",
            "OPENCLAW_CONFIG_PATH": f"{_BUNDLE}/openclaw.json",
            "OPENCLAW_GATEWAY_PORT": str(self.options.network.gateway_port),
        }
        if is_dedicated(self.revision):
            own["APP_SERVER_URL"] = f"ws://{self.names.of('agent')}.{self.names.namespace}.svc:{HARNESS_PORT}"
            channels = self.options.runtime and self.options.runtime.channels
            if channels and section(self.revision.configuration, "channels"):
                own["HTTPS_PROXY"] = channels.proxy_url
        return own

    def _model_volumes(self) -> dict[str, Document]:
        """By where each is mounted."""
        setup = {"name": "setup", "secret": {"secretName": self.names.setup, "optional": True}}
        volumes: dict[str, Document] = {"/etc/openclaw-setup": setup}
        if isinstance(token := self.options.service_principal_credentials, ProjectedToken):
            source = {"audience": token.audience, "expirationSeconds": token.expiration_seconds, "path": "token"}
            volumes[_TOKEN_FOLDER] = {"name": "identity", "projected": {"sources": [{"serviceAccountToken": source}]}}
        return volumes | repositories.volumes(self.names, self.revision, self.launch)

    @property
    def _common_volumes(self) -> list[Document]:
        bundle: Document = {"name": self.names.bundle(self.revision)}
        if self.role == "agent":  # the gateway's config is not for the Harness to read
            files = [*_HARNESS_FILES, *(["apps.mjs"] if self.revision.plugins else [])]
            bundle["items"] = [{"key": name, "path": name} for name in files]
        return [{"name": "bundle", "configMap": bundle}, scratch("tmp", sizeLimit="1Gi")]

    @property
    def _common_mounts(self) -> list[Document]:
        return [mount("bundle", _BUNDLE, read_only=True), mount("tmp", "/tmp")]

    @property
    def _access(self) -> dict[str, str]:
        return PROFILE | (CALLS_MODEL if self._calls_model else {})

    @property
    def _calls_model(self) -> bool:
        return self.role == model_role(self.revision)

    @property
    def _bounds(self) -> Bounds:
        return self.options.resources.gateway if self.role == "gateway" else self.options.resources.agent


def modest(bounds: Document) -> Document:
    """The same limits, for a short-lived pod that must find room beside the workload."""
    requests = {
        name: min(amount, _MODEST_REQUESTS[name], key=lambda each: quantity(each) or 0)
        for name, amount in bounds["requests"].items()
    }
    return bounds | {"requests": requests}


def _probes() -> Document:
    def probe(path: str, period: int, failures: int) -> Document:
        timing = {"periodSeconds": period, "timeoutSeconds": 10, "failureThreshold": failures}
        return {"httpGet": {"path": path, "port": "health"}, **timing}

    return {
        "startupProbe": probe("/started", 1, START_SECONDS) | {"terminationGracePeriodSeconds": 5},
        "readinessProbe": probe("/ready", 2, 2),
        "livenessProbe": probe("/alive", 20, 6) | {"terminationGracePeriodSeconds": 30},
    }
