"""A chat turn, in the shape of OpenAI's Chat Completions, and the messages of a conversation."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from clawplane.schemas.base import Document, Omittable, Schema, Timestamp


class ChatRequest(BaseModel):
    """Further Chat Completions fields pass through. `model` is ignored: the Agent's revision chooses it."""

    model_config = ConfigDict(
        cache_strings="keys", defer_build=True, extra="allow", frozen=True, hide_input_in_errors=True
    )

    messages: Annotated[list[Document], Field(min_length=1)]
    stream: bool | None = None
    user: Annotated[str, Field(max_length=200)] | None = Field(
        default=None,
        description="One of the caller's own conversations, which the Agent remembers. Unset, a turn stands alone.",
    )


class ChatHistoryQuery(Schema):
    conversation: Annotated[str, Field(max_length=200, description="The `user` that its turns were sent with.")]


class ChatMessage(Schema):
    role: Literal["user", "assistant"]
    text: str
    at: Omittable[Timestamp] = None
