"""Whatever a route is sent, it answers as the OpenAPI document says, and nothing goes wrong in the server.

Each gets a request that succeeds, then schemathesis's own, and then the first again with odd values in it.
"""

import json
import re
from collections import Counter
from dataclasses import replace
from urllib.parse import quote, urlencode

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from clawplane.control.errors import ApiError
from clawplane.control.http.route import ID_PATTERNS
from clawplane.control.http.screening import refuse_unsafe
from clawplane.server.api import ROUTES
from tests.conftest import FENCED
from tests.support import oddities
from tests.support.full_plane import Scene, full_plane, no_surprise
from tests.support.good_requests import IDS, good_request, staged
from tests.support.needs import need
from tests.support.oddities import DEPTH, SEED, some

pytestmark = pytest.mark.slow

CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
ALWAYS = {"models.discover": [("body", ["baseUrl"], "http://xn--/")]}
"""Changes that have broken a route."""
PREFIXES = {pattern.pattern[1:].partition("_")[0]: name for name, pattern in ID_PATTERNS.items()}
del PREFIXES["cs"]  # a credential source can be made only while there is an OpenShell


@pytest.fixture(scope="module")
def shared(cluster, tmp_path_factory):
    need(FENCED, "Generated requests hold URLs, and this machine allows no network namespace to fence them with")
    with full_plane(cluster, tmp_path_factory.mktemp("plane")) as world:
        yield Scene(world)


@pytest.fixture(scope="module")
def schema(shared):
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    return schemathesis.openapi.from_dict(shared.api.get("/openapi.json").json, config=config)


@pytest.fixture(scope="module")
def statuses():
    yield (counts := Counter())
    print(f"\n{counts.total()} requests. By status: {dict(sorted(counts.items()))}")


class Caller:
    def __init__(self, scene, route, operation, statuses):
        self.scene, self.route, self.operation, self.statuses = scene, route, operation, statuses
        self.session = requests.Session()
        self.session.trust_env = False
        self._good, self.faults = None, []

    @property
    def good(self):
        self._good = self._good or good_request(self.scene, self.route)
        return self._good

    def send(self, request):
        route = self.route
        self.scene.live.sql("DELETE FROM occ.rate_limits")
        path = route.path.format(
            **{name: quote(str(each), "", errors="surrogatepass") for name, each in request.path.items()}
        )
        query = urlencode(request.query, doseq=True, errors="surrogatepass")
        content = request.body if isinstance(request.body, bytes | None) else json.dumps(request.body)
        headers = request.api.headers | {"content-type": route.upload or "application/json"}
        answer = self.session.request(
            route.method, f"{request.api.url}{path}?{query}", data=content, headers=headers, allow_redirects=False
        )
        self.statuses[answer.status_code] += 1
        if fault := self._fault_in(answer):
            self.faults.append(f"{path[-80:]}?{query[:200]} {content!a:.600} gave {answer.text:.200}: {fault}")
        if answer.ok and route.method != "GET":
            self._good = None if route.body else self._good  # its name is taken now, or its version is stale
        return answer

    def _fault_in(self, answer):
        if answer.status_code == 500 or "Another request changed" in answer.text:  # a constraint, where no check was
            return "unhandled"
        try:
            self.operation.Case(path_parameters=self.good.path).validate_response(answer, checks=CHECKS)
        except FailureGroup as group:
            return " ".join(f"{each.title}: {each.message:.300}" for each in group.exceptions)


def with_real_ids(scene, node, name=None):
    """A generated ID names nothing, and would get no further than 404."""
    match node:
        case dict():
            return {key: with_real_ids(scene, item, key) for key, item in node.items()}
        case list():
            return [with_real_ids(scene, item) for item in node]
        case str() if (found := re.fullmatch(r"([a-z]+)_[-0-9a-f]{36}", node)) and found[1] in PREFIXES:
            return IDS[PREFIXES[found[1]]](scene)
        case str() if name in ("roleId", "servicePrincipalId", "userId"):
            return IDS[name](scene)
    return node


def generated(operation, path):
    """Cases that the document allows, and cases that it does not."""
    cases = []

    @seed(SEED)
    @settings(max_examples=DEPTH + 1, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(*(operation.as_strategy(mode, path_parameters=path) for mode in schemathesis.GenerationMode))
    def collect(allowed, refused):
        cases.extend([allowed, refused])

    collect()
    return cases[2:]  # the first pair is the simplest there is, whatever the seed


def odd_changes(route, good):
    """Each is a part of the request, a place in it, and what to put there."""
    for name in route.parameters[-1:]:
        yield from (("path", [name], text) for text in oddities.TEXTS if text)
    for name in [field.alias for field in route.query.model_fields.values()] if route.query else []:
        texts = {"cursor": oddities.CURSORS, "since": oddities.TIMES, "until": oddities.TIMES}.get(name, oddities.TEXTS)
        yield from (("query", [name], text) for text in texts)
    if route.body:
        yield from (("body", ["cursor"], text) for text in oddities.CURSORS if "cursor" in route.body.model_fields)
        for path, value in oddities.places(good.body):
            yield from (("body", path, odd) for odd in oddities.instead_of(value))


def changed(request, part, path, value):
    return replace(request, **{part: oddities.with_value(getattr(request, part), path, value)})


def reaches_the_handler(route, good, change):
    part, path, _ = change
    if part == "path":
        return path[0] not in ID_PATTERNS
    try:
        refuse_unsafe(value := getattr(changed(good, *change), part))
        getattr(route, part).model_validate_json(json.dumps(value), strict=part == "body")
    except (ApiError, ValueError):
        return False
    return True


def test_the_document_has_no_operation_but_these(schema):
    described = [each.ok().definition.raw["operationId"] for each in schema.get_all_operations()]
    assert sorted(described) == sorted(route.action for route in ROUTES)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.action)
def test_a_route_answers_as_described(shared, schema, statuses, route):
    operation = schema[route.path][route.method]
    with no_surprise(), staged(shared, route) as scene:
        caller = Caller(scene, route, operation, statuses)
        expected = 409 if route.action == "installation.bootstrap" else route.status  # no server runs before that
        first = caller.send(caller.good)
        assert first.status_code == expected, first.text

        if route.body or route.query:
            for case in generated(operation, caller.good.path):
                parts = {"query": case.query or {}} | ({"body": case.body} if route.body else {})
                parts = with_real_ids(scene, parts)
                caller.send(replace(caller.good, **parts))
                # One field at a time, so that the rest do not get it refused.
                fields = [
                    (part, *each) for part, made in parts.items() if isinstance(made, dict) for each in made.items()
                ]
                for part, name, value in some(fields, 1, route.action):
                    caller.send(changed(caller.good, part, [name], value))

        odd = {True: [], False: []}
        for change in odd_changes(route, caller.good):
            odd[reaches_the_handler(route, caller.good, change)].append(change)
        refused = some(odd[False], 1, route.action) if route.body or route.query else []
        for change in some(odd[True], 1, route.action) + refused + ALWAYS.get(route.action, []):
            caller.send(changed(caller.good, *change))
        assert not caller.faults, "\n".join(caller.faults[:5])
