"""Skills, plugins and the tools that they need. What cannot be installed is reported, and the agent starts without."""

from collections.abc import Sequence

from clawplane.kube.pods import mount, scratch, variables
from clawplane.operator.crd.images import Image, UvImage
from clawplane.operator.render.ca_bundle import ca_bundle
from clawplane.operator.render.containers import SCRATCH_HOME, environment, script, setup_step
from clawplane.operator.render.entries import is_safe_entry
from clawplane.operator.render.feature import HOME, NOTHING, SCRIPTS, STATE, Feature, combined
from clawplane.operator.render.inputs import Instance
from clawplane.schemas.base import Document

INSTALLERS = ("init-pnpm", "init-python", "init-skills", "init-plugins")
NPM_HOME = variables(HOME=HOME, NPM_CONFIG_PREFIX=f"{HOME}/.local", NPM_CONFIG_CACHE=f"{HOME}/.cache/npm")

_REPORT = "/dev/termination-log"
_ON_PATH = Feature(path=[f"{STATE}/.local/bin"])
_NO_SCRIPTS = variables(NPM_CONFIG_IGNORE_SCRIPTS="true")
_SCRATCH_NPM = SCRATCH_HOME + variables(NPM_CONFIG_CACHE="/tmp/.npm")


def skills_by_workspace(instance: Instance, source: str) -> dict[str, list[str]]:
    """The entries from one source: `npm`, `pack`, or the empty name for ClawHub."""
    spec = instance.spec
    listed = {"": spec.skills} | {each.name: each.skills for each in spec.workspace.additional_workspaces}
    return {
        name: sorted({entry for entry in entries if entry.rpartition(":")[0] == source and is_safe_entry(entry)})
        for name, entries in listed.items()
    }


def npm_skills(instance: Instance) -> list[str]:
    return sorted(
        {entry.removeprefix("npm:") for each in skills_by_workspace(instance, "npm").values() for entry in each}
    )


def plugin_entries(instance: Instance) -> list[str]:
    return sorted({entry for entry in instance.spec.plugins if is_safe_entry(entry) and not entry.startswith("pack:")})


def runtime_dependencies(instance: Instance) -> Feature:
    wanted = instance.spec.runtime_deps
    image = wanted.uv_image or UvImage()
    mounts = [mount("data", "/data"), script("uv.sh")]
    copy_uv = setup_step(instance, "init-uv", image, ["sh", f"{SCRIPTS}/uv.sh", "/data"], volumeMounts=mounts)
    steps = [Feature(init_containers=[copy_uv])]
    if wanted.pnpm:
        steps += [_node_installer(instance, "pnpm", _SCRATCH_NPM), _ON_PATH]
    if wanted.python:
        command = ["sh", f"{SCRIPTS}/python.sh", STATE, _REPORT]
        own = SCRATCH_HOME + variables(XDG_CACHE_HOME="/tmp/.cache")
        steps += [_installer(instance, "python", image, command, own, trust="SSL_CERT_FILE"), _ON_PATH]
    return combined(steps)


def skills(instance: Instance) -> Feature:
    from_clawhub, from_npm = skills_by_workspace(instance, ""), npm_skills(instance)
    if not (from_npm or any(from_clawhub.values())):
        return NOTHING
    own = _SCRATCH_NPM + variables(NPM_CONFIG_PREFIX=f"{STATE}/.local") + _NO_SCRIPTS
    beside_bundled = Feature(mounts=[mount("data", "/app/skills", sub_path="skills")])
    return combined(
        [
            _node_installer(instance, "skills", own),
            _ON_PATH if from_npm else NOTHING,
            beside_bundled if from_clawhub[""] else NOTHING,
        ]
    )


def plugins(instance: Instance) -> Feature:
    if not plugin_entries(instance):
        return NOTHING
    folders = [mount("data", f"{HOME}/{name}", sub_path=name) for name in (".local", ".cache")]
    installer = _node_installer(instance, "plugins", NPM_HOME + _NO_SCRIPTS, folders)
    return combined([installer, Feature(environment=variables(NODE_PATH=f"{STATE}/node_modules"))])


def _node_installer(instance: Instance, name: str, own: list[Document], mounts: Sequence[Document] = ()) -> Feature:
    command = ["node", f"{SCRIPTS}/install.mjs", name, STATE, _REPORT]
    return _installer(instance, name, instance.spec.image, command, own, mounts)


def _installer(
    instance: Instance,
    name: str,
    image: Image,
    command: list[str],
    own: list[Document],
    mounts: Sequence[Document] = (),
    trust: str = "NODE_EXTRA_CA_CERTS",
) -> Feature:
    """It gets the agent's variables, which is how a mirror or a registry's token reaches it."""
    authorities = ca_bundle(instance, trust)
    chosen = [each for each in instance.spec.env if each["name"] != "PATH" or image is instance.spec.image]
    step = setup_step(
        instance,
        f"init-{name}",
        image,
        command,
        writable_root=True,
        env=environment(own + authorities.environment, chosen),
        envFrom=instance.spec.env_from,
        volumeMounts=[
            mount("data", STATE),
            *mounts,
            mount(f"{name}-tmp", "/tmp"),
            mount("config", SCRIPTS, read_only=True),
            *authorities.mounts,
        ],
    )
    return Feature(init_containers=[step], volumes=[scratch(f"{name}-tmp")])
