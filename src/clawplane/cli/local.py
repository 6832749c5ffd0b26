"""`up` and `runtime install`. They import server code only when they run."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from clawplane.cli.terminal import CommandError

runtime = App(name="runtime")


def up(
    *,
    directory: Annotated[Path | None, Parameter(name="--dir", help="Where the database, keys and state live.")] = None,
    port: Annotated[
        int, Parameter(help="0 picks a free one.", show_default=True, validator=validators.Number(gte=0, lte=65_535))
    ] = 3000,
    compute: Annotated[
        Literal["local", "docker"], Parameter(help="Run Agents as processes, or in containers.", show_default=True)
    ] = "local",
    no_starter: Annotated[bool, Parameter(help="Do not deploy the `starter` Agent on the first run.")] = False,
    allow_host: Annotated[
        list[str] | None,
        Parameter(metavar="HOST", consume_multiple=True, help="A private model host that the control plane may call."),
    ] = None,
    public_url: Annotated[
        str | None, Parameter(metavar="URL", help="The https:// origin of a reverse proxy on this machine.")
    ] = None,
    agent_domain: Annotated[
        str | None, Parameter(metavar="DOMAIN", help="With --public-url: serve each Agent's own UI on a host under it.")
    ] = None,
) -> None:
    from clawplane.local.errors import StartError
    from clawplane.local.up import up as run_up

    try:
        run_up(directory, port, not no_starter, allow_host or [], public_url, agent_domain, compute == "docker")
    except StartError as error:
        raise CommandError(error) from None


@runtime.command
def install(
    *,
    openclaw: Annotated[
        list[str] | None,
        Parameter(metavar="VERSION", consume_multiple=True, help="A release to fetch. By default, the one `up` runs."),
    ] = None,
) -> None:
    """Fetch PostgreSQL, Node and OpenClaw into the user's cache. `up` does this when it needs to."""
    import asyncio

    from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION, InstallError, RuntimeCache, install_runtime

    try:
        asyncio.run(install_runtime(RuntimeCache(), openclaw or [DEFAULT_OPENCLAW_VERSION]))
    except InstallError as error:
        raise CommandError(error) from None
