import pytest

from clawplane.operator.packs.model import Pack
from clawplane.operator.render.config import UnreadableConfigError
from clawplane.operator.render.inputs import Sources
from tests.support.specs import ON, Rendered

FROM_A_MAP = {"config": {"configMapRef": {"name": "mine"}}}


def config_of(raw, **spec):
    return Rendered({"config": {"raw": raw}, **spec}).config


def from_text(text):
    return Rendered(FROM_A_MAP, Sources({"mine": {"openclaw.json": text}}))


def test_an_empty_config_gets_what_the_pod_needs():
    assert config_of({})["gateway"] == {
        "mode": "local",
        "bind": "loopback",
        "auth": {"mode": "token", "token": "${OPENCLAW_GATEWAY_TOKEN}"},
        "trustedProxies": ["127.0.0.0/8"],
        "controlUi": {"allowedOrigins": ["http://127.0.0.1:18789", "http://localhost:18789"]},
    }


@pytest.mark.parametrize("own", [{}, {"enabled": True}, {"enabled": False}, {"endpoint": "http://mine:4318"}])
def test_each_telemetry_setting_is_filled_in_when_absent(own):
    expected = {"enabled": True, "metrics": True, "endpoint": "http://localhost:4318"} | own
    assert config_of({"diagnostics": {"otel": own}} if own else {})["diagnostics"]["otel"] == expected


def test_the_users_values_win_and_ours_join_their_proxies_and_origins():
    own = {
        "bind": "lan",
        "trustedProxies": ["10.0.0.1"],
        "auth": {"token": "${MINE}"},
        "controlUi": {"allowedOrigins": ["https://mine.example", "http://localhost:18789"]},
    }
    assert config_of({"gateway": own})["gateway"] == own | {
        "mode": "local",
        "trustedProxies": ["10.0.0.1", "127.0.0.0/8"],
        "controlUi": {"allowedOrigins": ["https://mine.example", "http://localhost:18789", "http://127.0.0.1:18789"]},
    }


def test_behind_a_trusted_proxy_there_is_no_token():
    rendered = Rendered({"config": {"raw": {"gateway": {"auth": {"mode": "trusted-proxy"}}}}})
    assert rendered.config["gateway"]["auth"] == {"mode": "trusted-proxy"}
    assert "OPENCLAW_GATEWAY_TOKEN" not in rendered.variables()


def test_with_no_relay_the_gateway_listens_on_the_pod_in_openclaws_own_word():
    assert config_of({}, gateway={"enabled": False})["gateway"]["bind"] == "lan"


@pytest.mark.parametrize("odd", [None, 1, "text", [], {"auth": [], "trustedProxies": 3, "controlUi": None}])
def test_a_section_of_the_wrong_shape_is_left_for_openclaw_to_name(odd):
    config = config_of({"gateway": odd, "browser": odd}, chromium=ON)
    assert config["gateway"] == odd or odd.items() <= config["gateway"].items()


@pytest.mark.parametrize("own", [{}, {"gateway": {"controlUi": {"allowedOrigins": []}}}])
def test_origins_follow_the_ingress_the_route_and_the_list(own):
    ingress = {"hosts": [{"host": "a.example"}, {"host": "b.safe.example"}], "tls": [{"hosts": ["*.safe.example"]}]}
    networking = {"ingress": ingress, "httpRoute": ON | {"hostnames": ["c.example"]}}
    config = config_of(own, networking=networking, gateway={"controlUiOrigins": ["https://d.example"]})
    origins = [origin for origin in config["gateway"]["controlUi"]["allowedOrigins"] if "18789" not in origin]
    assert origins == ["http://a.example", "https://b.safe.example", "https://c.example", "https://d.example"]


def test_a_browser_profile_with_a_port_gets_no_address():
    profiles = config_of({"browser": {"profiles": {"chrome": {"cdpPort": 9333}}}}, chromium=ON)["browser"]["profiles"]
    assert profiles == {"chrome": {"cdpPort": 9333}, "default": {"cdpUrl": "${OPENCLAW_CHROMIUM_CDP}"}}


def test_a_packs_entries_yield_to_the_users():
    spec = {"skills": ["pack:a/b/c"], "config": {"raw": {"skills": {"entries": {"one": {"enabled": False}}}}}}
    rendered = Rendered(spec, Sources(packs={"": Pack(config={"one": ON, "two": ON})}))
    assert rendered.config["skills"]["entries"] == {"one": {"enabled": False}, "two": ON}


@pytest.mark.parametrize(
    "text",
    [
        b"// mine\r\n{ui: {name: '\xc3\xa9',},}",
        '{"ui": {"name": "é"}}'.encode("utf-8-sig"),
        '{"ui": {"name": "é"}}'.encode("utf-16"),
    ],
)
def test_a_config_as_people_save_it_is_enriched_like_a_clean_one(text):
    assert from_text(text).objects == from_text('{"ui": {"name": "é"}}'.encode()).objects


@pytest.mark.parametrize(
    ("text", "cause"), [(b"[]", "one object"), (b'{"key": sk-secret}', "line 1"), (b"\xe9\xe9{", "UTF-8")]
)
def test_an_unreadable_config_is_named_and_not_quoted(text, cause):
    with pytest.raises(UnreadableConfigError, match=f"ConfigMap mine, key openclaw.json.*{cause}") as raised:
        from_text(text)
    assert "sk-secret" not in str(raised.value)
