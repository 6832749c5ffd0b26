"""A stand-in for ChatGPT's plugin catalog, with the requests and replies that Codex's source has."""

import asyncio
import socket
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from clawplane.drivers.plugin.hosted import HostedCatalog

TOKEN = "at-recognisable-token"
ACCOUNT = "account-1"


def directory_item(name, interface=None, apps=None, **fields):
    release = {
        "version": "1.0.0",
        "display_name": name.title(),
        "description": f"Works with {name}.",
        "app_ids": [f"app_{name}"] if apps is None else apps,
        "interface": interface or {},
    }
    policies = {"installation_policy": "AVAILABLE", "authentication_policy": "ON_USE", "status": "ENABLED"}
    return {"id": f"plugin_{name}", "name": name, "scope": "GLOBAL", "release": release, **policies, **fields}


class PluginCatalog:
    def __init__(self):
        self.plugins = [directory_item("linear"), *(directory_item(f"other-{number}") for number in range(24))]
        self.bearers = {TOKEN}
        self.requests = []
        self.fault = None
        """(the end of a path, a status or None for no reply, a body)."""

    def client(self, seconds=60):
        return HostedCatalog(root=self.origin / "backend-api/ps", whoami=self.origin / "whoami", seconds=seconds)

    def application(self):
        app = web.Application(middlewares=[self._guard])
        app.add_routes(
            [
                web.get("/whoami", self._who),
                web.get("/backend-api/ps/plugins/{kind:list|search}", self._list),
                web.get("/backend-api/ps/plugins/{id}", self._one),
                web.post("/backend-api/ps/apps/batch", self._apps),
            ]
        )
        return app

    @asynccontextmanager
    async def serving(self):
        runner = web.AppRunner(self.application(), handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            await web.SockSite(runner, listener).start()
            self.origin = URL(f"http://127.0.0.1:{listener.getsockname()[1]}")
            try:
                yield self
            finally:
                await runner.cleanup()

    @web.middleware
    async def _guard(self, request, handler):
        self.requests.append(request.path)
        if self.fault and request.path.endswith(self.fault[0]):
            _, status, body = self.fault
            if status is None:
                await asyncio.Future()
            return web.Response(status=status, body=body, headers={"location": "/moved", "retry-after": "40"})
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        names_account = request.path.endswith("whoami") or request.headers.get("chatgpt-account-id") == ACCOUNT
        if bearer not in self.bearers or not names_account:
            return web.json_response({"detail": f"{bearer} is not valid."}, status=401)
        return await handler(request)

    async def _who(self, request):
        return web.json_response({"chatgpt_account_id": ACCOUNT, "chatgpt_account_is_fedramp": False})

    async def _list(self, request):
        words = request.query["q"] if request.match_info["kind"] == "search" else ""
        found = [each for each in self.plugins if words in each["name"] and each["scope"] == request.query["scope"]]
        start = int(request.query.get("pageToken", 0))
        end = start + int(request.query["limit"])
        following = str(end) if end < len(found) else None
        return web.json_response({"plugins": found[start:end], "pagination": {"next_page_token": following}})

    async def _one(self, request):
        for plugin in self.plugins:
            if plugin["id"] == request.match_info["id"]:
                return web.json_response(plugin)
        raise web.HTTPNotFound

    async def _apps(self, request):
        tools = [{"name": "issues/list", "title": "List issues", "is_read_only": True}, {"name": "delete"}]
        apps = [
            {"id": each, "name": each, "status": "ENABLED", "tools": tools}
            for each in (await request.json())["app_ids"]
        ]
        return web.json_response({"apps": apps})
