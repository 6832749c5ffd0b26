import json
from pathlib import Path

import pytest

from clawplane.documents import parse_documents

HEAD = "apiVersion: openclaw.rocks/v1alpha1\nkind: OpenClawInstance\nmetadata: {name: a}\n"
EXAMPLES = sorted((Path(__file__).parents[2] / "examples/operator").glob("*.yaml"))


def documents(result):
    return [parsed.value for parsed in parse_documents(result.out, "output")]


def named(result, name):
    return next(each for each in documents(result) if each["metadata"]["name"] == name and each["kind"] == "ConfigMap")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_has_no_error(bare_cli, example):
    assert documents(bare_cli(f"operator lint -f {example}"))[0]["errors"] == []


def test_render_takes_config_maps_and_defaults_from_any_file(bare_cli):
    Path("a.yaml").write_text(HEAD + "spec: {config: {configMapRef: {name: mine}}}")
    others = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine"}, "data": {"openclaw.json": "{ui: {}}"}},
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}},
        {
            "apiVersion": "openclaw.rocks/v1alpha1",
            "kind": "OpenClawClusterDefaults",
            "metadata": {"name": "cluster"},
            "spec": {"registry": "m.example"},
        },
    ]
    result = bare_cli("operator render -f a.yaml -f -", {"kind": "List", "items": others})
    assert "ui" in json.loads(named(result, "a-config")["data"]["openclaw.json"])
    assert "m.example/openclaw/openclaw:latest" in result.out
    assert "mine, which is in no file" in bare_cli("operator render -f a.yaml").err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_renders_like_a_clean_one(bare_cli, encoding):
    spec = "spec:\n  env:\n  - name: A\n    value: é\n    valueFrom:\n  probes:\n"
    Path("a.yaml").write_text(f"---\n# mine\n{HEAD}{spec}---\n", encoding, newline="\r\n")
    clean = HEAD + "spec: {env: [{name: A, value: é}]}"
    assert bare_cli("operator render -f a.yaml").out == bare_cli("operator render -f -", clean).out


def test_text_that_kubectl_would_read_as_a_number_or_a_boolean_is_quoted(bare_cli):
    values = ["no", "1_000", "0o17", "017", "1e3", "0b1", "1:30", "2026-12-25", "~"]
    spec = {"podAnnotations": {f"k{number}": value for number, value in enumerate(values)}}
    out = bare_cli("operator render -f -", f"{HEAD}spec: {json.dumps(spec)}").out
    assert [value for value in values if f": {value}\n" in out] == []


@pytest.mark.parametrize(
    ("text", "field", "message"),
    [
        (HEAD + "spec:\n  skills: [a b]", "spec.skills.0", "must be a name"),
        (HEAD + "spec:\n  image: {tag: 2026.9}", "spec.image.tag", "quotes"),
        (HEAD + "spec:\n  resources: {limits: {cpu: 2}}", "spec.resources.limits.cpu", "quotes"),
        (HEAD + "spec:\n  env: [{name: A, value: 1}]", "spec.env.0.value", "quotes"),
        (HEAD + "spec:\n  env: [{value: a}]", "spec.env.0.name", "required"),
        (HEAD + "spec:\n  sidecars: [{name: a, imag: b}]", "spec.sidecars.0.imag", "not a known field"),
        (HEAD + "spec:\n  env: [{name: , value: a}]", "spec.env.0.name", "required"),
        (
            HEAD + "spec:\n  extraVolumeMounts: [{name: data, mountPath: }]",
            "spec.extraVolumeMounts.0.mountPath",
            "required",
        ),
        (HEAD + "spec:\n  storag: {}", "spec.storag", "not a known field"),
        (HEAD + "spec: {}\nskills: [a]", "skills", "indentation"),
        (HEAD + "\nspec: [1]", "spec", "must be an object"),
    ],
)
def test_lint_names_the_line_and_the_field(bare_cli, text, field, message):
    result = bare_cli.attempt("operator lint -f -", text)
    (error,) = documents(result)[0]["errors"]
    assert (result.code, error["at"], error["field"], error["object"]) == (
        1,
        "standard input, line 5",
        field,
        "OpenClawInstance/a",
    )
    assert message in error["message"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no OpenClawInstance"),
        ("a: b", "is no Kubernetes object"),
        ("- 1", "is no Kubernetes object"),
        (HEAD.replace("v1alpha1", "v1"), "apiVersion must be"),
        (HEAD.replace("OpenClawInstance", "OpenclawInstance"), "kind must be"),
        (HEAD.replace("{name: a}", "{}"), "metadata.name is required"),
        (HEAD + "---\nkind: Secret\nmetadata: {name: s}\ndata: {k: sk-secret}", "data.k must be base64"),
    ],
)
def test_render_refuses_what_the_api_server_would(bare_cli, text, cause):
    error = bare_cli.error("operator render -f -", text)
    assert cause in error
    assert "sk-secret" not in error


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--leader-elect=true --metrics-secure=false --enable-http2=false --zap-devel=false", "Pass --kubeconfig"),
        ("--kubeconfig absent", "absent: is no usable kubeconfig"),
        ("--watch-namespaces 'a b'", "--watch-namespaces must"),
        ("--zap-log-level loud", "--zap-log-level must"),
    ],
)
def test_run_says_what_it_lacks(bare_cli, monkeypatch, flags, cause):
    monkeypatch.setattr("structlog.configure", lambda **_: None)
    assert cause in bare_cli.error(f"operator run {flags}")


def test_every_document_is_read_as_kubectl_reads_it(bare_cli):
    spec = "spec:\n  suspended: yes\n  extraVolumes: [{name: v, secret: {secretName: s, defaultMode: 0400}}]\n"
    out = bare_cli("operator render -f -", f"{HEAD}{spec}---\n{HEAD}{spec}").out
    assert (out.count("replicas: 0"), out.count("defaultMode: 256")) == (2, 2)


def test_lint_looks_into_the_config_maps_that_it_is_given(bare_cli):
    maps = "kind: ConfigMap\nmetadata: {name: c}\ndata: {openclaw.json: '{bogus: 1}'}\n---\n"
    spec = "spec: {config: {configMapRef: {name: c}}, workspace: {configMapRef: {name: c}}}"
    (found,) = documents(bare_cli.attempt("operator lint -f -", maps + HEAD + spec))
    assert [each["field"] for each in found["errors"]] == ["spec.workspace"]
    assert "spec.config.configMapRef.bogus" in [each["field"] for each in found["warnings"]]
