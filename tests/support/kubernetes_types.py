"""Rewrites `crd/kubernetes.json` from the API server that kubectl reaches: structure only, in the form CRDs take."""

import json
import subprocess

from clawplane.operator.crd import kubernetes

QUANTITY = (
    r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$"
)
INT_OR_STRING = {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}
SPECIAL = {
    "IntOrString": INT_OR_STRING,
    "Quantity": INT_OR_STRING | {"pattern": QUANTITY},
    "ObjectMeta": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
}
# Enums are left out, since later releases of Kubernetes add to them.
KEPT = ("type", "format", "required", "x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type")


def structures(published, roots):
    found = {}

    def named(name):
        if name not in found:
            found[name] = SPECIAL.get(name) or structure(published[name])
        return {"$ref": name}

    def structure(schema, required=True):
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            return named(reference.rpartition(".")[2])
        kept = {keyword: schema[keyword] for keyword in KEPT if keyword in schema}
        if "default" in schema and not required:  # a required field's default is only Go's zero value
            kept["default"] = schema["default"]
        for keyword in {"items", "additionalProperties"} & set(schema):
            kept[keyword] = structure(schema[keyword])
        for name, field in schema.get("properties", {}).items():
            kept.setdefault("properties", {})[name] = structure(field, name in schema.get("required", ()))
        if kept.get("properties", {}).get("name", {}).get("default") == "":  # it embeds a reference, which is one value
            kept["x-kubernetes-map-type"] = "atomic"
        return kept

    for root in roots:
        named(root)
    return found


if __name__ == "__main__":
    published = {}
    for group in "api/v1", "apis/networking.k8s.io/v1":
        document = json.loads(subprocess.check_output(["kubectl", "get", "--raw", f"/openapi/v3/{group}"]))
        published |= {name.rpartition(".")[2]: schema for name, schema in document["components"]["schemas"].items()}
    for name in "cachingMode", "kind":  # upstream's CRDs leave these to the pod
        del published["AzureDiskVolumeSource"]["properties"][name]["default"]
    marks = [mark for alias in vars(kubernetes).values() for mark in getattr(alias, "__metadata__", ())]
    found = structures(published, [mark.name for mark in marks if isinstance(mark, kubernetes.Builtin)])
    lines = [f"{json.dumps(name)}: {json.dumps(found[name], sort_keys=True)}" for name in sorted(found)]
    kubernetes.TYPES_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
