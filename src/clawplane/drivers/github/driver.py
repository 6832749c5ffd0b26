"""The Repo Driver of the GitHub Backend. It answers from the registry, and never holds the App's key."""

import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from clawplane.contracts.repo import RepoDriver
from clawplane.credential_files import read_pem
from clawplane.documents import DocumentError
from clawplane.drivers.github.files import BadFileError
from clawplane.drivers.github.options import RepoOptions
from clawplane.drivers.github.registry import RegistryFile
from clawplane.schemas.repositories import GrantedRepository, Profile, RepositoryOption

_LONGEST_SESSION = 365 * 86_400


class GitHubRepos(RepoDriver):
    implementation = "github"

    def __init__(self, id: str, registry: RegistryFile, options: RepoOptions) -> None:
        self.id = id
        self._registry, self._options = registry, options
        self._authority = _certificates_in(Path(options.public_ca_path))

    @property
    def backend_id(self) -> str:
        return self._registry.current().backend_id

    @property
    def session_seconds(self) -> int:
        most = self._registry.current().maximum_duration_seconds
        return min(self._options.session_duration_seconds, most, _LONGEST_SESSION)

    def options(self, namespace_id: str) -> Sequence[RepositoryOption]:
        return [
            RepositoryOption(
                repository_ref=each.repository_ref,
                display_name=each.repository,
                description=each.description,
                allowed_profiles=policy.profiles,
            )
            for each in self._registry.current().repositories
            if (policy := each.policy_for(namespace_id))
        ]

    def resolve(self, namespace_id: str, repository_ref: str, profile: Profile) -> GrantedRepository | None:
        allowance = self._registry.current().allowance(namespace_id, repository_ref, profile)
        return allowance.granted if allowance else None

    def certificate_authority(self) -> str:
        with suppress(BadFileError):  # it may be in the middle of being replaced
            self._authority = _certificates_in(Path(self._options.public_ca_path))
        return self._authority


def _certificates_in(path: Path) -> str:
    """Agents are given these, so a private key that shares their file is left behind."""
    try:
        found = re.findall(r"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----", read_pem(path), re.ASCII)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="\n".join(found))
    except DocumentError as error:
        raise BadFileError(f"{error}.") from None
    except (ssl.SSLError, ValueError):
        raise BadFileError(f"{path}: must hold the PEM certificate of the CA that signed the broker's.") from None
    return "\n".join(found) + "\n"
