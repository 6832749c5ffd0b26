"""GitHub's REST and GraphQL APIs, as gh uses them.

What an Agent can do here is bounded by the token: one repository, and the profile's permissions. Under a push
allow-list that token cannot write contents, so GitHub itself refuses to move a ref. Our own refusals come first
because they can say why.
"""

import json
import re
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import unquote, unquote_plus

from aiohttp import web

from clawplane.drivers.github.registry import Allowance
from clawplane.proxy.repositories.exchange import Exchange, RefusedError
from clawplane.streams import read_at_most

_PASSED = (
    *("accept", "content-type", "graphql-features", "if-match", "if-modified-since", "if-none-match"),
    *("time-zone", "user-agent", "x-github-api-version"),
)
_RETURNED = re.compile(
    r"cache-control|content-(type|disposition)|etag|last-modified|link|location|retry-after"
    r"|x-(ratelimit-.*|github-(media-type|request-id)|accepted-github-permissions)"
)
# Paging links name a repository by its ID.
_OF_A_REPOSITORY = re.compile(r"/(?:repos/(?P<name>[^/]+/[^/]+)|repositories/(?P<id>[0-9]+))(?P<rest>/.*)?", re.DOTALL)
_OF_NO_REPOSITORY = re.compile(r"/(|meta|rate_limit|search/\w+)")
_WRITES_NO_REF = re.compile(r"/(issues|labels|milestones|pulls(?!/[^/]+/(merge|update-branch)))(/.*)?")
# A GraphQL name cannot be escaped or split, so a search for the word finds every use.
_MOVES_A_REF = re.compile(
    r"\b(createCommitOnBranch|createLinkedBranch|(create|update|delete)Refs?|mergeBranch|updatePullRequestBranch"
    r"|(merge|enqueue|revert)PullRequest|enablePullRequestAutoMerge)\b",
    re.ASCII,
)
_CLONE_TOKEN = re.compile(rb'("temp_clone_token"\s*:\s*)"[^"]*"')


async def serve(exchange: Exchange, target: str) -> web.Response:
    path, method = unquote(target.partition("?")[0]).lower(), exchange.request.method
    body = await exchange.body(exchange.broker.limits.api_input_bytes)
    reads = method in ("GET", "HEAD")
    if (method, path) == ("POST", "/graphql"):
        return await _graphql(exchange, body)
    if reads and _OF_NO_REPOSITORY.fullmatch(path):
        return await _forward(exchange, _likeliest_first(exchange, unquote_plus(target))[0], target, body)
    asked = _OF_A_REPOSITORY.fullmatch(path)
    if not asked or re.search(r"//|[/\\]\.\.?([/\\]|$)", path):
        raise RefusedError(
            403, "NOT_SERVED", "The broker serves the API of this Agent's repositories, and no other part."
        )
    allowance = exchange.allowance(name=asked["name"] or "", repository_id=asked["id"] or "")
    if not (reads or allowance.writes):
        raise RefusedError(403, "READ_ONLY", f"This Agent has {allowance.name} as git-read, so it can change nothing.")
    if not (reads or allowance.push_refs is None or _WRITES_NO_REF.fullmatch(asked["rest"] or "")):
        raise _refs_are_for_git()
    return await _forward(exchange, allowance, target, body)


async def _graphql(exchange: Exchange, body: bytes) -> web.Response:
    """An opaque ID does not say which repository it is of, so each is tried until GitHub knows it."""
    try:
        sent = json.loads(body)
        moves_a_ref = _MOVES_A_REF.search(sent["query"])
        text = json.dumps(sent)  # so that GitHub reads the query that we did, even if the key was there twice
    except (ValueError, TypeError, LookupError, RecursionError):
        raise RefusedError(400, "MALFORMED_QUERY", "The body must be a JSON object with a query.") from None
    if "tempCloneToken" in sent["query"]:
        raise RefusedError(403, "NOT_SERVED", "tempCloneToken is a credential, which the broker does not pass on.")
    allowances, misses = _likeliest_first(exchange, text), []
    for allowance in (each for each in allowances if not moves_a_ref or each.push_refs is None):
        response = await _forward(exchange, allowance, "/graphql", text.encode())
        if not _was_out_of_reach(response):
            return response
        misses.append(response)
    if len(misses) < len(allowances):
        raise _refs_are_for_git()
    return max(misses, key=lambda each: "FORBIDDEN" in (each.text or ""))  # that came from a token that could see it


def _likeliest_first(exchange: Exchange, text: str) -> list[Allowance]:
    if not (allowances := exchange.allowances):
        exchange.allowance(repository_id=exchange.holder.bindings[0].grant.repository_id)  # says why not
    words = set(re.findall(r"[\w./-]+", text.lower()))
    named = [each for each in allowances if each.name.lower() in words or set(each.name.lower().split("/")) <= words]
    return named + [each for each in allowances if each not in named]


def _was_out_of_reach(response: web.Response) -> bool:
    """Only if nothing at all was done, so that to try another token repeats nothing."""
    try:
        answer = json.loads(response.text or "")
        kinds = {error["type"] for error in answer["errors"]}
        return bool(kinds) and kinds <= {"NOT_FOUND", "FORBIDDEN"} and not any((answer.get("data") or {}).values())
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return False


def _refs_are_for_git() -> RefusedError:
    message = "This Agent's pushes are limited to certain branches, so it cannot merge or change a ref through the API."
    return RefusedError(403, "REF_NOT_ALLOWED", message)


def _permissions(allowance: Allowance) -> Mapping[str, str]:
    return allowance.permissions if allowance.push_refs is None else {**allowance.permissions, "contents": "read"}


async def _forward(exchange: Exchange, allowance: Allowance, target: str, body: bytes) -> web.Response:
    url, limit = exchange.broker.github.addresses.api + target, exchange.broker.limits.api_response_bytes
    reply, token = await exchange.ask_github(url, allowance, _permissions(allowance), passing=_PASSED, body=body)
    with closing(reply):
        if (content := await read_at_most(reply.content.iter_any(), limit)) is None:
            raise RefusedError(502, "TOO_LARGE", f"GitHub's reply is over the broker's limit of {limit} bytes.")
    if "raw" not in reply.content_type:  # a file's own bytes are left as they are
        content = _CLONE_TOKEN.sub(rb'\1""', content)
    headers = {
        name: value
        for name, value in reply.headers.items()
        if _RETURNED.fullmatch(name.lower()) and token.value not in value
    }
    return web.Response(status=reply.status, headers=headers, body=content.replace(token.value.encode(), b"[redacted]"))
