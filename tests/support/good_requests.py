"""For each route, a request that succeeds. Whatever is tried in its place then gets as far as the handler."""

from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from urllib.parse import urlencode

from clawplane.server.api import ROUTES
from tests.control.test_route_table import VALID_BODIES
from tests.support import plugin_catalog
from tests.support.api import Api, some_id
from tests.support.full_plane import AUTH, PASSWORD, Scene, fresh
from tests.support.plane import ADMIN
from tests.support.snapshots import MEMORY, member, tar

_ROUTES = {route.action: route for route in ROUTES}
_NEED_A_NAMESPACE = (
    *("agents.budget", "agents.delete", "agents.operation", "agents.stop", "agents.update", "upgrades."),
    *("namespaces.budget", "namespaces.delete", "snapshots.upload", "webhooks.create"),
)


@dataclass(frozen=True)
class Request:
    api: Api
    path: dict
    query: dict = field(default_factory=dict)
    body: object = None
    """JSON, or bytes."""


@contextmanager
def staged(shared, route):
    """A Scene in which the route may be called with anything, and spoil nothing for the next."""
    world = shared.world
    with world.with_openshell() if "credential-sources" in route.path else nullcontext():
        try:
            yield Scene(world, like=None if route.action.startswith(_NEED_A_NAMESPACE) else shared)
        finally:
            world.live.sql("DELETE FROM occ.iam_restrictions")


def good_request(scene, route):
    special = SPECIAL[route.action](scene) if route.action in SPECIAL else {}
    path = {name: special[name] if name in special else IDS[name](scene) for name in route.parameters}
    body = special.get("body") or (body_for(scene, route.body.__name__) if route.body else None)
    query = special.get("query") or QUERIES.get(route.query and route.query.__name__, {})
    return Request(special.get("api", scene.api), path, query, body)


def body_for(scene, schema):
    return BODIES[schema](scene) if schema in BODIES else VALID_BODIES[schema]


def _after(scene, action):
    """What another route answers, which is called first."""
    route = _ROUTES[action]
    request = good_request(scene, route)
    return request.api.send(route.method, route.path.format(**request.path), request.body).data


def _binding(scene):
    target = {"resourceKind": "agent", "resourceId": scene.draft["id"]}
    return {"subjectKind": "identity", "subjectId": scene.program["id"], "roleId": scene.role["id"], **target}


def _configuration(scene):
    return {"values": scene.values, "secretBindings": {"TOKEN": {"source": scene.secret["ref"]}}}


def _settings(scene):
    return {
        "harnessAuth": {"method": "api_key", "source": scene.secret["ref"]},
        "labels": {"team": "ops"},
        "repositoryBindings": [{"repositoryRef": "app", "profile": "git-read"}],
        "openclawVersion": "2026.9.6",
        "modelProxy": "auto",
    }


def _new_agent(scene):
    return _settings(scene) | {"name": fresh(), "initialWorkspaceFiles": {"SOUL.md": "Be brief."}}


def _template(scene):
    variables = {"name": {"type": "string", "description": "Its name.", "default": "helper"}}
    return {"variables": variables, "agent": {"name": "{{ vars.name }}"}, "configuration": _configuration(scene)}


def _recovery(scene):
    user_id = scene.api.get(f"{AUTH}/recovery").data["userId"]
    version = scene.api.get(f"{AUTH}/accounts/{user_id}").data["version"]
    return {"userId": user_id, "expectedCurrentUserId": user_id, "expectedVersion": version}


def _result(scene):
    browser, attempt_id, query = scene.trip
    browser.get(f"{AUTH}/providers/github/callback?{urlencode(query)}")
    return {"api": browser, "body": {"attemptId": attempt_id}}


def _method(scene):
    _after(scene, "auth.accounts.attach")
    return scene.user["methods"][0]["methodId"]


def _catalog_agent(scene):
    return {"agentId": scene.codex_agent({"method": "codex_pat", "source": scene.catalog_token["ref"]})["id"]}


IDS = {
    "agentId": lambda scene: scene.agent["id"],
    "bindingId": lambda scene: _after(scene, "iam.access_bindings.create")["id"],
    "configurationId": lambda scene: scene.configuration["id"],
    "credentialSourceId": lambda scene: scene.source["id"],
    "deploymentId": lambda scene: scene.revision["id"],
    "groupId": lambda scene: scene.group["id"],
    "keyId": lambda scene: scene.key["id"],
    "methodId": _method,
    "name": lambda scene: "SOUL.md",
    "namespaceId": lambda scene: scene.api.namespace_id,
    "presetId": lambda scene: scene.preset["id"],
    "principalId": lambda scene: _after(scene, "iam.groups.members.create")["principalId"],
    "provider": lambda scene: "github",
    "requestId": lambda scene: scene.world.inbox.knock(fresh("U{}")),
    "restrictionId": lambda scene: _after(scene, "iam.restrictions.create")["id"],
    "revisionId": lambda scene: scene.revision["id"],
    "roleId": lambda scene: scene.role["id"],
    "secretId": lambda scene: scene.secret["id"],
    "serviceAccountId": lambda scene: scene.service_account["id"],
    "servicePrincipalId": lambda scene: scene.program["id"],
    "snapshotId": lambda scene: scene.snapshot["id"],
    "subjectId": lambda scene: _after(scene, "namespaces.shares.create")["subjectId"],
    "upgradeId": lambda scene: scene.upgrade["id"],
    "userId": lambda scene: scene.invitation["user"]["id"],
    "webhookId": lambda scene: scene.webhook["id"],
    "workId": lambda scene: _after(scene, "agents.provision")["provisioning"]["workId"],
}
"""By the name of a parameter, or of a field."""

QUERIES = {
    "ChatHistoryQuery": {"conversation": "notes"},
    "ExplainQuery": {"permission": "agent:read"},
    "LogQuery": {"source": "gateway"},
}

BODIES = {
    "AccessBindingCreate": _binding,
    "AccountChange": lambda scene: {"expectedVersion": scene.user["version"]},
    "AccountCreate": lambda scene: {"email": fresh("{}@example.test"), "password": PASSWORD, "name": "Ada"},
    "AdministratorCreate": lambda scene: {"group": scene.group["name"]},
    "AgentCreate": lambda scene: _new_agent(scene) | {"configurationId": scene.configuration["id"]},
    "AgentPluginLookup": lambda scene: {"pluginId": "plugin_linear"},
    "AgentPluginSearch": lambda scene: {"q": "linear"},
    "AgentProvision": lambda scene: (
        _new_agent(scene) | {"requestId": some_id("req"), "configuration": body_for(scene, "ConfigurationCreate")}
    ),
    "AgentUpdate": lambda scene: _settings(scene) | {"configurationId": scene.configuration["id"]},
    "ChatRequest": lambda scene: {"messages": [{"role": "user", "content": "Hello"}], "user": "notes"},
    "ConfigurationCreate": lambda scene: {"kind": "agent", **_configuration(scene)},
    "ConfigurationUpdate": _configuration,
    "CredentialSourceCreate": lambda scene: {"name": fresh(), "type": "openai", "secrets": scene.source["secrets"]},
    "CredentialSourceUpdate": lambda scene: {"secrets": scene.source["secrets"]},
    "DeviceLoginStart": lambda scene: {"harnessId": "codex", "name": fresh()},
    "DirectoryLookup": lambda scene: {"secretId": scene.bot_token["id"], "kind": "channels", "query": "general"},
    "GrantCreate": _binding,
    "GroupCreate": lambda scene: {"name": fresh()},
    "InvitationCreate": lambda scene: {"email": fresh("{}@example.test"), "name": "Ada"},
    "LinkRedeem": lambda scene: {"token": scene.link_token, "password": PASSWORD},
    "LinkToken": lambda scene: {"token": scene.link_token},
    "LoginApprove": lambda scene: {"userCode": scene.login["userCode"]},
    "LoginPoll": lambda scene: {"deviceCode": scene.login["deviceCode"]},
    "MemberCreate": lambda scene: {"email": scene.invitation["user"]["email"]},
    "MethodAttach": lambda scene: {"subject": fresh("{}"), "expectedVersion": scene.user["version"]},
    "ModelDiscovery": lambda scene: {
        "provider": "openai",
        "authMethod": "api_key",
        "apiKey": "a-key",
        "baseUrl": scene.world.model.base_url,
    },
    "NamespaceCreate": lambda scene: {"name": fresh()},
    "PasswordChange": lambda scene: {"currentPassword": PASSWORD, "newPassword": PASSWORD},
    "PluginLookup": lambda scene: {"pluginId": "plugin_linear", "accessToken": plugin_catalog.TOKEN},
    "PluginSearch": lambda scene: {"q": "linear", "secretRef": scene.catalog_token["ref"]},
    "PresetCreate": lambda scene: {"name": fresh(), "template": _template(scene)},
    "PresetUpdate": lambda scene: {"name": fresh(), "template": _template(scene)},
    "RecoveryMove": _recovery,
    "RestrictionCreate": lambda scene: {"resourceKind": "preset", "action": "delete", "resourceId": scene.preset["id"]},
    "Rollback": lambda scene: {"revisionId": scene.revision["id"]},
    "SecretCreate": lambda scene: {"name": fresh(), "value": "a-key", "allowedHosts": ["models.example.test"]},
    "ServiceAccountCreate": lambda scene: {"name": fresh()},
    "ServiceKeyCreate": lambda scene: {
        "servicePrincipalId": scene.program["id"],
        "namespaceId": scene.api.namespace_id,
        "name": "key",
    },
    "ShareCreate": lambda scene: {"role": "viewer", "email": scene.invitation["user"]["email"]},
    "SignIn": lambda scene: ADMIN,
    "SnapshotRestore": lambda scene: {"snapshotId": scene.snapshot["id"]},
    "SnapshotUpload": lambda scene: {
        "openclawVersion": "2026.9.6",
        "agentName": "helper",
        "draft": {"settings": {}, "secretNames": {}, **_configuration(scene)},
    },
    "UpgradeCreate": lambda scene: {"version": scene.revision["harness"]["version"], "selector": "!legacy"},
    "WebhookCreate": lambda scene: {"name": fresh(), "url": f"{scene.world.model.origin}/hook"},
}
"""By schema, where that of `VALID_BODIES` would name what does not exist, or what exists already."""


def _first(action, ids=lambda answer: {}):
    return lambda scene: ids(_after(scene, action))


def _budgeted(scene):
    _after(scene, "agents.budget.set")
    return {"agentId": scene.draft["id"]}


def _on_slack(scene):
    return {"agentId": scene.slack_agent["id"]}


def _device_login(scene):
    return {"secretId": scene.device_login["source"]["id"]}


_agents_login = _first("agents.device_login.start", lambda login: {"secretId": login["source"]["id"]})

SPECIAL = {
    "agents.budget.clear": _budgeted,
    "agents.budget.read": _budgeted,
    "agents.budget.set": lambda scene: {"agentId": scene.draft["id"]},
    "agents.channels.list": _on_slack,
    "agents.credential.read": lambda scene: {"agentId": scene.account_agent["id"]},
    "agents.credentials.withdraw": lambda scene: {"agentId": scene.source_agent["id"]},
    "agents.credentials.withdrawal": _first("agents.credentials.withdraw", lambda made: {"agentId": made["agentId"]}),
    "agents.device_login.cancel": _agents_login,
    "agents.device_login.poll": _agents_login,
    "agents.operation.read": _first("agents.stop"),
    "agents.pairing.approve": _on_slack,
    "agents.pairing.dismiss": _on_slack,
    "agents.pairing.list": _on_slack,
    "agents.plugins.details": _catalog_agent,
    "agents.plugins.search": _catalog_agent,
    "agents.runtime_credentials.provision": lambda scene: {"agentId": scene.draft["id"]},
    "agents.shares.delete": _first("agents.shares.create", lambda share: {"subjectId": share["subjectId"]}),
    "auth.logout": lambda scene: {"api": scene.terminal},
    "auth.password.change": lambda scene: {"api": scene.person},
    "auth.providers.callback": lambda scene: {"api": scene.trip[0], "query": scene.trip[2]},
    "auth.providers.result": _result,
    "auth.sign-out": lambda scene: {"api": scene.person},
    "device_login.cancel": _device_login,
    "device_login.poll": _device_login,
    "iam.administrators.delete": _first("iam.administrators.create", lambda made: {"subjectId": made["subjectId"]}),
    "iam.installation_restrictions.delete": _first(
        "iam.installation_restrictions.create", lambda made: {"restrictionId": made["id"]}
    ),
    "namespaces.budget.read": _first("namespaces.budget.set"),
    "namespaces.retry": lambda scene: {"namespaceId": scene.failed_namespace},
    "service_accounts.credential.read": lambda scene: {"serviceAccountId": scene.issued_account["id"]},
    "service_accounts.rotate": lambda scene: {"serviceAccountId": scene.issued_account["id"]},
    "snapshots.schedule.read": _first("snapshots.schedule.set"),
    "snapshots.upload.archive": lambda scene: {"snapshotId": scene.upload["id"], "body": tar(member(MEMORY))},
}
"""By route: another caller, other IDs, or something that must be done first."""
