import json

import pytest

from tests.support.specs import ON, Rendered


@pytest.mark.parametrize(
    ("version", "old"), [("2026.7.35", True), ("2026.2.3-1", True), ("2026.8.1", False), ("2026.10.1", False)]
)
def test_keys_that_openclaw_has_retired_go_only_to_releases_that_need_them(pod, version, old):
    rendered = Rendered({"chromium": ON})
    (pod.app / "package.json").write_text(json.dumps({"version": version}))
    pod.start(rendered.config, retiredConfig=rendered.plan["retiredConfig"])

    browser = pod.config["browser"]
    assert browser["profiles"]["chrome"].keys() == ({"cdpUrl", "color"} if old else {"cdpUrl"})
    assert ("remoteCdpTimeoutMs" in browser, "dangerouslyDisableDeviceAuth" in pod.config["gateway"]["controlUi"]) == (
        old,
        old,
    )
