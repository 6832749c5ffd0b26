"""`doctor`: what is in the way, on this machine or on a server, and what to do about it."""

import platform
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from packaging.requirements import Requirement

from clawplane.cli.session import Session
from clawplane.cli.terminal import CommandError, one_line, say
from clawplane.client import ApiError, ClientError, InputError
from clawplane.client.checkup import Finding, check_namespace, check_server
from clawplane.client.discovery import find_local
from clawplane.client.saved_logins import latest_login
from clawplane.client.transport import Transport

_GET_A_KEY = "Run `clawplane login`, or name a live key with --service-key-file. `up` renews its own when it starts."


async def doctor(
    *,
    directory: Annotated[Path | None, Parameter(name="--dir", help="The data directory of `up` to check.")] = None,
    session: Session,
) -> None:
    findings = [_python()]
    options, local = session.options, find_local()
    is_elsewhere = bool(options.url or (local is None and not options.service_key_file and latest_login()))
    if directory or not is_elsewhere:
        from clawplane.local.checkup import check_machine

        findings += await check_machine(directory)
    if is_elsewhere or local:
        findings += await _server(session)

    if options.output == "table":
        _print(findings)
    else:
        session.show([asdict(finding) for finding in findings], {})
    if failed := dict.fromkeys(finding.check for finding in findings if finding.status == "failed"):
        raise CommandError(f"These checks failed: {', '.join(failed)}.")


def _python() -> Finding:
    """Installing something else beside Clawplane can replace a library that it needs."""
    needs = [need for need in map(Requirement, metadata.requires("clawplane") or []) if need.marker is None]
    if unmet := [str(need) for need in needs if not _is_installed(need)]:
        remedy = "Install Clawplane again, in a virtual environment of its own."
        return Finding("python", "failed", f"Clawplane needs {', '.join(unmet)}.", remedy)
    return Finding("python", "ok", f"Python {platform.python_version()} has every library that Clawplane needs.")


def _is_installed(need: Requirement) -> bool:
    try:
        return need.specifier.contains(metadata.version(need.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False


async def _server(session: Session) -> list[Finding]:
    """Each check needs the one before it to have passed."""
    transport = Transport(session.url, None, session.timeout_seconds, session.trusted_bundle)
    try:
        server = await check_server(transport)
    finally:
        await transport.close()
    if server.status == "failed":
        return [server]
    try:
        client = session.client
    except (CommandError, InputError) as error:
        return [server, Finding("key", "failed", str(error), _GET_A_KEY)]
    try:
        findings = await check_namespace(await client.namespace(session.options.namespace))
    except ClientError as error:
        if isinstance(error, ApiError) and error.status == 401:
            return [server, Finding("key", "failed", error.message, _GET_A_KEY)]
        return [server, Finding("namespace", "failed", str(error), "Name one that you may read with --namespace.")]
    return [server, Finding("key", "ok", "The server accepts it."), *findings]


def _print(findings: list[Finding]) -> None:
    width = max(len(finding.check) for finding in findings)
    for finding in findings:
        say(f"{finding.status:7}  {finding.check:{width}}  {one_line(finding.detail)}")
        if finding.remedy:
            say(f"{'':7}  {'':{width}}  -> {one_line(finding.remedy)}")
