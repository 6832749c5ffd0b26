"""A plane with every optional feature, each on its stand-in, and real resources to call it about."""

import itertools
import os
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from argon2 import PasswordHasher, profiles
from structlog.testing import capture_logs
from yarl import URL

from clawplane.control.auth import passwords
from clawplane.control.auth.external.settings import ExternalSignIn
from clawplane.control.auth.recovery import ensure_recovery_user
from clawplane.control.device_logins import chatgpt as sign_in
from clawplane.control.plane import NativeAdminSettings
from clawplane.control.snapshots.stores import DirectoryStore
from clawplane.control.snapshots.vault import Vault
from clawplane.drivers.chatgpt import client
from clawplane.drivers.chatgpt.driver import ChatGptAccounts
from clawplane.drivers.chatgpt.options import ChatGptConnection
from clawplane.drivers.cluster import Cluster
from clawplane.drivers.openshell.credential_gateway import OpenShellCredentialGateway
from clawplane.drivers.openshell.sandbox import OpenShellSandbox
from clawplane.drivers.plugin.codex import CodexPlugins
from clawplane.drivers.plugin.options import CodexPluginOptions
from clawplane.egress import EgressPolicy, EgressRefusedError
from clawplane.schemas.installation import Backend
from clawplane.store.database import Database
from clawplane.testing.model_server import ModelServer, model_config
from clawplane.testing.waiting import until
from tests.support import plugin_catalog
from tests.support.api import Api, as_permissions
from tests.support.background import in_background
from tests.support.certificates import self_signed
from tests.support.channel_plane import Inbox
from tests.support.chatgpt import ADMIN_KEY, WORKSPACE, ChatGpt
from tests.support.chatgpt_plane import auth_of
from tests.support.identity_providers import Providers, identity_providers
from tests.support.kubernetes_compute import codex_config
from tests.support.openshell import GATEWAY_OPTIONS, OpenShell, sandbox_options
from tests.support.plane import ADMIN, QUICK, LivePlane, running_plane
from tests.support.repositories import repo_driver, write_registry
from tests.support.slack import APP_TOKEN, BOT_TOKEN, FakeSlack
from tests.support.snapshots import MEMORY, taken

AUTH = "/api/auth"
PASSWORD = "a password for tests"
_NUMBERS = itertools.count(1)


def fresh(pattern="name-{}"):
    return pattern.format(next(_NUMBERS))


@dataclass(frozen=True)
class OnlyStandIns(EgressPolicy):
    """No other URL is called, or even looked up."""

    origins: tuple = ()

    def request(self, method, url, **options):
        if not str(url).startswith(tuple(f"{origin}/" for origin in self.origins)):
            raise EgressRefusedError("That host", "is no stand-in")
        return super().request(method, url, **options)


@dataclass(frozen=True)
class World:
    live: LivePlane
    administrator: Api
    folder: Path
    model: ModelServer
    providers: Providers
    inbox: Inbox
    shell: OpenShell

    @contextmanager
    def with_openshell(self):
        """Only for a block, because no Agent can be deployed meanwhile but one on a credential source."""
        connection = self.shell.connection()
        gateway = OpenShellCredentialGateway(connection, GATEWAY_OPTIONS, id="keys", backend_id="shell")
        sandbox = OpenShellSandbox(connection, sandbox_options(), Cluster(None), id="box")
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(vars(self.live.plane.drivers), "credential_gateway", gateway)
            patch.setattr(self.live.compute, "sandbox_driver", sandbox)
            yield


@contextmanager
def full_plane(cluster, folder):
    with ExitStack() as stack:
        enter = stack.enter_context
        model, shell = enter(ModelServer(keys=None)), enter(OpenShell().serving())
        slack, chatgpt = enter(in_background(FakeSlack().serving(folder))), enter(in_background(ChatGpt().serving()))
        catalog = enter(in_background(plugin_catalog.PluginCatalog().serving()))
        providers = enter(in_background(identity_providers(folder)))
        patch = enter(pytest.MonkeyPatch.context())
        patch.setattr(client, "ROOT", f"{chatgpt.origin}/v1")
        patch.setattr(sign_in, "ISSUER", chatgpt.origin)
        patch.setattr(passwords, "_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))
        stack.callback(passwords._decoy_hash.cache_clear)

        self_signed(folder, "127.0.0.1")
        (key := folder / "admin-key").write_text(ADMIN_KEY)
        accounts = ChatGptConnection(workspace_id=WORKSPACE, api_key_path=str(key))
        drivers = {
            "channel": slack.driver(call_seconds=60, total_seconds=120),
            "plugin": CodexPlugins(CodexPluginOptions(), catalog.client()),
            "repo": repo_driver(folder),
            "service_account": ChatGptAccounts(accounts, id="accounts", backend_id="chatgpt-main"),
        }
        signing_in = {name: providers.settings(name, enrols=True) for name in ("github", "google", "oidc")}
        plane = running_plane(
            Database(cluster.new_database()),
            folder,
            worker=replace(QUICK, poll_interval=timedelta(seconds=2)),
            drivers=lambda db: drivers,
            backends=[Backend(id="chatgpt-main", type="chatgpt")],
            egress=OnlyStandIns(allow_loopback=True, origins=(model.origin, chatgpt.origin)),
            external=ExternalSignIn(providers=signing_in, recovery_user_id="", tls=providers.trust),
            model_proxy_url="http://proxy.example.test",
            native_admin=NativeAdminSettings(domain="agents.example.test"),
            snapshots=Vault(DirectoryStore(folder / "store", reserve_bytes=0), [os.urandom(32)], max_bytes=8_000_000),
        )
        live = enter(in_background(plane))
        live.compute.provisioning_modes, live.compute.device_login_harnesses = ("embedded",), ("codex",)
        live.compute.installs_plugins = True
        administrator = live.api.signed_in(**ADMIN)
        assert live.run(ensure_recovery_user(live.plane, administrator.get(f"{AUTH}/session").data["user"]["id"]))
        yield World(live, administrator, folder, model, providers, Inbox(live.gateway), shell)


def _made(path, body):
    """A resource that a POST creates. `body` is a function of the Scene."""
    return cached_property(lambda scene: scene.api.post(path, body(scene)).data)


class Scene:
    """The resources of one Namespace, each made when it is first asked for."""

    def __init__(self, world, like=None):
        """`like` is a Scene whose Namespace and serving Agents this one shares, since they are slow to make."""
        self.world, self.live, self._like = world, world.live, like
        # As the administrator's session, which every route takes.
        self.api = like.api if like else world.administrator.new_namespace(fresh())
        write_registry(world.folder, self.api.namespace_id)

    @property
    def values(self):
        return model_config(self.world.model.base_url)

    secret = _made("secrets", lambda _: {"name": fresh(), "value": "a-key"})
    bot_token = _made("secrets", lambda _: {"name": fresh(), "value": BOT_TOKEN})
    app_token = _made("secrets", lambda _: {"name": fresh(), "value": APP_TOKEN})
    catalog_token = _made("secrets", lambda _: {"name": fresh(), "value": plugin_catalog.TOKEN})
    configuration = _made("configurations", lambda scene: {"kind": "agent", "values": scene.values})
    preset = _made("presets", lambda _: {"name": fresh(), "template": {}})
    service_account = _made("service-accounts", lambda _: {"name": fresh()})
    role = _made("iam/roles", lambda _: {"permissions": as_permissions("agent:read")})
    program = _made("iam/service-principals", lambda _: {})
    key = _made("service-keys", lambda scene: {"servicePrincipalId": scene.program["id"], "name": "key"})
    group = _made("/iam/groups", lambda _: {"name": fresh()})
    webhook = _made("webhooks", lambda scene: {"name": fresh(), "url": f"{scene.world.model.origin}/hook"})
    invitation = _made(f"{AUTH}/invitations", lambda _: {"email": fresh("{}@example.test")})
    account = _made(f"{AUTH}/accounts", lambda _: {"email": fresh("{}@example.test"), "password": PASSWORD})
    login = _made(f"{AUTH}/logins", lambda _: {})
    upload = _made("snapshots", lambda _: {"openclawVersion": "2026.9.6"})
    device_login = _made("agents/device-authorizations", lambda _: {"harnessId": "codex"})
    source = _made(
        "credential-sources",
        lambda scene: {"name": fresh(), "type": "openai", "secrets": {"api_key": scene.secret["ref"]}},
    )

    @cached_property
    def draft(self):
        """An Agent that has never been deployed."""
        return self.api.new_keyed_agent(self.secret, name=fresh(), configurationId=self.configuration["id"])

    @cached_property
    def revision(self):
        if self._like:
            return self._like.revision
        agent = self.api.new_keyed_agent(self.api.new_secret(fresh()), self.values, fresh())
        self.live.compute.states[agent["id"]] = {MEMORY: b"A memory."}
        self.live.gateway.files[agent["id"]]["SOUL.md"] = "Be brief."
        return self.api.deployed(agent)

    @cached_property
    def agent(self):
        """It serves."""
        return self.api.get(f"agents/{self.revision['agentId']}").data

    @cached_property
    def snapshot(self):
        return taken(self.api, self.agent)

    @cached_property
    def slack_agent(self):
        if self._like:
            return self._like.slack_agent
        tokens = {"SLACK_BOT_TOKEN": self.bot_token, "SLACK_APP_TOKEN": self.app_token}
        slack = {"enabled": True, "botToken": "${SLACK_BOT_TOKEN}", "appToken": "${SLACK_APP_TOKEN}"}
        bindings = {name: {"source": secret["ref"]} for name, secret in tokens.items()}
        configuration = self.api.new_configuration({"channels": {"slack": slack}}, secretBindings=bindings)
        agent = self.api.new_agent(fresh(), configurationId=configuration["id"])
        for secret in tokens.values():
            self.api.put(f"agents/{agent['id']}/secret-grants/{secret['id']}")
        self.api.deployed(agent)
        return agent

    def codex_agent(self, auth, **fields):
        values = codex_config("https://api.openai.com/v1")
        return self.api.new_agent(fresh(), values, executionMode="dedicated", harnessAuth=auth, **fields)

    @cached_property
    def issued_account(self):
        return self.api.post(f"service-accounts/{self.service_account['id']}/credentials", {}).data

    @cached_property
    def account_agent(self):
        self.api.deployed(agent := self.codex_agent(auth_of(self.issued_account)))
        return agent

    @cached_property
    def source_agent(self):
        use = {"sourceId": self.source["id"]}
        agent = self.codex_agent({"method": "credential_source", **use}, credentialSources=[use])
        self.api.bind(agent["servicePrincipalId"], self.source["id"], "credential_source:operate")
        self.api.deployed(agent)
        return agent

    @cached_property
    def upgrade(self):
        """It goes on until it is cancelled."""
        assert self.agent
        return self.api.post("upgrades", {"version": "2099.1.1", "soakSeconds": 86_400}).data

    @cached_property
    def failed_namespace(self):
        namespace_id = self.world.administrator.new_namespace(fresh()).namespace_id
        until(lambda: self.api.get(f"/namespaces/{namespace_id}/operation").data["status"] == "succeeded")
        self.live.sql("UPDATE occ.namespaces SET status = 'failed' WHERE id = %s", namespace_id)
        return namespace_id

    @cached_property
    def person(self):
        """The API as the owner of `account` sees it."""
        return self.api.signed_in(self.account["email"], PASSWORD)

    @cached_property
    def terminal(self):
        """The API as `clawplane login` leaves it."""
        self.api.post(f"{AUTH}/logins/approve", {"userCode": self.login["userCode"]})
        token = self.api.post(f"{AUTH}/logins/poll", {"deviceCode": self.login["deviceCode"]}).data["token"]
        return replace(self.api, headers={"x-api-key": token["key"]})

    @cached_property
    def trip(self):
        """A browser on its way back from GitHub: its API, its attempt's ID and the query that it brings."""
        started = self.api.post(f"{AUTH}/providers/github/start")
        browser = replace(self.api, headers={"origin": self.api.url, "cookie": started.headers["set-cookie"]})
        url = URL(started.data["url"], encoded=True)
        connection = HTTPSConnection(url.host, url.port, context=self.world.providers.trust)
        connection.request("GET", url.raw_path_qs)
        query = URL(connection.getresponse().headers["location"]).query
        connection.close()
        return browser, started.data["attemptId"], dict(query)

    @property
    def link_token(self):
        return urlsplit(self.invitation["url"]).fragment

    @property
    def user(self):
        """An account, as it is now."""
        return self.api.get(f"{AUTH}/accounts/{self.invitation['user']['id']}").data


@contextmanager
def no_surprise():
    """An unhandled error may be answered as a 503, or happen in the worker. Either way it is logged."""
    with capture_logs() as logged:
        yield
    assert [line for line in logged if line["log_level"] == "error"] == []
