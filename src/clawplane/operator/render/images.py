"""Image references, with the registry override."""

import re

from clawplane.operator.crd.images import ChromiumImage, Image
from clawplane.operator.render.inputs import Instance

DEFAULT_CHROMIUM = ChromiumImage().repository

_RETIRED_CHROMIUM = "ghcr.io/browserless/chromium"
_ON_DOCKER_HUB = {"ollama/ollama", "tsl0922/ttyd", "chromedp/headless-shell", "otel/opentelemetry-collector"}
_HOST = re.compile(r".*:[0-9]+|\[.*\]")


def image_of(instance: Instance, image: Image) -> str:
    tag = image.tag or type(image).model_fields["tag"].default
    if repository_of(image) == DEFAULT_CHROMIUM and tag == "latest":
        tag = "stable"
    return pulled_from(instance, image) + (f"@{image.digest}" if image.digest else f":{tag}")


def pulled_from(instance: Instance, image: Image) -> str:
    repository, registry = repository_of(image), instance.spec.registry.rstrip("/")
    if not registry:
        return repository
    path = repository.removeprefix("docker.io/library/").removeprefix("docker.io/")
    first, slash, rest = path.partition("/")
    return f"{registry}/{rest if slash and ('.' in first or _HOST.fullmatch(first)) else path}"


def repository_of(image: Image) -> str:
    """Stored specs hold the defaults of earlier releases, which not every runtime can pull."""
    repository = image.repository or type(image).model_fields["repository"].default
    if repository == _RETIRED_CHROMIUM:
        return DEFAULT_CHROMIUM
    return f"docker.io/{repository}" if repository in _ON_DOCKER_HUB else repository


def has_tag(reference: str, tag: str) -> bool:
    """An admission webhook may have added a digest."""
    return reference.partition("@")[0].endswith(f":{tag}")
