"""Choosing an Agent's repositories, and seeing whether the broker still honours those that it has."""

from starlette.responses import Response

from clawplane.client import ApiError
from clawplane.console.pages.agent import AGENT, at_agent
from clawplane.console.visit import Page, Visit, done
from clawplane.schemas.repositories import Profile

PROFILES: dict[Profile, str] = {
    "git-read": "Clones, and reads issues and pull requests",
    "git-write": "Also pushes, and opens pull requests",
    "git-full": "Also opens and edits issues",
}


async def repositories(visit: Visit) -> Response:
    at, has_driver = await at_agent(visit), True
    try:
        options = await at.handle.repositories.options() if "agent:update" in at.may else []
    except ApiError as error:
        if error.code != "REPOSITORY_OPTIONS_UNAVAILABLE":
            raise
        options, has_driver = [], False
    standings = await at.handle.repositories.overview()
    return await at.show(
        "agent/repositories",
        options=options,
        standings=standings,
        profiles=PROFILES,
        has_driver=has_driver,
        etag=at.etag,
    )


async def save(visit: Visit) -> Response:
    """The form has a field for each repository that stays, so one save can drop several that were withdrawn."""
    at = await at_agent(visit)
    chosen = {name.removeprefix("ref:"): value for name, value in visit.form.items() if name.startswith("ref:")}
    bindings = [{"repositoryRef": ref, "profile": profile} for ref, profile in chosen.items() if profile]
    change = {"configurationId": at.agent.configuration_id, "repositoryBindings": bindings}
    await visit.namespace.agents.update(at.agent.id, change, if_match=visit["etag"] or None)
    return done("The draft's repositories are saved. Deploy to use them.")


PAGES = [Page("GET", AGENT + "/repositories", repositories), Page("POST", AGENT + "/repositories", save)]
