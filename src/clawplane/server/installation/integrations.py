"""Opens the optional Drivers. Each calls nothing until it is used, and most are loaded only if they are selected."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clawplane.contracts import DependencyUnavailableError
from clawplane.credential_files import read_token
from clawplane.documents import UnusableFileError
from clawplane.drivers.chatgpt.options import ChatGptConnection
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions
from clawplane.drivers.openshell.options import CredentialGatewayOptions, OpenShellConnection, SandboxOptions
from clawplane.drivers.plugin.options import CodexPluginOptions, PluginOptions
from clawplane.server.installation.compute import Clusters, Surroundings
from clawplane.server.installation.github import open_repo_driver
from clawplane.server.installation.reading import Installation


@dataclass(frozen=True)
class Opening:
    installation: Installation
    surroundings: Surroundings
    clusters: Clusters
    problems: list[str]
    """A line here stops start-up."""


def open_integrations(opening: Opening) -> dict[str, Any]:
    """By capability."""
    return _openshell(opening) | _chatgpt(opening) | _github(opening) | _slack(opening) | _plugins(opening)


def _openshell(opening: Opening) -> dict[str, Any]:
    """These need the extra `clawplane[openshell]`."""
    installation = opening.installation
    if (backend := installation.backends.get("openshell")) is None:
        return {}
    from clawplane.drivers.openshell import client
    from clawplane.drivers.openshell.credential_gateway import OpenShellCredentialGateway
    from clawplane.drivers.openshell.sandbox import OpenShellSandbox

    compute, sandbox, gateway = (installation.drivers[each] for each in ("compute", "sandbox", "credential_gateway"))
    connection = backend.connection
    assert isinstance(connection, OpenShellConnection)
    assert isinstance(compute.options, KubernetesOptions)
    assert isinstance(sandbox.options, SandboxOptions)
    assert isinstance(gateway.options, CredentialGatewayOptions)
    for read_files in client.authorization, client.tls:
        try:
            read_files(connection)
        except DependencyUnavailableError as error:
            opening.problems.append(f"{installation.source}: {error.message}")
    if (cluster := opening.clusters.get(compute.options.authentication)) is None:  # it is among the problems
        return {}
    return {
        "sandbox": OpenShellSandbox(connection, sandbox.options, cluster, id=sandbox.id),
        "credential_gateway": OpenShellCredentialGateway(
            connection, gateway.options, id=gateway.id, backend_id=backend.id
        ),
    }


def _chatgpt(opening: Opening) -> dict[str, Any]:
    """The worker never has it, and never reads its key."""
    installation = opening.installation
    if not (opening.surroundings.is_api and (backend := installation.backends.get("chatgpt"))):
        return {}
    from clawplane.drivers.chatgpt.driver import ChatGptAccounts

    assert isinstance(backend.connection, ChatGptConnection)
    try:
        read_token(Path(backend.connection.api_key_path))
    except UnusableFileError as error:
        opening.problems.append(f"{installation.source}: the apiKeyPath of the Backend {backend.id} {error.reason}.")
    driver_id = installation.drivers["service_account"].id
    return {"service_account": ChatGptAccounts(backend.connection, id=driver_id, backend_id=backend.id)}


def _github(opening: Opening) -> dict[str, Any]:
    selected, backend = opening.installation.drivers.get("repo"), opening.installation.backends.get("github")
    return open_repo_driver(selected, backend, opening.problems) if selected and backend else {}


def _slack(opening: Opening) -> dict[str, Any]:
    """Always selected, in the API: the worker has no way out to Slack."""
    given = opening.surroundings
    if not given.is_api:
        return {}
    from clawplane.drivers.slack.driver import SlackChannels

    return {"channel": SlackChannels(proxy_url=given.channel_proxy_url, extra_ca_path=given.extra_ca_path)}


def _plugins(opening: Opening) -> dict[str, Any]:
    selected = opening.installation.drivers.get("plugin")
    match selected and selected.options:
        case CodexPluginOptions() as options:
            from clawplane.drivers.plugin.codex import CodexPlugins
            from clawplane.drivers.plugin.hosted import HostedCatalog

            return {"plugin": CodexPlugins(options, HostedCatalog(extra_ca_path=opening.surroundings.extra_ca_path))}
        case PluginOptions(npm_registry=registry):
            from clawplane.drivers.plugin.openclaw import OpenClawPlugins

            return {"plugin": OpenClawPlugins(registry)}
    return {}
