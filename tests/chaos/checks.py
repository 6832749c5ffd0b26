"""What must be true after a run. Each check is a pure function of the evidence, and yields a line for each fault."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from clawplane.store.database import OUTAGES
from tests.chaos.callers import PATIENCE_SECONDS

PROMPT_SECONDS = 10
_LEAVES = {"create": "stopped", "deploy": "running", "rollback": "running", "stop": "stopped", "delete": None}


def _names_of(errors):
    return {name for error in errors for name in (error.__name__, *_names_of(error.__subclasses__()))}


_OUTAGE_NAMES = _names_of(OUTAGES)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    exchanges: list
    agents: dict
    """By ID: `desired`, `active` and `candidate`."""
    revisions: dict
    """By ID: `agent_id`, `number`, and the `state` of its deploy."""
    events: list
    """The audit log, oldest first."""
    chain_links: int
    chain_faults: list
    workloads: dict
    """Agent ID to the revisions that run."""
    unfinished: list
    writes: list
    """See `witness.sql`."""
    outages: list
    absences: dict
    """An API's URL to the spans of time in which it was dead or frozen."""
    probes: list
    """(time, Agent ID, status) from the gateways of Agents that nobody changed."""
    kept_locks: list
    late_calls: int
    log: list
    """Of every API and worker."""


def acknowledged_writes_exist(seen):
    changes, requests = _changes(seen.events), defaultdict(list)
    for event in seen.events:
        requests[event.get("requestId")].append((event["action"], event["resource"]["id"]))
    for each in seen.exchanges:
        if each.action == "read" or each.status in (None, 503):  # a change that got no answer may have been made
            continue
        events, own = requests[each.request_id], (f"openclaw.agents.{each.action}", each.agent_id)
        if each.status >= 400:
            allowed = [[]]
        elif each.action == "delete" and "delete" in changes[each.agent_id]:
            allowed = [[own], []]  # to ask again for a deletion that is under way changes nothing
        else:
            allowed = [[own]]
        if events not in allowed:
            yield f"{each.action} of {each.agent_id} was answered {each.status}, and has {len(events)} audit events"
        made_a_revision = each.action in ("deploy", "rollback") and each.status == 202
        if made_a_revision and each.agent_id in seen.agents and each.made not in seen.revisions:
            yield f"revision {each.made} of {each.agent_id} was acknowledged, and is gone"


def agents_are_as_the_log_says(seen):
    """Acknowledged or not, a change and its event are both there or both missing."""
    changes = _changes(seen.events)
    for agent_id in changes.keys() | seen.agents.keys():
        last, agent = (changes[agent_id] or ["nothing"])[-1], seen.agents.get(agent_id)
        if (found := agent and agent.desired) != _LEAVES.get(last, "unknown"):
            yield f"{agent_id} is {found or 'gone'}, and the last change in the audit log is {last}"
    told = Counter((each["action"] == "reconcile", each.get("details", {}).get("revisionId")) for each in seen.events)
    for revision_id, revision in seen.revisions.items():
        asked, ended = told[False, revision_id], told[True, revision_id]
        if (asked, ended) != (1, revision.state in ("succeeded", "failed_permanent")):
            yield f"revision {revision_id} is {revision.state}, with {asked} events for asking and {ended} for its end"


def audit_chain_verifies(seen):
    yield from (f"the audit chain has a fault: {fault}" for fault in seen.chain_faults)
    if seen.chain_links != len(seen.events):
        yield f"the audit chain links {seen.chain_links} of {len(seen.events)} events"


def only_active_revisions_run(seen):
    served = sorted(
        (each.number, each.agent_id, key) for key, each in seen.revisions.items() if each.state == "succeeded"
    )
    newest = {agent_id: revision_id for _, agent_id, revision_id in served}
    for agent_id in seen.agents.keys() | seen.workloads.keys():
        agent, found = seen.agents.get(agent_id), seen.workloads.get(agent_id, [])
        wanted = [agent.active] if agent and agent.active and agent.desired == "running" else []
        if found != wanted:
            yield f"{agent_id} is {agent.desired if agent else 'deleted'}, and runs {found} instead of {wanted}"
        if agent and (agent.candidate or agent.active not in (None, newest.get(agent_id))):
            yield f"{agent_id} points at {agent.active} and {agent.candidate}, but {newest.get(agent_id)} served last"


def no_work_is_stuck(seen):
    yield from (f"work is stuck: {item}" for item in seen.unfinished)
    yield from (f"{name} was frozen in a transaction, and kept its locks" for name in seen.kept_locks)


def no_stale_worker_has_written(seen):
    """A lane is its claimer's until it is recovered, or until the transaction that releases it ends."""
    holders, releases = {}, {}
    for write in seen.writes:
        holds = holders.get(write.lane) == write.process or releases.get(write.lane) == write.transaction
        if write.what == "claim":
            if write.lane in holders:
                yield f"{write.process} claimed {write.lane}, which {holders[write.lane]} held"
            holders[write.lane] = write.process
        elif write.what != "recovery" and (not holds or write.what == "write on an expired lease"):
            yield f"{write.process} did not hold {write.lane} for its {write.what}"
        if write.what in ("recovery", "release"):
            holders.pop(write.lane, None)
            releases[write.lane] = write.transaction if write.what == "release" else None


def the_api_answers(seen):
    for each in seen.exchanges:
        request, took = f"{each.action} of {each.agent_id}", each.ended - each.began
        was_away = any(began <= each.ended and each.began <= ended for began, ended in seen.absences[each.api])
        if each.status is None and not was_away:
            yield f"{request} got no answer in {took:.0f} s, of the {PATIENCE_SECONDS} that it may take"
        elif each.status and each.status >= 500 and each.status != 503:
            yield f"{request} was answered {each.status}"
        elif _within(seen.outages, each.began, each.ended) and (each.status != 503 or took > PROMPT_SECONDS):
            yield f"{request} was answered {each.status} after {took:.1f} s while the database was down"


def running_agents_keep_serving(seen):
    silent = Counter(agent_id for _, agent_id, status in seen.probes if status != 200)
    yield from (f"nobody changed {agent_id}, and it missed {count} turns" for agent_id, count in silent.items())


def no_process_was_surprised(seen):
    for line in seen.log:
        cause = re.search(r'"cause": ?"(\w+) at ', line)
        if "INTERNAL_ERROR" in line or "Traceback" in line or (cause and cause[1] not in _OUTAGE_NAMES):
            yield f"a process logged {line}"


def the_faults_happened(seen):
    yield from (f"the run proves nothing: it has no {what}" for what, count in tally(seen).items() if not count)


def tally(seen):
    changes = Counter(each.action for each in seen.exchanges if each.status in (201, 202))
    ends = Counter(each.get("reasonCode") for each in seen.events)
    return {
        **{f"acknowledged {action}s": changes[action] for action in _LEAVES},
        "revisions that failed to serve": ends["RUNTIME_STARTUP_FAILED"],
        "expired leases": sum(write.what == "recovery" for write in seen.writes),
        "workers that found a lease lost": sum("worker.lease-lost-warning" in line for line in seen.log),
        "late Driver calls": seen.late_calls,
        "503s in an outage": sum(
            each.status == 503 and _within(seen.outages, each.began, each.ended) for each in seen.exchanges
        ),
        "turns served in an outage": sum(
            status == 200 and _within(seen.outages, at, at) for at, _, status in seen.probes
        ),
    }


CHECKS = [
    acknowledged_writes_exist,
    agents_are_as_the_log_says,
    audit_chain_verifies,
    only_active_revisions_run,
    no_work_is_stuck,
    no_stale_worker_has_written,
    the_api_answers,
    running_agents_keep_serving,
    no_process_was_surprised,
    the_faults_happened,
]


def faults_in(seen):
    return [line for check in CHECKS for line in check(seen)]


def _changes(events):
    """Agent ID to what was asked for it, in order. Each event is written under the Agent's lock."""
    changes = defaultdict(list)
    for event in events:
        if (action := event["action"].removeprefix("openclaw.agents.")) in _LEAVES:
            changes[event["resource"]["id"]].append(action)
    return changes


def _within(spans, began, ended):
    return any(first <= began and ended <= last for first, last in spans)
