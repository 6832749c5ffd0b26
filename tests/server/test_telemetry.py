"""The JSON log and the metrics."""

import ast
import asyncio
import logging
import socket
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import clawplane
from clawplane.control.background import repeat
from clawplane.control.logs import log
from clawplane.control.metrics import Metrics
from clawplane.server.logs import log_as_json
from clawplane.server.metrics import STATES, fleet_gauges, serving_metrics
from clawplane.testing.waiting import until
from tests.support.background import in_background


def test_a_line_holds_only_listed_and_harmless_fields(logged):
    log_as_json("api", "warn")
    log.info("http.completed")
    log.warning("a-warning", status=200, body="a", code="sk-" + "a" * 20, cause="x" * 513, route={}, workId="a\nb")
    logging.getLogger("aiohttp").error("quotes hunter2", exc_info=ValueError("hunter2"))
    own, library = logged()
    assert own.pop("time").endswith("Z")
    assert own == {"severity": "WARN", "service": "api", "event": "a-warning", "status": 200, "workId": "a\nb"}
    assert (library["severity"], library["event"], library["logger"]) == ("ERROR", "library.error", "aiohttp")
    assert "hunter2" not in str(library)


async def test_a_chore_logs_what_its_tasks_raised_once(logged):
    log_as_json("worker")
    outcomes = iter([*[ExceptionGroup("tasks", [ConnectionError()])] * 2, asyncio.CancelledError()])

    async def step():
        raise next(outcomes)

    with pytest.raises(asyncio.CancelledError):
        await repeat(step, 0, failure_event="worker.error")
    [line] = logged()
    assert line["cause"].startswith("ConnectionError")


def fields_logged(function):
    """The keywords of its calls of `log`, or of a name that it binds to one. With `**`, the keys of its dicts."""
    nodes = list(ast.walk(function))

    def uses_log(tree):
        return any(isinstance(each, ast.Name) and each.id == "log" for each in ast.walk(tree))

    aliases = {ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign) and uses_log(node.value)}
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    keywords = {
        kw.arg for call in calls if uses_log(call.func) or ast.unparse(call.func) in aliases for kw in call.keywords
    }
    if None in keywords:
        keys = (key for node in nodes if isinstance(node, ast.Dict) for key in node.keys)
        keywords |= {key.value for key in keys if isinstance(key, ast.Constant)}
    return keywords - {None}


def test_no_field_that_the_code_logs_is_dropped(logged):
    sources = (path.read_text() for path in Path(clawplane.__file__).parent.rglob("*.py"))
    modules = [ast.parse(text) for text in sources if "from clawplane.control.logs import log" in text]
    functions = (
        node
        for module in modules
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    fields = set().union(*map(fields_logged, functions))
    assert {"elapsedMs", "left", "message"} <= fields

    log_as_json("api")
    log.info("an-event", **dict.fromkeys(fields, "text"))
    [line] = logged()
    assert fields - line.keys() == set()


def test_the_metrics_follow_an_agent_through_its_life(start_plane):
    metrics = Metrics("worker")
    live = start_plane(metrics=metrics, worker=None, serves_runtime_logs=False)
    api, refresh, listener = live.api, fleet_gauges(metrics, live.plane.db), socket.create_server(("127.0.0.1", 0))

    async def on_the_planes_loop():
        live.run(refresh())

    def scrape():
        with urllib.request.urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}/metrics") as answer:
            return answer.read().decode()

    def value(name, **labels):
        samples = (sample for family in text_string_to_metric_families(scrape()) for sample in family.samples)
        return sum(each.value for each in samples if each[:2] == (name, labels | {"service": "worker"}))

    def state():
        (found,) = (each for each in STATES if value("occ_agents", lifecycle_state=each))
        return found

    def settled(kind, outcome):
        with live.working():
            live.settle()
            # A pass is counted after its commit, so a worker that is stopped in between never counts it.
            until(lambda: value("occ_reconciliation_attempts_total", work_kind=kind, outcome=outcome))
        return state()

    with listener, in_background(serving_metrics(metrics, listener, on_the_planes_loop)):
        agent = api.new_agent()
        assert state() == "draft"
        revision = api.deploy(agent)
        assert (state(), value("occ_work_pending")) == ("deploying", 1)
        assert value("occ_work_oldest_pending_age_seconds") > 0
        assert (settled("agent_revision", "success"), value("occ_work_pending")) == ("running", 0)
        logs = api.get(f"agents/{agent['id']}/deployments/{revision['id']}/runtime/logs?source=gateway")
        assert logs.outcome == (501, "NOT_IMPLEMENTED")
        api.post(f"agents/{agent['id']}/stop")
        assert (state(), settled("agent_stop", "success")) == ("stopping", "stopped")
        api.deploy(agent)
        live.sql("UPDATE occ.controller_work SET actor_id = 'nobody' WHERE completed_at IS NULL")
        assert settled("agent_revision", "permanent") == "failed"

        for outcome in "success", "permanent":
            assert value("occ_reconciliation_attempts_total", work_kind="agent_revision", outcome=outcome) == 1
        for operation in "deploy", "stop":
            assert value("occ_agent_operation_duration_seconds_count", operation=operation) == 1
        api.send("PURGE", "/nowhere")
        until(lambda: value("occ_http_requests_total", route="unmatched", method="OTHER", status_class="4xx"))
        assert value("occ_process_resident_memory_bytes") > 0
        assert api.namespace_id not in scrape()

        live.sql("ALTER TABLE occ.agents RENAME TO gone")
        with pytest.raises(urllib.error.HTTPError, match="503"):
            scrape()
