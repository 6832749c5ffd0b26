from unittest.mock import AsyncMock

import pytest
from structlog.testing import capture_logs

from clawplane.operator.crd.instance import INSTANCE
from clawplane.operator.reconcile.events import record
from clawplane.operator.reconcile.report import Event

SUBJECT = {"metadata": {"namespace": "team", "name": "a", "uid": "1"}}


@pytest.mark.parametrize(("kind", "level"), [("Warning", "warning"), ("Normal", "info")])
async def test_an_event_is_logged_at_the_level_of_its_type(kind, level):
    with capture_logs() as logged:
        await record(AsyncMock(), INSTANCE, SUBJECT, Event(kind, "Reason", "Words."))

    assert [(line["event"], line["log_level"]) for line in logged] == [("Reason", level)]
