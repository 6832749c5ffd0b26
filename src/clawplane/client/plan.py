"""What it would take for an Agent to match its spec. Planning only reads."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from clawplane.client import plugins, repositories
from clawplane.client.agent import AgentClient
from clawplane.client.agent_file import MODEL_KEY, AgentSpec, Key, KeyInSecret
from clawplane.client.collection import Versioned
from clawplane.client.errors import ClientError, InputError, UnknownNameError, tolerate
from clawplane.client.root import Client, NamespaceClient
from clawplane.prose import some_of
from clawplane.schemas.agents import Agent, HarnessAuth, RuntimeAuth, SecretAuth, service_account_id
from clawplane.schemas.base import Document
from clawplane.schemas.configurations import Configuration, SecretBinding
from clawplane.schemas.deployments import AgentRevision
from clawplane.schemas.model_proxy import ProxyMode
from clawplane.schemas.plugins import Plugins
from clawplane.schemas.secrets import Secret, SecretCreate
from clawplane.schemas.workspace import WorkspaceFileName

# What admission adds to a revision's configuration.
PLATFORM_KEYS: Document = {
    "logging": {"level": None, "consoleLevel": None, "consoleStyle": None},
    "diagnostics": {"otel": {"logs": None}},
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    spec: AgentSpec
    namespace: NamespaceClient
    secrets: Mapping[str, Secret | SecretCreate]
    """For each of the spec's keys, the Secret that holds it or the one to create."""
    service_account_id: str | None = None
    model_proxy: ProxyMode | None = "auto"
    """None for an Agent from before the model proxy, until it has another reason to deploy."""
    agent: Versioned[Agent] | None
    configuration: Versioned[Configuration] | None
    """None if one must be created."""
    updates_configuration: bool = False
    updates_agent: bool = False
    sets_budget: bool = False
    revision: AgentRevision | None = None
    """The revision that already matches the spec, and serves or is on its way. None if one must be deployed."""
    files: Sequence[WorkspaceFileName] = ()
    """Those that differ, or cannot be read now."""

    @property
    def deploying(self) -> bool:
        return not (self.agent and self.revision and self.agent.value.active_revision_id == self.revision.id)

    @property
    def changes(self) -> list[str]:
        changes = [f"create Secret {new.name}" for new in self.secrets.values() if isinstance(new, SecretCreate)]
        if not self.configuration:
            changes.append("create Configuration")
        elif self.updates_configuration:
            differences = _differences(self.configuration.value.values, self.spec.values) or ["variables"]
            changes.append(f"update Configuration: {some_of(differences, 3)}")
        if not self.agent or self.updates_agent:
            changes.append("update Agent" if self.agent else "create Agent")
        if self.sets_budget:
            changes.append("set budget")
        if not self.revision:
            changes.append("deploy")
        return changes + [f"write {name}" for name in self.files]


async def make_plans(client: Client, specs: Sequence[AgentSpec], namespace: str | None = None) -> list[Plan]:
    """`namespace` is for the specs that name none."""
    namespaces: dict[str | None, NamespaceClient] = {}
    plans: dict[tuple[str, str], Plan] = {}
    for spec in specs:
        if (reference := spec.namespace or namespace) not in namespaces:
            namespaces[reference] = await client.namespace(reference)
        home = namespaces[reference]
        if (home.id, spec.name) in plans:
            raise InputError(f"Agent {spec.name!r} is described twice. Keep one of the two documents.")
        plans[home.id, spec.name] = await _plan(home, spec)
    return list(plans.values())


async def _plan(namespace: NamespaceClient, spec: AgentSpec) -> Plan:
    secrets = {slot: await secret_for(namespace, spec.name, slot, key) for slot, key in spec.keys.items()}
    account_id = await namespace.service_accounts.id_of(spec.service_account) if spec.service_account else None
    secret_ids = {slot: secret.id if isinstance(secret, Secret) else "" for slot, secret in secrets.items()}
    wanted = _Wanted(spec, secret_ids, account_id, spec.model_proxy or "auto")
    plan = partial(Plan, spec=spec, namespace=namespace, secrets=secrets, service_account_id=account_id)
    found = await namespace.agents.find(spec.name)
    if not found:
        return plan(model_proxy=wanted.model_proxy, agent=None, configuration=None, sets_budget=spec.budget is not None)

    agent, handle = await namespace.agents.get_versioned(found.id), await namespace.agent(found.id)
    if agent.value.status == "deleting":
        raise ClientError(f"Agent {spec.name!r} is being deleted. Apply again once it is gone.")
    if spec.execution_mode not in (None, mode := agent.value.execution_mode):
        raise InputError(
            f"Agent {spec.name!r} is {mode}, and this model would make it {spec.execution_mode}, which leaves its "
            "workspace behind. Choose another name, or change executionMode first with `clawplane agent update`."
        )
    current = await namespace.configurations.get_versioned(agent.value.configuration_id)
    outdated = not wanted.is_held_by(current.value)
    shared = outdated and await is_shared(namespace, agent.value)
    as_it_is = wanted if spec.model_proxy or agent.value.model_proxy else replace(wanted, model_proxy=None)
    revision = await _matching_revision(handle, agent.value, as_it_is, None if outdated else current.value)
    wanted = as_it_is if revision else wanted
    budget = await handle.spending.budget() if spec.budget else None
    return plan(
        model_proxy=wanted.model_proxy,
        agent=agent,
        configuration=None if shared else current,
        updates_configuration=outdated and not shared,
        updates_agent=shared or not wanted.is_drafted_in(agent.value),
        sets_budget=spec.budget != (budget and budget.budget),
        revision=revision,
        files=[name for name, text in spec.files.items() if not await _holds(handle, agent.value, name, text)],
    )


@dataclass(frozen=True)
class _Wanted:
    """Compares what the server holds with a spec."""

    spec: AgentSpec
    secret_ids: Mapping[str, str]
    """Empty for a Secret that does not exist yet, so that nothing matches it."""
    service_account_id: str | None
    model_proxy: ProxyMode | None

    def is_held_by(self, configuration: Configuration) -> bool:
        return self._binds(configuration.secret_bindings) and not _differences(configuration.values, self.spec.values)

    def is_drafted_in(self, agent: Agent) -> bool:
        return (
            self._authenticates(agent.harness_auth)
            and agent.openclaw_version == self.spec.openclaw_version
            and agent.model_proxy == self.model_proxy
            and self.spec.labels in (None, agent.labels or {})
            and self.spec.plugins in (None, agent.plugins or {})
            and self.spec.repositories in (None, repositories.drafted_in(agent))
        )

    def is_frozen_in(self, revision: AgentRevision, holder: Configuration | None) -> bool:
        """`holder` is known to hold the wanted values, which settles it whatever keys a later server adds."""
        origin = revision.configuration_id, revision.configuration_generation
        same_values = (holder and origin == (holder.id, holder.generation)) or not _differences(
            revision.configuration, _stamped(self.spec.values, revision.configuration, PLATFORM_KEYS)
        )
        return (
            same_values
            and self._binds(revision.secret_bindings)
            and self._authenticates(revision.harness_auth)
            and self._routes(revision)
            and (self.spec.plugins is None or _enabled(self.spec.plugins) == _enabled(plugins.frozen_in(revision)))
            and self.spec.repositories in (None, repositories.frozen_in(revision))
            and self.spec.openclaw_version in (None, revision.harness.version)
        )

    def _routes(self, revision: AgentRevision) -> bool:
        if revision.model_route:
            return self.model_proxy != "off"
        return self.model_proxy in ((None, "off", "auto") if revision.model_proxy_obstacle else (None, "off"))

    def _binds(self, bindings: Mapping[str, SecretBinding] | None) -> bool:
        variables = {slot: secret_id for slot, secret_id in self.secret_ids.items() if slot != MODEL_KEY}
        return variables == {name: binding.source.id for name, binding in (bindings or {}).items()}

    def _authenticates(self, auth: HarnessAuth | None) -> bool:
        if self.service_account_id:
            return service_account_id(auth) == self.service_account_id
        if MODEL_KEY not in self.secret_ids:
            return isinstance(auth, RuntimeAuth)
        wanted = self.spec.key_method, self.secret_ids[MODEL_KEY]
        return isinstance(auth, SecretAuth) and (auth.method, auth.source.id) == wanted


async def secret_for(namespace: NamespaceClient, agent_name: str, slot: str, key: Key) -> Secret | SecretCreate:
    if isinstance(key, KeyInSecret):
        with tolerate(404), suppress(UnknownNameError):
            return await namespace.secrets.get(key.reference)
        place = key.place or ("model.key" if slot == MODEL_KEY else f"env.{slot}")
        raise UnknownNameError(f"{place} of {agent_name} names no Secret. `clawplane secret list` shows their names.")
    # A value cannot be read back, so its Secret is known by a fingerprint: slow and salted, since names are not secret.
    salt = "\n".join((namespace.id, agent_name, slot, *key.hosts)).encode()
    digest = await asyncio.to_thread(hashlib.scrypt, key.value.encode(), salt=salt, n=2**14, r=8, p=1, dklen=8)
    name = f"{agent_name[:100]}-{slot[:80]}-{digest.hex()}"
    return await namespace.secrets.find(name) or SecretCreate(
        name=name, value=key.value, allowed_hosts=list(key.hosts) or None
    )


async def is_shared(namespace: NamespaceClient, agent: Agent) -> bool:
    return any(other.id != agent.id for other in await namespace.agents.list(configuration_id=agent.configuration_id))


async def _matching_revision(
    handle: AgentClient, agent: Agent, wanted: _Wanted, holder: Configuration | None
) -> AgentRevision | None:
    """The revision that the Agent is headed for, if it is the wanted one."""
    if agent.desired_runtime_state != "running":
        return None
    revision = await handle.latest_revision()
    if revision and revision.id != agent.active_revision_id:
        deployment = await handle.deployment(revision.id)
        if deployment.status == "failed":
            active_id = (await handle.get()).active_revision_id
            revision = await handle.revision(active_id) if active_id else None
    return revision if isinstance(revision, AgentRevision) and wanted.is_frozen_in(revision, holder) else None


async def _holds(handle: AgentClient, agent: Agent, name: WorkspaceFileName, text: str) -> bool:
    if agent.active_revision_id:
        with tolerate(404, 409, 503):  # a gateway that is down must not stop the deploy that would mend it
            return (await handle.read_file(name)).value.content == text
    return False


def _stamped(values: Any, source: Any, keys: Document) -> Any:
    """`values`, with whatever `source` has at `keys`."""
    if not (isinstance(values, dict) and isinstance(source, dict)):
        return values
    return values | {
        key: _stamped(values.get(key, {}), source[key], inner) if inner else values.get(key, source[key])
        for key, inner in keys.items()
        if key in source
    }


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    """The paths at which two JSON values differ."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            difference
            for key in new | old
            for difference in _differences(old.get(key, ...), new.get(key, ...), f"{path}.{key}" if path else key)
        ]
    return [] if old == new and isinstance(old, bool) == isinstance(new, bool) else [path]  # to Python, True is 1


def _enabled(selections: Plugins) -> Plugins:
    """With no Plugin Driver, a revision keeps none of the others."""
    return {plugin_id: each for plugin_id, each in selections.items() if each.enabled}
