"""Starting, polling and discarding a device login.

Its Secret holds the provider's handle until the person approves, and Codex's auth.json from then on. The row holds
what may be shown, and whose turn it is to poll.
"""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any

from sqlalchemy import exists, select

from clawplane.contracts import Resource
from clawplane.control import rows
from clawplane.control.agents import records as agents
from clawplane.control.audit import service as audit
from clawplane.control.device_logins import chatgpt
from clawplane.control.errors import ApiError, conflict, invalid_field, not_found, not_implemented
from clawplane.control.http.call import Call
from clawplane.control.iam.policy import forget_resources
from clawplane.control.namespaces import service as namespaces
from clawplane.control.plane import Plane
from clawplane.control.rate_limits import RateLimit
from clawplane.control.secrets import service as secrets
from clawplane.control.secrets.records import as_record, committed_value
from clawplane.control.storage import writes
from clawplane.control.storage.intents import Intent
from clawplane.schemas.base import Empty
from clawplane.schemas.device_logins import DeviceLogin, DeviceLoginStart
from clawplane.schemas.secrets import SecretCreate, SecretRef, SecretUpdate
from clawplane.store import tables
from clawplane.store.database import Row
from clawplane.store.tables import device_logins, secret_uses

STARTS = RateLimit("device login", uses=10, seconds=60)
# A poll that began in time may still be storing the tokens.
TURN = timedelta(seconds=2 * chatgpt.SECONDS + 66)


@dataclass(frozen=True, kw_only=True)
class _WithLoginRow(Call):
    """A Secret's change is audited in its transaction, which is how the login's row commits with it."""

    step: Callable[[str], Awaitable[object]]

    @staticmethod
    def of(call: Call, step: Callable[[str], Awaitable[object]]) -> "_WithLoginRow":
        return _WithLoginRow(step=step, **{field.name: getattr(call, field.name) for field in fields(Call)})

    async def record(self, resource: Resource, **event: Any) -> None:
        await self.step(resource.id)
        await super().record(resource, **event)


async def start(call: Call, body: DeviceLoginStart) -> DeviceLogin:
    """Show the person `verificationUrl` and `userCode`, then poll."""
    await _require_offered(call)
    if body.harness_id not in (offered := call.plane.drivers.compute.device_login_harnesses):
        raise invalid_field("harnessId", f"must be {' or '.join(offered)}")
    await namespaces.require_status(call, namespaces.READY)
    await STARTS.require(call.plane, call.caller.principal_id)
    code, interval = await chatgpt.request_code(call.plane.egress)
    now = call.plane.now()
    login = device_logins.insert().values(
        actor_id=call.caller.principal_id,
        agent_id=call.agent_id,
        status="pending",
        user_code=code.user_code,
        interval_seconds=interval,
        next_poll_at=now + timedelta(seconds=interval),
        expires_at=now + chatgpt.CODE_LIFETIME,
    )
    name = body.name or f"chatgpt-login-{call.request_id[-12:]}"
    wanted = SecretCreate(name=name, value=json.dumps({"deviceAuthId": code.id}))
    made = await secrets.create(
        _WithLoginRow.of(call, lambda new: call.db.execute(login.values(secret_id=new))), wanted
    )
    return _render(call, await _get(call, made.data.id))


async def poll(call: Call, body: Empty) -> DeviceLogin:
    """ChatGPT is asked at most once in `intervalSeconds`, however often and wherever this is called."""
    await _require_offered(call)
    login, now = await _get(call, call["secretId"]), call.plane.now()
    if login.status == "ready":
        return _render(call, login)
    if login.expires_at <= now:
        raise conflict("The code has expired. Start another login.")
    own = device_logins.update().filter_by(secret_id=login.secret_id, status="pending")
    turn = own.where(device_logins.c.next_poll_at <= now).values(next_poll_at=now + TURN)
    if (await call.db.execute(turn)).rowcount:
        pause = login.interval_seconds
        try:
            if tokens := await chatgpt.redeem(call.plane.egress, await _code_of(call, login), now):
                finishing = _WithLoginRow.of(call, lambda _: call.db.execute(own.values(status="ready")))
                await secrets.update(finishing, SecretUpdate(value=tokens))
        except ApiError as error:
            if error.status != 429:
                raise
            pause = max(pause, int(error.headers["retry-after"]))
        finally:
            await call.db.execute(own.values(next_poll_at=call.plane.now() + timedelta(seconds=pause)))
    return _render(call, await _get(call, login.secret_id))


async def cancel(call: Call) -> None:
    """Deletes the Secret. Nothing is revoked at ChatGPT."""
    await _require_offered(call)
    await _get(call, call["secretId"])
    await secrets.delete(call)


async def remove_expired(plane: Plane) -> None:
    """A login that nobody finished leaves no Secret, unless someone has used or changed that."""
    stale = (device_logins.c.status == "pending") & (device_logins.c.expires_at < plane.now() - TURN)
    untouched = (tables.secrets.c.version == 1) & ~exists().where(secret_uses.c.secret_id == tables.secrets.c.id)
    found = select(tables.secrets).filter_by(driver_id=plane.drivers.secret.id).join(device_logins)
    for secret in await plane.db.all(found.where(stale, untouched)):
        async with plane.db.exclusive(secret.id):
            if await plane.db.first(found.where(stale, untouched, tables.secrets.c.id == secret.id)):
                await _remove(plane, secret)


async def _remove(plane: Plane, secret: Row) -> None:
    driver, record = plane.drivers.secret, as_record(secret)
    intent = Intent(driver, secret.namespace_id, secret.id, value=record)
    async with writes.removing(plane, intent, lambda: driver.delete(record)):
        details = {"removedAccessBindings": await forget_resources(plane.db, [secret.id])}
        await plane.db.execute(tables.secrets.delete().filter_by(id=secret.id))
        resource = Resource("secret", secret.id, secret.namespace_id)
        await audit.record(plane, "openclaw.device_login.expire", resource, audit.UNRESOLVED, details=details)


async def _require_offered(call: Call) -> None:
    await namespaces.get(call.db, call.namespace_id)
    if call.agent_id:
        await agents.get(call)
    if not call.plane.drivers.compute.device_login_harnesses:
        raise not_implemented("No Driver of this Installation offers device authorization.")


async def _get(call: Call, secret_id: str) -> Row:
    """Only whoever started a login sees it, and under the same path."""
    place = {"actor_id": call.caller.principal_id, "agent_id": call.agent_id}
    own = select(device_logins).filter_by(secret_id=secret_id, **place).join(tables.secrets)
    if (login := await call.db.first(own.filter_by(namespace_id=call.namespace_id))) is None:
        raise not_found("That login")
    return login


async def _code_of(call: Call, login: Row) -> chatgpt.DeviceCode:
    async with call.db.exclusive(login.secret_id):
        secret = await rows.get(call, tables.secrets, login.secret_id)
        writes.check_owner(call.plane.drivers.secret, secret)
        if secret.version != 1:
            raise conflict("The login's Secret has been given another value. Start another login.")
        return chatgpt.DeviceCode(
            json.loads(await committed_value(call.plane, secret))["deviceAuthId"], login.user_code
        )


def _render(call: Call, login: Row) -> DeviceLogin:
    return DeviceLogin(
        source=SecretRef(kind="secret", namespace_id=call.namespace_id, id=login.secret_id),
        status=login.status,
        verification_url=chatgpt.verification_url(),
        user_code=login.user_code,
        expires_at=login.expires_at,
        interval_seconds=login.interval_seconds,
    )
