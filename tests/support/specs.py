"""Specs for tests of the operator: one with everything in it, and random ones drawn from the CRD's own schema."""

import json

from clawplane.operator.crd.instance import InstanceSpec
from clawplane.operator.definitions import schema_of
from clawplane.operator.render.inputs import Instance, Sources
from clawplane.operator.render.objects import all_objects

ON = {"enabled": True}
DIGESTS = ["sha256:" + "a" * 64, "sha256:" + "b" * 64]
NAMES = ["one", "two"]
"""The Secrets, ConfigMaps and claims that these specs refer to."""

_SELECTORS = [{"matchLabels": {"app": name}} for name in NAMES]
_HARDENED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_PEERS = [["10.0.0.0/8"], ["192.168.0.0/16", "fd00::/8"]]

# Two good values for each field that its type does not settle, by the end of its path.
_VALUES = {
    "registry": ["mirror.example", "localhost:5000/team/"],
    "repository": ["example.test/one", "two"],
    "tag": ["2026.2.3", "2026.9.6"],
    "digest": DIGESTS,
    "pullSecrets": [[{"name": name}] for name in NAMES],
    "requests.cpu": ["100m", "0.2"],
    "limits.cpu": ["300m", "4"],
    "requests.memory": ["64Mi", "100M"],
    "limits.memory": ["256Mi", "8Gi"],
    "size": ["1Gi", "5Gi"],
    "sizeLimit": ["1Gi", "5Gi"],
    "minFree": ["1Mi", "1.5G"],
    "accessModes": [["ReadWriteOnce"], ["ReadWriteMany"]],
    "raw": [{"session": {"mainKey": name}} for name in NAMES],
    "overlay": [{"ui": {"seamColor": colour}} for colour in ("#fff", "#000")],
    "forcePaths": [["gateway"], ["models.providers"]],
    "initialFiles": [{"SOUL.md": "One."}, {"SOUL.md": "Two.", "a/b c.md": "é", "a--b": ""}],
    "initialDirectories": [["one"], ["tools/two"]],
    "managedFiles.path": ["SOUL.md", "two"],
    "skills": [["weather"], ["@alice/excel", "npm:@scope/tool@1.2"]],
    "plugins": [["@openclaw/matrix"], ["npm:two"]],
    "env": [
        [{"name": "A", "value": "1"}],
        [{"name": "HOME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
    ],
    "extraEnv": [[{"name": "A", "value": "1"}], [{"name": "HOME", "value": "/a"}, {"name": "HOME", "value": "/b"}]],
    "envFrom": [[{"secretRef": {"name": "one"}}], [{"configMapRef": {"name": "two"}, "prefix": "X_"}]],
    "extraArgs": [["--lang=de"], ["--disable-features=Other", "--user-agent=A B"]],
    "initContainers": [[{"name": f"first-{name}", "image": "i", "securityContext": _HARDENED}] for name in NAMES],
    "sidecars": [[{"name": name, "image": "i", "ports": [{"containerPort": 80}], "env": []}] for name in NAMES],
    "sidecarVolumes": [[{"name": name, "emptyDir": {}}] for name in NAMES],
    "extraVolumes": [[{"name": "more", "secret": {"secretName": name}}] for name in NAMES],
    "extraVolumeMounts": [[{"name": "data", "mountPath": path}] for path in ("/more", "/tmp")],
    "capabilities": [{"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}, {}],
    "additionalEgress": [[{"ports": [{"port": port}]}] for port in (5432, "http")],
    "additionalRules.apiGroups": [[""], ["apps"]],
    "additionalRules.resources": [["services"], ["statefulsets"]],
    "additionalRules.verbs": [["get"], ["list"]],
    "allowedActions": [["skills"], ["envVars"]],
    "CIDRs": _PEERS,
    "podSelector": _SELECTORS,
    "Ref": [{"name": name} for name in NAMES],
    "tolerations": [[{"key": name, "operator": "Exists"}] for name in NAMES],
    "affinity": [
        {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": name}]}}
        for name in NAMES
    ],
    "topologySpreadConstraints": [
        [{"maxSkew": 1, "topologyKey": name, "whenUnsatisfiable": "ScheduleAnyway"}] for name in NAMES
    ],
    "className": ["nginx", "traefik-internal"],
    "host": ["one.example", "two.example"],
    "hostnames": [["one.example"], ["*.two.example"]],
    "tls.hosts": [["one.example"], ["two.example"]],
    "controlUiOrigins": [["https://one.example"], ["https://two.example"]],
    "path": ["/one", "/two"],
    "interval": ["15s", "1m"],
    "checkInterval": ["2h", "1h30m"],
    "healthCheckTimeout": ["5m", "20m"],
    "timeout": ["10m", "1h"],
    "schedule": ["0 2 * * *", "@daily"],
    "URL": ["https://one.example", "https://two.example/"],
    "ort": [8080, 9091],
    "maxReplicas": [4, 6],
    "runAsUser": [1001, 1002],
    "config.configMapRef.name": ["two", "three"],
    "configMapRef.key": ["one", "two"],
}

EVERYTHING = {
    "config": {"mergeMode": "merge", "raw": {}},
    "workspace": {
        "initialFiles": {"SOUL.md": "One."},
        "additionalWorkspaces": [{"name": "two", "initialFiles": {"SOUL.md": "Two."}}],
    },
    "skills": ["weather", "npm:tool"],
    "plugins": ["npm:plugin"],
    "runtimeDeps": {"pnpm": True, "python": True},
    "selfConfigure": ON,
    "security": {"caBundle": {"secretName": "one"}},
    "storage": {"fixOwnership": True},
    "chromium": ON | {"persistence": ON},
    "tailscale": ON | {"authKeySecretRef": {"name": "one"}},
    "netbird": ON | {"setupKeySecretRef": {"name": "one"}},
    "ollama": ON | {"models": ["one"]},
    "webTerminal": ON | {"credential": {"secretRef": {"name": "one"}}},
    "probes": {"diskReadiness": ON},
    "networking": {
        "ingress": ON | {"className": "nginx", "hosts": [{"host": "one.example"}], "security": {"basicAuth": ON}},
        "httpRoute": ON,
        "metricsIngress": {"from": "AllowedPeers", "allowedNamespaces": ["one"]},
    },
    "observability": {"metrics": {"serviceMonitor": ON, "prometheusRule": ON, "grafanaDashboard": ON}},
}

KEYS = ("openclaw.json", "ca-bundle.crt", "authkey", "setupkey", "username", "password", "token", *NAMES)
_CONTENTS = {name: {key: json.dumps({"ui": {name: key}}).encode() for key in KEYS} for name in (*NAMES, "three")}
# A workspace's ConfigMap may not have the config's key, so `one` is the one that can seed a workspace.
SOURCES = Sources(_CONTENTS | {"one": {key: _CONTENTS["one"][key] for key in KEYS[1:]}}, _CONTENTS)


def instance(spec=None, name="a", namespace="team"):
    return Instance(namespace, name, InstanceSpec.model_validate(spec or {}), uid="0" * 8)


class Rendered:
    """An instance's objects, by kind and name."""

    def __init__(self, spec=None, sources=SOURCES):
        self.objects = all_objects(instance(spec), sources)
        self.template = self["StatefulSet"]["spec"]["template"]
        self.pod = self.template["spec"]
        self.containers = {each["name"]: each for each in self.pod["initContainers"] + self.pod["containers"]}
        self.volumes = {each["name"]: each for each in self.pod["volumes"]}
        self.files = self["ConfigMap", "a-config"]["data"]
        self.config, self.plan = json.loads(self.files["openclaw.json"]), json.loads(self.files["setup.json"])

    def __getitem__(self, address):
        kind, name = address if isinstance(address, tuple) else (address, "a")
        return next((each for each in self.objects if (each["kind"], each["metadata"]["name"]) == (kind, name)), None)

    def variables(self, container="openclaw"):
        return {each["name"]: each.get("value", each.get("valueFrom")) for each in self.containers[container]["env"]}

    def mounts(self, container="openclaw"):
        return {each["mountPath"]: each for each in self.containers[container]["volumeMounts"]}


def fields(schema=None, path=()):
    """The path and schema of every field that has no fields of ours inside it."""
    for name, field in (schema or schema_of(InstanceSpec))["properties"].items():
        if _is_section(inner := field.get("items", field)):
            yield from fields(inner, (*path, name))
        else:
            yield (*path, name), field


def values_of(path, field):
    endings = [ending for ending in _VALUES if ".".join(path).endswith(ending)]
    if "enum" in field:
        return field["enum"]
    if field["type"] == "boolean":
        return [True, False]
    if endings:
        return _VALUES[max(endings, key=len)]
    by_type = {"string": NAMES, "integer": [2, 3], "array": [[name] for name in NAMES]}
    return by_type.get(field["type"]) or [{"example.test/key": name} for name in NAMES]


def with_value(spec, path, value):
    """A copy of `spec` with that field set, inside the first entry of any list on the way."""
    node = spec = json.loads(json.dumps(spec))  # unlike a deep copy, it parts the sections that share a dict
    schema = schema_of(InstanceSpec)
    for depth, step in enumerate(path[:-1], 1):
        field = schema["properties"][step]
        schema = field.get("items", field)
        required = {
            name: values_of((*path[:depth], name), schema["properties"][name])[0] for name in schema.get("required", ())
        }
        node = node.setdefault(step, [required])[0] if "items" in field else node.setdefault(step, required)
    node[path[-1]] = value
    return spec


def random_spec(random):
    spec, share = random.choice([{}, EVERYTHING]), random.choice([0.1, 0.3, 0.7])
    for path, field in fields():
        if random.random() < share:
            spec = with_value(spec, path, random.choice(values_of(path, field)))
    return spec


def _is_section(schema):
    return any("description" in field for field in schema.get("properties", {}).values())
