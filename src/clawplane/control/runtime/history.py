"""A caller's own conversation, read from the Agent's gateway. The control plane keeps no copy."""

from clawplane.control.http.call import Call
from clawplane.control.runtime.chat import conversation_key
from clawplane.control.runtime.gateway import asking, serving_revision
from clawplane.openclaw.history import read_history
from clawplane.openclaw.models import default_agent_id
from clawplane.schemas.chat import ChatHistoryQuery, ChatMessage


async def read(call: Call, query: ChatHistoryQuery) -> list[ChatMessage]:
    """The last 200 messages of one of the caller's own conversations, oldest first."""
    revision = await serving_revision(call, "and only it has its conversations")
    await call.record(call.resource("agent", revision.agent.id), kind="access")
    user = await conversation_key(call, query.conversation)
    async with asking(call, revision) as gateway:
        return await read_history(gateway, default_agent_id(revision.configuration), user)
