"""A pod restarts when its template's digest changes. So a released edition must give the same digests for ever."""

from dataclasses import replace

import pytest

from clawplane.operator.render.inputs import EDITION, Sources
from clawplane.operator.render.objects import render
from tests.support.specs import ON, instance

FULL = {
    "config": {"mergeMode": "merge", "raw": {"gateway": {"controlUi": {"allowedOrigins": ["https://a.example"]}}}},
    "workspace": {"initialFiles": {"SOUL.md": "One."}, "fileUpdatePolicy": "Replace"},
    "skills": ["weather", "npm:tool"],
    "plugins": ["npm:plugin"],
    "runtimeDeps": {"pnpm": True, "python": True},
    "security": {"caBundle": {"secretName": "authorities"}},
    "storage": {"fixOwnership": True},
    "probes": {"diskReadiness": ON},
    "sidecars": [{"name": "mine", "image": "i"}],
    "ollama": ON | {"models": ["one"]},
    **dict.fromkeys(("selfConfigure", "chromium", "tailscale", "netbird", "webTerminal"), ON),
}
DIGESTS = {1: ["41569df29b9e472e", "2395120d26e5d78a"], 2: ["41569df29b9e472e", "c80a92062b7957e7"]}


@pytest.mark.parametrize("edition", range(1, EDITION + 1))
def test_an_edition_renders_the_pod_that_it_always_did(edition):
    subjects = [replace(instance(spec), edition=edition) for spec in ({}, FULL)]
    assert [render(each, Sources()).template_digest for each in subjects] == DIGESTS[edition]
