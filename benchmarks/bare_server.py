"""The baseline for reads: FastAPI, uvicorn and the same database layer, with one route that does one read by key."""

import asyncio
import socket
import sys

import uvloop
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from sqlalchemy import bindparam

from clawplane.server.api import serving
from clawplane.store.database import Database
from clawplane.store.tables import agents

BY_KEY = agents.select().filter_by(id=bindparam("id"))


async def serve(url: str, listener: socket.socket) -> None:
    db, app = Database(url), FastAPI(openapi_url=None)

    @app.get("/agents/{agent_id}")
    async def read(agent_id: str) -> JSONResponse:
        row = await db.one(BY_KEY, {"id": agent_id})
        return JSONResponse({"id": row.id, "name": row.name, "status": row.status, **row.settings})

    async with serving(app, listener):
        await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2]))))
