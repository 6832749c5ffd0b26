"""A shell in the browser."""

from clawplane.kube.pods import from_secret, mount, port, scratch
from clawplane.operator.render.containers import SCRATCH_HOME, as_agent, container, resources
from clawplane.operator.render.feature import NOTHING, STATE, Feature
from clawplane.operator.render.inputs import Instance

_PORT = 7681


def terminal(instance: Instance) -> Feature:
    settings = instance.spec.web_terminal
    secret = settings.credential and settings.credential.secret_ref.get("name")
    if not settings.enabled or (settings.credential and not secret):  # never without the login that was asked for
        return NOTHING
    login = [from_secret(f"TTYD_{key.upper()}", secret, key) for key in ("username", "password")] if secret else []
    # ttyd takes a login only as an argument. The kubelet fills it in, so no object holds it.
    options = ["-R" if settings.read_only else "-W", *(["-c", "$(TTYD_USERNAME):$(TTYD_PASSWORD)"] if login else [])]
    shell = container(
        instance,
        "web-terminal",
        settings.image,
        command=["ttyd", *options, "sh"],
        workingDir=STATE,
        env=SCRATCH_HOME + login,
        ports=[port("web-terminal", _PORT)],
        volumeMounts=[mount("data", STATE, read_only=settings.read_only), mount("web-terminal-tmp", "/tmp")],
        resources=resources(settings.resources, cpu=("50m", "200m"), memory=("64Mi", "128Mi")),
        securityContext=as_agent(instance, writable_root=True),
    )
    return Feature(containers=[shell], volumes=[scratch("web-terminal-tmp")], ports={"web-terminal": (_PORT, _PORT)})
