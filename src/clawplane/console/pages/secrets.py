"""A Namespace's Secrets. A value goes in, and is never shown again."""

from starlette.responses import Response

from clawplane.client.errors import InputError, tolerate
from clawplane.client.secrets import KeyRejectedError
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.base import Document
from clawplane.schemas.secrets import Secret

SECRETS_ON_A_PAGE, SECRETS_IN_MENU = 25, 500


async def secret_choices(visit: Visit) -> dict[str, str]:
    """Names by ID."""
    path, query = f"{visit.namespace_path}/secrets", {"limit": SECRETS_IN_MENU}
    return {secret.id: secret.name for secret in await visit.api.call("GET", path, list[Secret], query=query)}


def secret_ref(visit: Visit, secret_id: str) -> Document:
    return {"kind": "secret", "namespaceId": visit.namespace.id, "id": secret_id}


async def listing(visit: Visit) -> Response:
    page = await visit.page_of(f"{visit.namespace_path}/secrets", Secret, SECRETS_ON_A_PAGE)
    secrets, users = [], {}
    for listed in page.data:
        with tolerate(404):
            secrets.append(secret := await visit.namespace.secrets.get(listed.id))
            for agent_id in secret.consumers.agents[:3] if secret.consumers else []:
                users[agent_id] = await visit.agent_name(agent_id)
    return visit.show("secrets", secrets=secrets, users=users, next_cursor=page.next_cursor)


def _contents(visit: Visit) -> dict[str, object]:
    """A key that was pasted brings a line end or a space along. A value of several lines is kept as it is."""
    typed = visit.form.get("value", "")
    value = typed if "\n" in typed.strip() else typed.strip()
    return {"value": value, "allowedHosts": visit["hosts"].lower().replace(",", " ").split()}


async def create(visit: Visit) -> Response:
    secret = await visit.namespace.secrets.create({"name": visit["name"], **_contents(visit)})
    return done(f"{secret.name} is stored.")


async def update(visit: Visit) -> Response:
    force = bool(visit["force"])
    try:
        rotated = await visit.namespace.secrets.rotate(visit.step("secretId"), _contents(visit), force=force)
    except KeyRejectedError as error:
        raise InputError(str(error)) from None
    news = "has its new value. The model proxy uses it at once, and an Agent that holds it from its next deploy."
    return done(" ".join([rotated.secret.name, news, *rotated.warnings[:1]]))


async def delete(visit: Visit) -> Response:
    await visit.namespace.secrets.delete(visit.step("secretId"))
    return done("The Secret is deleted.")


PAGES = [
    Page("GET", "secrets", listing),
    Page("POST", "secrets", create),
    Page("POST", "secrets/{secretId}", update),
    Page("POST", "secrets/{secretId}/delete", delete),
]
