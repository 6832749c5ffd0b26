"""A revision that takes over a running gateway is the heir of the one that started it, its founder.

A container cannot change its mounts, so the workload goes on from the founder's folder, through crashes and reboots.
That folder is given the heir's config and a record of whose it now is, and it stays for as long as the workload does.
"""

import json
import time
from dataclasses import replace

from clawplane.contracts import Launch, Revision
from clawplane.drivers.compute import reloads
from clawplane.drivers.compute.diagnostics import caller
from clawplane.drivers.compute.embedded import read_secrets
from clawplane.drivers.compute.hosted.berth import HEIR, Berth, Heir, Seat, Sighting
from clawplane.drivers.compute.hosted.bundle import Setting, gateway_config
from clawplane.drivers.compute.hosted.status import credential_of
from clawplane.drivers.compute.hosted.tunnel import answers, way_in
from clawplane.openclaw.reload import Footing, can_reload
from clawplane.openclaw.values import text


async def seat_of(berth: Berth, revision: Revision) -> Seat:
    seen = await berth.look(revision)
    if seen.run and not seen.heir:
        return Seat(revision, seen)
    survey = await berth.survey()
    if survey.running and survey.heir and revision.id in (survey.heir.revision, survey.heir.former):
        founder = replace(revision, id=survey.running)
        return Seat(founder, await berth.look(founder))
    return Seat(revision, replace(seen, run=None))


async def inherit(berth: Berth, revision: Revision, launch: Launch, own: Sighting, setting: Setting) -> Seat | None:
    """Have the running gateway be this revision's. None if it takes a start. Raises `NotReadyError`."""
    if own.run or not own.furnished:
        return None
    survey = await berth.survey()
    if survey.running is None or not (survey.owner == revision.id or reloads.follows(launch, survey.owner)):
        return None
    founder = replace(revision, id=survey.running)
    seat = Seat(founder, await berth.look(founder))
    if not (seat.seen.furnished and credential_of(seat.seen)):
        return None
    heir = seat.seen.heir
    if heir is None or heir.revision != revision.id:
        if own.stage != "trial" or (heir := await _next_heir(berth, seat, revision, launch, own)) is None:
            return None
        live = json.dumps(reloads.live_config(revision, gateway_config(revision, setting)), indent=1)
        await berth.amend(founder, {HEIR: heir.model_dump_json(), "openclaw.json": live})
    if heir.former:
        call = caller(lambda: way_in(berth, founder, seat.seen))
        if not await reloads.is_confirmed(revision, call, time.time() - heir.since):
            return None
        variables = reloads.tokens(revision, await read_secrets(revision, launch))
        heir = heir.model_copy(update={"former": None, "variables": variables})
        await berth.amend(founder, {HEIR: heir.model_dump_json()})
    return seat


async def _next_heir(berth: Berth, seat: Seat, revision: Revision, launch: Launch, own: Sighting) -> Heir | None:
    last, footing = seat.seen.heir, _footing(seat.seen)
    serving = last.revision if last else seat.folder.id
    if (last and last.former) or not footing.fixed:
        return None
    if not can_reload(replace(footing, config=last.config) if last else footing, _footing(own)):
        return None
    secrets = await read_secrets(revision, launch)
    if text(seat.seen.status, "fingerprint") != reloads.fingerprint(revision, secrets):
        return None
    if not await answers(berth, seat.folder, seat.seen, "readyz"):
        return None
    variables = (last.variables if last else {}) | reloads.tokens(revision, secrets, applied=False)
    config = _footing(own).config
    return Heir(revision=revision.id, former=serving, since=time.time(), config=config, variables=variables)


def _footing(seen: Sighting) -> Footing:
    return Footing(text(seen.footing, "fixed"), text(seen.footing, "config"))
