"""A browser for the agent."""

from clawplane.kube.kinds import CLAIM, SERVICE
from clawplane.kube.network import pods_with, ports
from clawplane.kube.pods import mount, port, restricted, scratch, variables
from clawplane.operator.render.ca_bundle import ca_bundle
from clawplane.operator.render.containers import SCRATCH_HOME, container, environment, resources, script
from clawplane.operator.render.feature import NOTHING, SCRIPTS, Feature
from clawplane.operator.render.images import DEFAULT_CHROMIUM, repository_of
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.storage import claim_spec, volume
from clawplane.schemas.base import Document

_CDP_PORT = 9222
_FLAGS = (
    "--no-sandbox",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-blink-features=AutomationControlled",
    "--disable-features=AutomationControlled",
    "--no-first-run",
    "--disable-oom-score-adj",
)


def chromium(instance: Instance) -> Feature:
    if not instance.spec.chromium.enabled:
        return NOTHING
    return Feature(
        init_containers=[_browser(instance)],
        volumes=[
            scratch("chromium-tmp"),
            scratch("chromium-shm", medium="Memory", sizeLimit="1Gi"),
            volume("chromium-data", profile_claim_name(instance)),
        ],
        environment=variables(OPENCLAW_CHROMIUM_CDP=f"http://127.0.0.1:{_CDP_PORT}"),
        config={
            "browser": {"defaultProfile": "default", "attachOnly": True} | _profiles(cdpUrl="${OPENCLAW_CHROMIUM_CDP}")
        },
        retired_config={"browser": {"remoteCdpTimeoutMs": 30000} | _profiles(color="#4285F4")},
        ports={"chromium": (_CDP_PORT, _CDP_PORT)},
        egress=[{"to": [pods_with(instance.selector)], "ports": ports(_CDP_PORT)}],
    )


def profile_claim_name(instance: Instance) -> str:
    browser = instance.spec.chromium
    if not (browser.enabled and browser.persistence.enabled):
        return ""
    return browser.persistence.existing_claim or f"{instance.name}-chromium-data"


def profile_claims(instance: Instance) -> list[Document]:
    persistence, name = instance.spec.chromium.persistence, profile_claim_name(instance)
    if not name or persistence.existing_claim:
        return []
    return [instance.child(CLAIM, name, spec=claim_spec(persistence.size, "1Gi", persistence.storage_class, []))]


def cdp_services(instance: Instance) -> list[Document]:
    """Reaches the browser before the gateway is ready."""
    spec = {
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": instance.selector,
        "ports": [{"name": "cdp", "port": _CDP_PORT, "targetPort": _CDP_PORT, "protocol": "TCP"}],
    }
    return [instance.child(SERVICE, f"{instance.name}-cdp", spec=spec)] if instance.spec.chromium.enabled else []


def _browser(instance: Instance) -> Document:
    """A native sidecar: it answers before the gateway starts, and stops after it."""
    browser = instance.spec.chromium
    ours = repository_of(browser.image) == DEFAULT_CHROMIUM
    profile = ["--user-data-dir=/chromium-data"] if browser.persistence.enabled else []
    flags = {flag.partition("=")[0]: flag for flag in (*_FLAGS, *profile, *browser.extra_args)}
    return container(
        instance,
        "chromium",
        browser.image,
        restartPolicy="Always",
        command=["bash", f"{SCRIPTS}/chromium.sh"] if ours else None,
        args=list(flags.values()),
        env=environment(SCRATCH_HOME, browser.extra_env),
        ports=[port("cdp", _CDP_PORT)],
        volumeMounts=[
            mount("chromium-tmp", "/tmp"),
            mount("chromium-shm", "/dev/shm"),
            mount("chromium-data", "/chromium-data"),
            *([script("chromium.sh")] if ours else []),
            *ca_bundle(instance).mounts,
        ],
        startupProbe={
            "httpGet": {"path": "/json/version", "port": _CDP_PORT},
            "initialDelaySeconds": 1,
            "periodSeconds": 2,
            "timeoutSeconds": 5,
            "failureThreshold": 15,
        },
        resources=resources(browser.resources, cpu=("250m", "1000m"), memory=("512Mi", "2Gi")),
        securityContext=restricted(writable_root=True, user=65534),
    )


def _profiles(**settings: str) -> Document:
    return {"profiles": {"default": settings, "chrome": settings}}
