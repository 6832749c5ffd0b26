"""Images and compute resources, of the agent and of each helper beside it."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.operator.crd.base import Section
from clawplane.operator.crd.kubernetes import ObjectReference

Repository = Annotated[str, Field(description="Where the image is kept.")]
Tag = Annotated[str, Field(description="The release to run, unless there is a digest.")]


class Image(Section):
    repository: Repository
    tag: Tag = "latest"
    digest: str = ""
    """Pins the image, as `sha256:...`. It beats the tag."""


class AgentImage(Image):
    repository: Repository = "ghcr.io/openclaw/openclaw"
    pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    """When nodes fetch the image."""
    pull_secrets: list[ObjectReference] = []
    """Secrets that open private registries, for every image of the pod."""


class ChromiumImage(Image):
    repository: Repository = "docker.io/chromedp/headless-shell"
    tag: Tag = "stable"


class CollectorImage(Image):
    repository: Repository = "otel/opentelemetry-collector"
    tag: Tag = "0.120.0"


class NetBirdImage(Image):
    repository: Repository = "docker.io/netbirdio/netbird"


class OllamaImage(Image):
    repository: Repository = "docker.io/ollama/ollama"


class ProxyImage(Image):
    repository: Repository = "docker.io/library/nginx"
    tag: Tag = "1.27-alpine"


class TailscaleImage(Image):
    repository: Repository = "ghcr.io/tailscale/tailscale"


class TerminalImage(Image):
    repository: Repository = "docker.io/tsl0922/ttyd"


class UvImage(Image):
    repository: Repository = "ghcr.io/astral-sh/uv"
    tag: Tag = "0.6-bookworm-slim"


class Amounts(Section):
    cpu: str = ""
    """Cores, such as `500m`."""
    memory: str = ""
    """Bytes, such as `1Gi`."""


class Resources(Section):
    requests: Amounts = Amounts()
    """What the scheduler sets aside."""
    limits: Amounts = Amounts()
    """What the container cannot exceed."""
