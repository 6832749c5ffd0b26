"""The shape of an agent file, and what to tell a person who gets it wrong. See docs/agent-file.md."""

from difflib import get_close_matches
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator, model_validator

from clawplane.client.errors import InputError
from clawplane.client.plugin_schema import FilePlugins, schema_under
from clawplane.documents import Parsed
from clawplane.schemas.agents import OpenClawVersion
from clawplane.schemas.base import Document, Name, Schema
from clawplane.schemas.channel_kinds import ChannelId, TokenName
from clawplane.schemas.configurations import VariableName
from clawplane.schemas.labels import Labels
from clawplane.schemas.model_proxy import ProxyMode
from clawplane.schemas.problems import Problem, problems_in
from clawplane.schemas.remedies import with_remedy
from clawplane.schemas.repositories import Profile, RepositoryRef
from clawplane.schemas.secrets import AllowedHosts
from clawplane.schemas.usage import Budget, Price
from clawplane.schemas.workspace import WorkspaceFileName, WorkspaceText

_SOURCES = {"env", "file", "secret"}
_LITERAL = "must be one of {env: VARIABLE}, {file: PATH} or {secret: NAME}, so that no key is kept in this file"

Text = Annotated[str, Field(min_length=1)]
Tokens = Annotated[int, Field(gt=0, strict=True)]


def _provider_and_model(model_id: str) -> str:
    provider, _, model = model_id.partition("/")
    if not (provider and model) or any(character.isspace() for character in model_id):
        raise ValueError("must be PROVIDER/MODEL, such as anthropic/claude-opus-5")
    return model_id


class KeySource(Schema):
    env: Text | None = None
    file: Text | None = None
    secret: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _names_one_source(cls, value: Any) -> Any:
        if not isinstance(value, dict) or sum(value.get(source) is not None for source in _SOURCES) != 1:
            raise ValueError(_LITERAL)
        return value


class ModelKeySource(KeySource):
    hosts: AllowedHosts = Field(default_factory=list)

    @model_validator(mode="after")
    def _hosts_are_ours_to_set(self) -> Self:
        if self.secret and self.hosts:
            raise ValueError("cannot have both secret and hosts; set allowedHosts on the Secret itself")
        return self


def _strictly(schema: type[Schema]) -> BeforeValidator:
    """As the API reads it, where neither `true` nor `"3"` is an amount."""
    return BeforeValidator(lambda value: schema.model_validate(value, strict=True, by_name=False))


class ChatGpt(Schema):
    login: Text | None = None
    service_account: Text | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.login is None) == (self.service_account is None):
            raise ValueError("must be either {serviceAccount: NAME} or {login: SECRET}")
        return self


class Model(Schema):
    id: Annotated[str, AfterValidator(_provider_and_model)]
    base_url: Text | None = None
    api: Text | None = None
    key: ModelKeySource | None = None
    chatgpt: ChatGpt | None = None
    proxy: ProxyMode | None = None
    price: Annotated[Price, _strictly(Price)] | None = None
    context_window: Tokens | None = None
    max_tokens: Tokens | None = None

    @field_validator("key", mode="before")
    @classmethod
    def _not_blank(cls, key: Any) -> Any:
        if key is None:  # a template that lost its value, more likely than a model with no key
            raise ValueError(_LITERAL)
        return key

    @field_validator("base_url")
    @classmethod
    def _absolute(cls, url: str | None) -> str | None:
        if url and not url.lower().startswith(("http://", "https://", "${")):
            raise ValueError("must start with http:// or https://")
        return url

    @model_validator(mode="after")
    def _says_how_to_call(self) -> Self:
        if self.chatgpt and (self.key or not self.id.startswith("openai/")):
            raise ValueError("can have chatgpt only with an id that starts with openai/, and with no key")
        if self.base_url and not (self.api or self.chatgpt):
            raise ValueError("needs api beside baseUrl: openai-completions, anthropic-messages or ollama, for example")
        return self


ChatId = Annotated[str, Field(coerce_numbers_to_str=True)]


class Channel(Schema):
    bot_token: KeySource
    app_token: KeySource | None = None
    people: list[ChatId] = Field(default_factory=list)
    rooms: list[ChatId] = Field(default_factory=list)

    @property
    def sources(self) -> dict[TokenName, KeySource]:
        return (
            {"botToken": self.bot_token, "appToken": self.app_token} if self.app_token else {"botToken": self.bot_token}
        )


class FileSource(Schema):
    file: Text


def _text_or_file(value: Any) -> Any:
    if not isinstance(value, str) and not (isinstance(value, dict) and value.keys() == {"file"}):
        raise ValueError("must be the file's text, or {file: PATH}")
    return value


Files = dict[WorkspaceFileName, Annotated[WorkspaceText | FileSource, BeforeValidator(_text_or_file)]]


class AgentDocument(Schema):
    name: Name
    namespace: Name | None = None
    model: Model
    openclaw: OpenClawVersion | None = None
    env: Annotated[dict[VariableName, KeySource], Field(max_length=64)] | None = None
    channels: dict[ChannelId, Channel] | None = None
    repositories: Annotated[dict[RepositoryRef, Profile], Field(max_length=16)] | None = None
    workspace: Files | None = None
    files: Files | None = None
    plugins: FilePlugins | None = None
    config: Document | None = None
    budget: Annotated[Budget, _strictly(Budget)] | None = None
    labels: Labels | None = None

    @field_validator("config")
    @classmethod
    def _holds_no_key(cls, config: Document | None) -> Document | None:
        match config:
            case {"models": {"providers": dict(providers)}}:
                for name, provider in providers.items():
                    match provider:
                        case {"apiKey": str(key)} if "$" not in key:
                            raise ValueError(f"must not hold the apiKey of {name}; give it as model.key, or in env")
        return config

    @model_validator(mode="after")
    def _one_owner_for_each_file(self) -> Self:
        for name in (self.workspace or {}).keys() & (self.files or {}).keys():
            raise ValueError(f"has {name} under both workspace and files; keep one")
        return self

    @model_validator(mode="after")
    def _budget_can_be_held(self) -> Self:
        if self.budget and self.model.proxy in ("auto", "off"):
            raise ValueError("has a budget, which only the model proxy can enforce; remove model.proxy")
        return self


_FIELDS_UNDER: dict[str | int, type[Schema]] = {
    "model": Model,
    "key": ModelKeySource,
    "price": Price,
    "budget": Budget,
    "chatgpt": ChatGpt,
    **dict.fromkeys(get_args(ChannelId), Channel),
    "botToken": KeySource,
    "appToken": KeySource,
}


def check(document: Parsed) -> AgentDocument:
    try:
        return AgentDocument.model_validate(document.value, by_name=False)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the better thing to hear of.
        problem = min(problems_in(error, document.value), key=lambda problem: problem.code != "UNKNOWN_FIELD")
        raise complaint(document, problem) from None


def complaint(document: Parsed, problem: Problem) -> InputError:
    if problem.path == ("openclaw",):
        message = "must be an exact version, such as 2026.9.6"
    else:
        message = problem.message + _suggestion(problem) if problem.code == "UNKNOWN_FIELD" else with_remedy(problem)
    return InputError(f"{document.where(problem.path)}: {problem.field or 'an agent'} {message}")


def _suggestion(problem: Problem) -> str:
    *parents, name = problem.path
    if parents[:1] == ["plugins"]:
        schema = schema_under(parents)
    else:
        schema = AgentDocument if not parents else KeySource if parents[0] == "env" else _FIELDS_UNDER[parents[-1]]
    known = [str(field.alias) for field in schema.model_fields.values()]
    for match in get_close_matches(str(name).lower(), known, n=1):
        return f"; did you mean {match}?"
    return f"; use one of {', '.join(known)}"
