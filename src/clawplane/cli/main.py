"""The entry point: finds the command, runs it, and turns any failure into one line."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Group, Parameter

from clawplane.cli.options import Options
from clawplane.cli.terminal import CommandError, complain

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE

_EVERYDAY, _RESOURCES, _SETUP = (
    Group(name, sort_key=order) for order, name in enumerate(("Everyday", "Resources", "Setup"))
)
_COMMANDS = [
    (_EVERYDAY, "up", "local:up", "Run the whole control plane on this machine."),
    (_EVERYDAY, "apply", "apply:apply", "Create or update the Agents in a file."),
    (_EVERYDAY, "import", "importing:import_agent", "Make an Agent of an OpenClaw that you already have."),
    (_EVERYDAY, "chat", "chat:chat", "Talk to an Agent."),
    (_EVERYDAY, "status", "status:status", "Show what each Agent is doing now."),
    (_EVERYDAY, "usage", "usage:usage", "Show what models have cost."),
    (_EVERYDAY, "budget", "usage:budget", "Cap what a Namespace, or one Agent, spends on models."),
    (_EVERYDAY, "upgrade", "upgrades:upgrade", "Move Agents to another OpenClaw version, in waves."),
    (_EVERYDAY, "share", "sharing:share", "Share a Namespace, or one Agent."),
    (_EVERYDAY, "unshare", "sharing:unshare", "Take a share away."),
    (_EVERYDAY, "shares", "sharing:shares", "List who a Namespace, or one Agent, is shared with."),
    (_EVERYDAY, "console", "login:console", "Print a link that signs you in to the console of `up`."),
    (_EVERYDAY, "login", "login:login", "Act as yourself on a server, once you approve it in a browser."),
    (_EVERYDAY, "logout", "login:logout", "Revoke the token that `login` saved."),
    (_RESOURCES, "account", "accounts:account", "Invite people, reset their passwords and disable them."),
    (_RESOURCES, "agent", "agents:agent", "Deploy, inspect and stop Agents."),
    (_RESOURCES, "audit", "audit:audit", "Read, export and verify the audit log."),
    (_RESOURCES, "channel", "channels:channel", "Put an Agent on Slack, Telegram or Discord, and let people in."),
    (_RESOURCES, "chatgpt-login", "service_accounts:chatgpt_login", "Let a dedicated Agent use your ChatGPT plan."),
    (_RESOURCES, "configuration", "resources:configuration", "Manage native OpenClaw configs."),
    (_RESOURCES, "credential-source", "credential_sources:source", "Manage keys that a Credential Gateway holds."),
    (_RESOURCES, "iam", "resources:iam", "Manage and explain who may do what."),
    (_RESOURCES, "installation", "resources:installation", "Show the Installation, check its file, or reseal Secrets."),
    (_RESOURCES, "namespace", "resources:namespace", "Manage tenants."),
    (_RESOURCES, "preset", "resources:preset", "Manage templates for Agents."),
    (_RESOURCES, "plugin", "plugins:plugin", "Find plugins, and give them to Agents."),
    (_RESOURCES, "repository", "repositories:repository", "Give Agents access to GitHub repositories."),
    (_RESOURCES, "secret", "resources:secret", "Manage values that can be used and never read back."),
    (_RESOURCES, "service-account", "service_accounts:service_account", "Manage ChatGPT accounts for Agents."),
    (_RESOURCES, "service-key", "service_keys:service_key", "Issue, list and revoke API keys."),
    (_RESOURCES, "webhook", "webhooks:webhook", "Be told of outages, budgets and failures."),
    (_RESOURCES, "snapshot", "snapshots:snapshot", "Save an Agent's state, restore it, or move it elsewhere."),
    (_SETUP, "doctor", "doctor:doctor", "Find what is wrong here or on a server, and say what to do."),
    (_SETUP, "dev", "dev:dev", "Run the control plane in containers, from a checkout."),
    (_SETUP, "migrate", "server:migrate", "Bring a production database to this release's schema."),
    (_SETUP, "bootstrap", "server:bootstrap", "Create the Installation and its first administrator."),
    (_SETUP, "recover", "server:recover", "On the server, enable an account and print a link to reset it."),
    (_SETUP, "serve", "server:serve", "Run the API, a worker or the model proxy in production."),
    (_SETUP, "operator", "operator:operator", "Run OpenClawInstance resources on Kubernetes."),
    (_SETUP, "runtime", "local:runtime", "Manage this machine's PostgreSQL, Node and OpenClaw."),
]


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _build_app().meta(sys.argv[1:] if arguments is None else arguments) or 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        return _PIPE_CLOSED
    except (CommandError, CycloptsError, OSError) as error:
        complain(error)
        return 1


def _build_app() -> App:
    app = App(
        name="occ" if Path(sys.argv[0]).name == "occ" else "clawplane",
        help="Run fleets of OpenClaw agents.",
        version=_version,
        default_parameter=Parameter(negative=(), show_default=False),
        exit_on_error=False,
        print_error=False,
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for order, (group, name, target, summary) in enumerate(_COMMANDS):
        app.command(f"clawplane.cli.{target}", name=name, help=summary, group=group, sort_key=order)
    app["--help"].group = app["--version"].group = _SETUP

    @app.command(group=_SETUP)
    def completion(shell: Literal["bash", "zsh", "fish", "powershell"], /) -> None:
        """Print a shell's completion script."""
        print(app.generate_completion(shell=shell), flush=True)

    @app.meta.default
    def launch(
        *words: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)], options: Options | None = None
    ) -> Any:
        command, bound, unparsed = app.parse_args(words)
        if "session" not in unparsed:
            return command(*bound.args, **bound.kwargs)
        from clawplane.cli.session import run

        return run(options or Options(), lambda session: command(*bound.args, **bound.kwargs, session=session))

    return app


def _version() -> str:
    from importlib.metadata import version

    return version("clawplane")
