"""An Agent's channels: setting one up, who may talk to it there, and who asks to."""

from typing import Any

from starlette.responses import Response

from clawplane.client import ApiError, InputError, channel_config
from clawplane.client.agent_file import Key, KeyInSecret, KeyValue
from clawplane.client.channel_setup import ChannelSetup
from clawplane.console.pages.agent import AGENT, AgentVisit, at_agent
from clawplane.console.pages.secrets import secret_choices
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.channel_kinds import KINDS, SLACK, ChannelKind, TokenName
from clawplane.schemas.channels import DirectoryKind, DirectorySearch

CHANNELS = AGENT + "/channels"
NAMES_SHOWN = 20


async def tab(visit: Visit) -> Response:
    at = await at_agent(visit)
    editable = "configuration:update" in at.may
    setup = await _setup(visit) if "configuration:read" in at.may else None
    return await at.show(
        "agent/channels",
        kinds=KINDS.values(),
        setup=setup,
        config=channel_config,
        editable=editable,
        secrets=await secret_choices(visit) if editable else {},
        **await _live(at),
    )


async def live(visit: Visit) -> Response:
    at = await at_agent(visit)
    return visit.show("agent/channels_live", may=at.may, tab=at.link, **await _live(at))


async def _live(at: AgentVisit) -> dict[str, Any]:
    channels = at.handle.channels
    try:
        accounts = await channels.status()
        requests = await channels.requests() if accounts and "agent:operate" in at.may else []
    except ApiError as error:
        if error.status not in (409, 503):
            raise
        return {"accounts": [], "requests": [], "problem": error.message}
    return {"accounts": accounts, "requests": requests, "problem": None}


async def add(visit: Visit) -> Response:
    setup, kind, tokens = await _setup(visit), _kind(visit), dict[TokenName, Key]()
    for name, token in kind.tokens.items():
        if pasted := visit.form.get(name, "").strip():
            tokens[name] = KeyValue(pasted)
        elif secret_id := visit[f"{name}Secret"]:
            tokens[name] = KeyInSecret(secret_id, token.label)
    revision = await setup.add(kind, tokens, deploy=visit["then"] == "deploy")
    return done(f"Revision {revision.revision} is on its way." if revision else "The draft is saved. Deploy to use it.")


async def remove(visit: Visit) -> Response:
    revision = await (await _setup(visit)).remove(_kind(visit).id, deploy=visit["then"] == "deploy")
    return done(f"Revision {revision.revision} is on its way." if revision else "The draft is saved.")


async def allow(visit: Visit) -> Response:
    """`picked` is a button among a lookup's results. A name that is entered in place of an ID is looked up."""
    kind, wanted, is_person = _kind(visit), visit["picked"] or visit["query"], _directory(visit) == "users"
    if kind is SLACK and not (kind.person if is_person else kind.room).fits(wanted):
        return await find(visit)
    setup = await _setup(visit)
    await (setup.allow(kind, people=[wanted]) if is_person else setup.allow(kind, rooms=[wanted]))
    return done("The draft is saved. Deploy to use it.")


async def disallow(visit: Visit) -> Response:
    await (await _setup(visit)).disallow(_kind(visit), visit["id"])
    return done("The draft is saved. Deploy to use it.")


async def find(visit: Visit) -> Response:
    """With `listed`, it names those that the draft lists."""
    setup, directory = await _setup(visit), _directory(visit)
    listed = list((channel_config.people_of if directory == "users" else channel_config.rooms_of)(setup.values, SLACK))
    search: dict[str, Any] = {"query": visit["query"], "cursor": visit["cursor"] or None}
    if visit["listed"]:
        form = SLACK.person if directory == "users" else SLACK.room
        search = {"ids": list(dict.fromkeys(filter(form.fits, listed)))[:NAMES_SHOWN] or None}
    # The server judges what was typed.
    page = await setup.lookup(SLACK, DirectorySearch.model_construct(kind=directory, **search))
    here = f"agents/{setup.agent.id}/channels/find"
    more = page.next_cursor and visit.link(here, cursor=page.next_cursor)
    return visit.show("agent/candidates", page=page, listed=listed, more=more)


async def approve(visit: Visit) -> Response:
    request = await (await at_agent(visit)).handle.channels.approve(visit["request"])
    return done(f"{request.sender_id} can now talk to the Agent.")


async def dismiss(visit: Visit) -> Response:
    await (await at_agent(visit)).handle.channels.dismiss(visit["request"])
    return done("The request is dismissed.")


async def _setup(visit: Visit) -> ChannelSetup:
    return await ChannelSetup.of(visit.namespace, (await at_agent(visit)).agent.id)


def _kind(visit: Visit) -> ChannelKind:
    if visit["channel"] not in KINDS:
        raise InputError(f"The channel must be one of {', '.join(KINDS)}.")
    return KINDS[visit["channel"]]


def _directory(visit: Visit) -> DirectoryKind:
    return "channels" if visit["directory"] == "channels" else "users"


PAGES = [
    Page("GET", CHANNELS, tab),
    Page("GET", CHANNELS + "/live", live),
    Page("POST", CHANNELS, add),
    Page("POST", CHANNELS + "/remove", remove),
    Page("POST", CHANNELS + "/allow", allow),
    Page("POST", CHANNELS + "/disallow", disallow),
    Page("POST", CHANNELS + "/find", find),
    Page("POST", CHANNELS + "/approve", approve),
    Page("POST", CHANNELS + "/dismiss", dismiss),
]
