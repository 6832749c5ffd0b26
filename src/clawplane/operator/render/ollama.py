"""Local models."""

from clawplane.kube.pods import literal, mount, port, restricted, variables
from clawplane.operator.render.containers import after_the_gateway, amount, container, resources, script
from clawplane.operator.render.feature import GATEWAY_PORT, NOTHING, SCRIPTS, Feature
from clawplane.operator.render.inputs import Instance
from clawplane.operator.render.storage import volume

_PORT = 11434


def ollama(instance: Instance) -> Feature:
    settings = instance.spec.ollama
    if not settings.enabled:
        return NOTHING
    gpus = {"nvidia.com/gpu": str(settings.gpu)} if settings.gpu else {}
    amounts = resources(settings.resources, cpu=("500m", "2000m"), memory=("1Gi", "4Gi"))
    models = mount("ollama-models", "/root/.ollama")
    shared = {
        "resources": {bound: chosen | gpus for bound, chosen in amounts.items()},
        "securityContext": restricted(writable_root=True, non_root=False, user=0),
    }
    puller = container(
        instance,
        "init-ollama",
        settings.image,
        command=["sh", f"{SCRIPTS}/ollama-pull.sh", *map(literal, settings.models)],
        volumeMounts=[models, script("ollama-pull.sh")],
        **shared,
    )
    server = container(
        instance,
        "ollama",
        settings.image,
        ports=[port("ollama", _PORT)],
        volumeMounts=[models],
        lifecycle=after_the_gateway("bash", f"(: </dev/tcp/127.0.0.1/{GATEWAY_PORT})"),
        **shared,
    )
    room = amount(settings.storage.size_limit, "20Gi")
    return Feature(
        init_containers=[puller] if settings.models else [],
        containers=[server],
        volumes=[volume("ollama-models", settings.storage.existing_claim, sizeLimit=room)],
        environment=variables(OLLAMA_HOST=f"http://localhost:{_PORT}"),
    )
