"""No field of the spec is without effect."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from clawplane.operator.crd.selfconfig import SelfConfigSpec
from clawplane.operator.crd.status import UpdateStatus
from clawplane.operator.lifecycle.bucket import Bucket
from clawplane.operator.lifecycle.deletion import backup_seconds
from clawplane.operator.lifecycle.job_specs import Replica, Workshop
from clawplane.operator.lifecycle.jobs import Progress
from clawplane.operator.lifecycle.schedule import scheduled_task
from clawplane.operator.lifecycle.update_machine import Facts, advance, is_due
from clawplane.operator.render.objects import all_objects
from clawplane.operator.render.secrets import generated_secrets
from clawplane.operator.selfconfig.decision import RefusedError, check_allowed
from clawplane.operator.validation import validate
from tests.support.specs import EVERYTHING, SOURCES, fields, instance, values_of, with_value

# Some fields count only where others are off, or on.
BASES = [
    EVERYTHING | {"autoUpdate": {"enabled": True}},
    with_value(EVERYTHING, ("availability", "autoScaling", "enabled"), True),
    with_value(EVERYTHING, ("networking", "ingress", "security", "rateLimiting", "enabled"), True),
    with_value(EVERYTHING, ("workspace", "fileUpdatePolicy"), "Replace"),
]
FIELDS = {".".join(path): (path, field) for path, field in fields()}
del FIELDS["restoreFrom"], FIELDS["storage.persistence.orphan"]  # they change no object; the cluster tests cover them


def objects(subject):
    return all_objects(subject, SOURCES)


def may_add_skills(subject):
    try:
        return check_allowed(SelfConfigSpec.model_validate({"instanceRef": "a", "addSkills": ["x"]}), subject.spec)
    except RefusedError as refusal:
        return refusal.phase


def cron_job(subject):
    shop = Workshop(subject, "team", Bucket({}, "1", has_keys=False, keys_to_copy={}), "rclone")
    return shop.cron_job(scheduled_task(subject, "backups", Replica("a-data")), paused=False)


def course_of_an_update(subject):
    """What the machine does at each of its decisions."""
    then = "2026-01-01T00:00:00Z"
    facts = Facts(now=datetime.fromisoformat(then), settings=subject.spec.auto_update, tag="1.0", backup_path="b")
    idle = UpdateStatus(currentVersion="1.0", latestVersion="1.1", lastCheckTime=then)
    judging = UpdateStatus(updatePhase="HealthCheck", pendingVersion="1.0", previousVersion="0.9", lastUpdateTime=then)
    later = [replace(facts, now=facts.now + timedelta(minutes=minutes)) for minutes in (10, 100)]
    return [(is_due(idle, each), advance(idle, each, Progress()), advance(judging, each, Progress())) for each in later]


ELSEWHERE = {
    **{name: cron_job for name in FIELDS if name.startswith("backup.")},
    **{name: course_of_an_update for name in FIELDS if name.startswith("autoUpdate.")},
    "backup.timeout": backup_seconds,
    "selfConfigure.allowedActions": may_add_skills,
    "networking.ingress.security.basicAuth.username": lambda subject: generated_secrets(subject)[-1].contents()[
        "username"
    ],
    "config.format": validate,  # JSON5 is read under either value
}


@pytest.mark.parametrize("name", FIELDS)
def test_each_value_of_a_field_gives_another_outcome(name):
    path, field = FIELDS[name]
    outcome, values = ELSEWHERE.get(name, objects), values_of(path, field)

    def tells_apart(base):
        outcomes = [outcome(instance(with_value(base, path, value))) for value in values]
        return all(outcomes.count(each) == 1 for each in outcomes)

    assert any(map(tells_apart, BASES))
