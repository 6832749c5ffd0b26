"""The helpers that can run beside an agent."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.operator.crd.base import Int32, OpenSection, Section
from clawplane.operator.crd.images import (
    ChromiumImage,
    NetBirdImage,
    OllamaImage,
    ProxyImage,
    Resources,
    TailscaleImage,
    TerminalImage,
)
from clawplane.operator.crd.kubernetes import EnvVar, ObjectReference
from clawplane.operator.crd.storage import ExistingClaim, Size, StorageClass


class Gateway(Section):
    enabled: bool = True
    """Keeps the gateway on loopback, behind a relay. Without one, the gateway listens on the pod's address."""
    existing_secret: str = ""
    """A Secret of your own whose key `token` is the gateway token, in place of a generated one."""
    control_ui_origins: Annotated[list[str], Field(max_length=20)] = []
    """Origins that may open the Control UI, besides localhost and the hosts of the Ingress and HTTPRoute."""
    image: ProxyImage = ProxyImage()
    """The relay's image: nginx with its stream module."""
    resources: Resources = Resources()
    """The relay's resources; 10m and 16Mi, up to 100m and 64Mi, if unset."""


class ChromiumPersistence(Section):
    enabled: bool = False
    """Keeps the browser's profile, with its cookies, on a claim."""
    storage_class: StorageClass = ""
    size: Size = "1Gi"
    existing_claim: ExistingClaim = ""


class Chromium(Section):
    enabled: bool = False
    """Runs a headless browser, and points OpenClaw's browser tool at it."""
    image: ChromiumImage = ChromiumImage()
    """The browser's image. Any other than the default keeps its entrypoint, and must serve port 9222."""
    resources: Resources = Resources()
    """250m and 512Mi, up to 1000m and 2Gi, if unset."""
    persistence: ChromiumPersistence = ChromiumPersistence()
    """The browser's profile."""
    extra_args: list[str] = []
    """Further flags. One replaces the default flag of the same name."""
    extra_env: list[EnvVar] = []
    """Variables for the browser."""


class Tailscale(Section):
    enabled: bool = False
    """Puts the gateway on a tailnet, over HTTPS."""
    mode: Literal["serve", "funnel"] = "serve"
    """`serve` admits the tailnet, and `funnel` the whole internet."""
    image: TailscaleImage = TailscaleImage()
    """Supplies the daemon, and the `tailscale` command for the agent."""
    auth_key_secret_ref: ObjectReference | None = None
    """The Secret that holds the auth key."""
    auth_key_secret_key: str = "authkey"
    """Its key."""
    hostname: str = ""
    """The device's name; the instance's if unset."""
    auth_sso: bool = Field(default=False, alias="authSSO")
    """Lets members of the tailnet in with no gateway token."""
    resources: Resources = Resources()
    """50m and 64Mi, up to 200m and 256Mi, if unset."""


class NetBird(OpenSection):
    enabled: bool = False
    """Joins a NetBird network, in user space."""
    image: NetBirdImage = NetBirdImage()
    """The client's image."""
    setup_key_secret_ref: ObjectReference | None = None
    """The Secret that holds the setup key. Each new pod enrols again, so make the key reusable."""
    setup_key_secret_key: str = "setupkey"
    """Its key."""
    management_url: str = Field(default="", alias="managementURL")
    """A management server of your own."""
    hostname: str = ""
    """The peer's name; the instance's if unset."""
    resources: Resources = Resources()
    """50m and 64Mi, up to 200m and 256Mi, if unset."""


class OllamaStorage(Section):
    size_limit: str = "20Gi"
    """The room for models, which last as long as the pod."""
    existing_claim: str = ""
    """A claim of your own that keeps the models."""


class Ollama(Section):
    enabled: bool = False
    """Serves local models to the agent. It runs as root."""
    image: OllamaImage = OllamaImage()
    """Ollama's image."""
    models: Annotated[list[str], Field(max_length=10)] = []
    """Models to pull before the agent starts."""
    resources: Resources = Resources()
    """500m and 1Gi, up to 2000m and 4Gi, if unset."""
    storage: OllamaStorage = OllamaStorage()
    """Where models are kept."""
    gpu: Annotated[Int32, Field(ge=0)] | None = None
    """How many NVIDIA GPUs it gets."""


class TerminalCredential(Section):
    secret_ref: ObjectReference
    """A Secret with the keys `username` and `password`."""


class WebTerminal(Section):
    enabled: bool = False
    """Serves a shell on the agent's volume, on port 7681."""
    image: TerminalImage = TerminalImage()
    """ttyd's image."""
    resources: Resources = Resources()
    """50m and 64Mi, up to 200m and 128Mi, if unset."""
    read_only: bool = False
    """Takes no input, and mounts the volume read-only."""
    credential: TerminalCredential | None = None
    """The login. Without one, whoever reaches the port has the shell."""
