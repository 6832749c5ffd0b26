"""Calls to ChatGPT's Admin API. Its replies may quote the key or a token, so no error repeats one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import aiohttp
from yarl import URL

from clawplane.contracts import DependencyUnavailableError
from clawplane.contracts.service_account import ProviderRefusedError
from clawplane.credential_files import read_token
from clawplane.documents import UnusableFileError
from clawplane.openclaw.values import section, text
from clawplane.schemas.base import Document
from clawplane.streams import read_at_most

ROOT = "https://api.chatgpt.com/v1"
SECONDS = 30
MAX_REPLY_BYTES = 4 * 1024 * 1024

_ADVICE = {
    401: "Check the admin key in the Backend's apiKeyPath.",
    403: "The admin key needs the scope chatgpt.enterprise.service_account.write in this workspace.",
    404: "Check the Backend's workspaceId, and that nobody has deleted the account at ChatGPT.",
    429: "It is limiting the admin key's rate. Try again in a minute.",
}


@dataclass(frozen=True)
class Answer:
    status: int
    body: Document
    """Empty if the reply was not a JSON object."""

    @property
    def error_code(self) -> str:
        return text(self.body, "error", "code")

    def accepted(self) -> Document:
        if 200 <= self.status < 300:
            return self.body
        refused = 400 <= self.status < 500 and self.status != 408
        advice = _ADVICE.get(self.status, "Check the workspace's policy." if refused else "Try again later.")
        message = f"ChatGPT answered {self.status}. {advice}"
        raise ProviderRefusedError(message) if refused else DependencyUnavailableError(message)


@dataclass(frozen=True)
class AdminClient:
    workspace_id: str
    key_path: Path
    """Read for each call, so that a new key needs no restart."""

    async def call(
        self, method: str, steps: Sequence[str], body: Document | None = None, query: Mapping[str, str] | None = None
    ) -> Answer:
        """`steps` lead on from the workspace's service accounts."""
        path = "".join(f"/{quote(step, safe='')}" for step in steps)
        url = URL(f"{ROOT}/manage/workspaces/{self.workspace_id}/service-accounts{path}", encoded=True)
        try:
            headers = {"authorization": f"Bearer {read_token(self.key_path)}", "accept": "application/json"}
            async with (
                aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(SECONDS)) as session,
                session.request(method, url, params=query, json=body, allow_redirects=False) as response,
            ):
                return Answer(response.status, await _document(response))
        except UnusableFileError as error:
            raise ProviderRefusedError(f"The ChatGPT Backend's apiKeyPath {error.reason}.") from None
        except aiohttp.ClientConnectorError:
            raise ProviderRefusedError("ChatGPT cannot be reached, or its certificate is not trusted.") from None
        except TimeoutError:
            raise DependencyUnavailableError(f"ChatGPT did not answer within {SECONDS} s. Try again later.") from None
        except (aiohttp.ClientError, OSError):
            raise DependencyUnavailableError("The connection to ChatGPT broke. Try again later.") from None


async def _document(response: aiohttp.ClientResponse) -> Document:
    raw = await read_at_most(response.content.iter_any(), MAX_REPLY_BYTES) or b""
    try:
        return section(json.loads(raw))
    except (ValueError, RecursionError):
        return {}
