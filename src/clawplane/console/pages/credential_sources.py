"""A Namespace's credential sources."""

from starlette.responses import Response

from clawplane.console.pages.secrets import secret_ref
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.base import Document
from clawplane.schemas.credential_sources import CredentialSource

SOURCES_ON_A_PAGE = 25


async def listing(visit: Visit) -> Response:
    page = await visit.page_of(f"{visit.namespace_path}/credential-sources", CredentialSource, SOURCES_ON_A_PAGE)
    return visit.show("credential_sources", sources=page.data, next_cursor=page.next_cursor)


async def _secrets(visit: Visit) -> Document:
    secret_id = await visit.namespace.secrets.id_of(visit["secret"])
    return {"secrets": {"api_key": secret_ref(visit, secret_id)}}


async def create(visit: Visit) -> Response:
    body = {"name": visit["name"], "type": "openai"} | await _secrets(visit)
    return done(f"The gateway holds the key of {(await visit.namespace.credential_sources.create(body)).name}.")


async def update(visit: Visit) -> Response:
    body = await _secrets(visit) if visit["secret"] else {}
    source = await visit.namespace.credential_sources.update(visit.step("sourceId"), body)
    return done(f"The gateway has the present key of {source.name}.")


async def withdraw(visit: Visit) -> Response:
    agent_id = await visit.namespace.agents.id_of(visit["agent"])
    withdrawal = await visit.namespace.credential_sources.withdraw(visit.step("sourceId"), agent_id)
    if withdrawal.state == "revoked":
        return done("The source is withdrawn: the Agent can no longer use it.")
    return done("The withdrawal is under way. Ask again to see whether it has ended.")


async def delete(visit: Visit) -> Response:
    await visit.namespace.credential_sources.delete(visit.step("sourceId"))
    return done("The gateway no longer holds the key.")


PAGES = [
    Page("GET", "credential-sources", listing),
    Page("POST", "credential-sources", create),
    Page("POST", "credential-sources/{sourceId}", update),
    Page("POST", "credential-sources/{sourceId}/withdraw", withdraw),
    Page("POST", "credential-sources/{sourceId}/delete", delete),
]
