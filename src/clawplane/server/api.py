"""The API application, and serving it."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from itertools import groupby

import uvicorn
from fastapi import FastAPI
from starlette.responses import Response
from starlette.routing import Route as Path

from clawplane.console.app import console_routes
from clawplane.control.agents import routes as agents
from clawplane.control.audit import routes as audit
from clawplane.control.auth import routes as auth
from clawplane.control.channels import routes as channels
from clawplane.control.configurations import routes as configurations
from clawplane.control.credential_sources import routes as credential_sources
from clawplane.control.deployments import routes as deployments
from clawplane.control.device_logins import routes as device_logins
from clawplane.control.http.call import Visit
from clawplane.control.http.connection import Connection
from clawplane.control.http.openapi import openapi_document
from clawplane.control.http.pipeline import Endpoint
from clawplane.control.http.replies import JSON
from clawplane.control.http.route import PUBLIC, Route
from clawplane.control.iam import routes as iam
from clawplane.control.installation import routes as installation
from clawplane.control.model_proxy import tokens as model_tokens
from clawplane.control.namespaces import routes as namespaces
from clawplane.control.native_admin import routes as native_admin
from clawplane.control.plane import Plane
from clawplane.control.plugins import routes as plugins
from clawplane.control.presets import routes as presets
from clawplane.control.provisioning import routes as provisioning
from clawplane.control.repositories import routes as repositories
from clawplane.control.runtime import routes as runtime
from clawplane.control.secrets import routes as secrets
from clawplane.control.service_accounts import routes as service_accounts
from clawplane.control.snapshots import routes as snapshots
from clawplane.control.upgrades import routes as upgrades
from clawplane.control.usage import routes as usage
from clawplane.control.webhooks import routes as webhooks
from clawplane.proxy.native_admin import MAX_FRAME_BYTES, AgentHosts

# Longer than the minute for which proxies keep an idle connection, so that they never send on one that we are closing.
IDLE_SECONDS = 75


async def describe_api(visit: Visit) -> Response:
    """This document."""
    return Response(await asyncio.to_thread(_openapi_json), media_type=JSON)


@cache
def _openapi_json() -> str:
    return json.dumps(openapi_document(ROUTES))


ROUTES = [
    *installation.ROUTES,
    *auth.ROUTES,
    *namespaces.ROUTES,
    *agents.ROUTES,
    *deployments.ROUTES,
    *provisioning.ROUTES,
    *snapshots.ROUTES,
    *runtime.ROUTES,
    *channels.ROUTES,
    *plugins.ROUTES,
    *model_tokens.ROUTES,
    *native_admin.ROUTES,
    *configurations.ROUTES,
    *secrets.ROUTES,
    *credential_sources.ROUTES,
    *usage.ROUTES,
    *upgrades.ROUTES,
    *webhooks.ROUTES,
    *presets.ROUTES,
    *repositories.ROUTES,
    *service_accounts.ROUTES,
    *device_logins.ROUTES,
    *iam.ROUTES,
    *audit.ROUTES,
    Route("GET", "/openapi.json", describe_api, PUBLIC, "installation.openapi", enveloped=False),
]


def create_app(plane: Plane) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for path, routes in groupby(sorted(ROUTES, key=_match_order), key=lambda route: route.path):
        app.router.routes.append(Path(path, Endpoint(plane, {route.method: route for route in routes})))
    app.router.routes += console_routes(app.router, plane.auth)
    app.router.default = Endpoint(plane, {})
    if plane.auth.native_admin:
        app.add_middleware(AgentHosts, plane)
    return app


def _match_order(route: Route) -> tuple[bool, list[tuple[bool, str]]]:
    """Paths are tried in turn: a Namespace's first, as the busiest, and a literal segment before a parameter."""
    return not route.path.startswith("/namespaces"), [(each.startswith("{"), each) for each in route.path.split("/")]


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for whoever owns the process."""
        yield


@asynccontextmanager
async def serving(
    app: FastAPI, *listeners: socket.socket, linger_seconds: int = 0, grace_seconds: int = 3
) -> AsyncIterator[None]:
    """Serve for the length of the block, and then linger, ending each connection with its next reply.

    The requests that are still in flight after that have `grace_seconds` to finish.
    """
    server = _Server(
        uvicorn.Config(
            app,
            http=Connection,
            ws_max_size=MAX_FRAME_BYTES,
            ws_per_message_deflate=False,  # it costs each socket memory, and the event loop time
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_lame_duck=linger_seconds,
            timeout_graceful_shutdown=grace_seconds,
        )
    )
    running = asyncio.create_task(server.serve(list(listeners)))
    try:
        yield
    finally:
        server.should_exit = True
        await running
