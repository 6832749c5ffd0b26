"""The rule for repeating the DELETE of an Agent or a Namespace."""

from clawplane.contracts import Resource
from clawplane.control.http.call import Call
from clawplane.control.iam.decisions import decide
from clawplane.control.work import items


def teardown_key(resource: Resource) -> str:
    return f"{resource.kind}:{resource.id}:delete"


async def should_start_teardown(call: Call, resource: Resource) -> bool:
    """False while one is under way. A failed one is its initiator's to restart, for as long as they may delete."""
    earlier = await items.find(call.db, teardown_key(resource))
    if earlier is None:
        return True
    if earlier.state != "failed_permanent":
        return False
    someone_else = earlier.actor_id != call.caller.principal_id
    if someone_else and (await decide(call.plane, earlier.actor_id, "delete", resource)).decision.allowed:
        await call.deny(resource, f"Only {earlier.actor_id}, who began this deletion, may restart it.")
    return True
