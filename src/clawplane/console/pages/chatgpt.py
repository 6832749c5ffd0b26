"""A Namespace's ServiceAccounts, and how a dedicated Agent gets into ChatGPT."""

from starlette.responses import Response

from clawplane.client.errors import tolerate
from clawplane.client.service_accounts import expiry_words, set_auth, use_login
from clawplane.console.pages.agent import AGENT, at_agent
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.agents import CodexTokenAuth, ServiceAccountRef, service_account_id
from clawplane.schemas.service_accounts import ServiceAccount

ACCOUNTS = "service-accounts"
ACCOUNT = ACCOUNTS + "/{accountId}"
ACCOUNTS_ON_A_PAGE, ACCOUNTS_IN_MENU = 25, 500


async def listing(visit: Visit) -> Response:
    page = await visit.page_of(f"{visit.namespace_path}/service-accounts", ServiceAccount, ACCOUNTS_ON_A_PAGE)
    issued, users = {}, {}
    for account in page.data:
        with tolerate(404):
            issued[account.id] = await visit.namespace.service_accounts.credential_status(account.id)
            for each in issued[account.id].agents:
                users[each.agent_id] = await visit.agent_name(each.agent_id)
    return visit.show("service_accounts", accounts=page.data, issued=issued, users=users, next_cursor=page.next_cursor)


async def create(visit: Visit) -> Response:
    account = await visit.namespace.service_accounts.create({"name": visit["name"]})
    return done(f"{account.name} is created. Issue its credential next.")


async def issue(visit: Visit) -> Response:
    accounts = visit.namespace.service_accounts
    account = await accounts.issue_credential(visit.step("accountId"))
    return done(f"The credential {expiry_words(await accounts.credential_status(account.id))}.")


async def rotate(visit: Visit) -> Response:
    account = await visit.namespace.service_accounts.rotate_credential(visit.step("accountId"))
    return done(f"{account.name} has a new credential. An Agent gets it with its next deploy.")


async def delete(visit: Visit) -> Response:
    await visit.namespace.service_accounts.delete(visit.step("accountId"))
    return done("The service account is deleted.")


async def of_agent(visit: Visit) -> Response:
    at = await at_agent(visit)
    page = await visit.page_of(f"{visit.namespace_path}/service-accounts", ServiceAccount, ACCOUNTS_IN_MENU)
    usable = {each.id: each.name for each in page.data if each.credential and each.credential.kind == "access_token"}
    return await at.show("agent/chatgpt", accounts=usable, account_id=service_account_id(at.agent.harness_auth))


async def choose_account(visit: Visit) -> Response:
    at, namespace = await at_agent(visit), visit.namespace
    account_id = await namespace.service_accounts.id_of(visit["account"])
    source = ServiceAccountRef(kind="service_account", namespace_id=namespace.id, id=account_id)
    await set_auth(namespace, at.agent.id, CodexTokenAuth(method="codex_pat", source=source))
    return done("The draft has the service account. Deploy to use it.")


async def start_login(visit: Visit) -> Response:
    at = await at_agent(visit)
    login = await visit.namespace.device_logins(at.agent.id).start()
    return visit.show("parts/device_code", login=login, tab=at.link, checked=False)


async def finish_login(visit: Visit) -> Response:
    at = await at_agent(visit)
    login = await visit.namespace.device_logins(at.agent.id).poll(visit["login"])
    if login.status != "ready":
        return visit.show("parts/device_code", login=login, tab=at.link, checked=True)
    await use_login(visit.namespace, at.agent.id, login.source)
    return done("The draft has your login. Deploy to use it.")


PAGES = [
    Page("GET", ACCOUNTS, listing),
    Page("POST", ACCOUNTS, create),
    Page("POST", ACCOUNT + "/issue", issue),
    Page("POST", ACCOUNT + "/rotate", rotate),
    Page("POST", ACCOUNT + "/delete", delete),
    Page("GET", AGENT + "/chatgpt", of_agent),
    Page("POST", AGENT + "/chatgpt/account", choose_account),
    Page("POST", AGENT + "/chatgpt/login", start_login),
    Page("POST", AGENT + "/chatgpt/login/finish", finish_login),
]
