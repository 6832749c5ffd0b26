"""The three CustomResourceDefinitions, generated from the models."""

from dataclasses import dataclass
from functools import cache

from clawplane.kube.kinds import Kind
from clawplane.kube.pods import present
from clawplane.operator.crd.base import Section
from clawplane.operator.crd.defaults import CLUSTER_DEFAULTS, DefaultsSpec, DefaultsStatus
from clawplane.operator.crd.instance import INSTANCE, InstanceSpec
from clawplane.operator.crd.selfconfig import SELF_CONFIG, SelfConfigSpec, SelfConfigStatus
from clawplane.operator.crd.status import InstanceStatus
from clawplane.operator.validation.rules import IMAGE_RULE, update_rules
from clawplane.schemas.base import Document

DEFINITION = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")


@dataclass(frozen=True)
class Resource:
    kind: Kind
    spec: type[Section]
    status: type[Section]
    columns: dict[str, str]
    short_name: str = ""
    scope: str = "Namespaced"


_PHASE = {"Phase": ".status.phase"}
RESOURCES = (
    Resource(
        INSTANCE,
        InstanceSpec,
        InstanceStatus,
        _PHASE | {"Ready": ".status.conditions[?(@.type=='Ready')].status", "Gateway": ".status.gatewayEndpoint"},
    ),
    Resource(SELF_CONFIG, SelfConfigSpec, SelfConfigStatus, {"Instance": ".spec.instanceRef"} | _PHASE, "ocsc"),
    Resource(CLUSTER_DEFAULTS, DefaultsSpec, DefaultsStatus, {"Registry": ".spec.registry"}, "occd", "Cluster"),
)


def definitions() -> list[Document]:
    return [_definition(resource) for resource in RESOURCES]


@cache
def schema_of(model: type[Section]) -> Document:
    generated = model.model_json_schema()
    return _structural(generated, generated.pop("$defs", {}))


def _definition(resource: Resource) -> Document:
    kind, (group, version) = resource.kind, resource.kind.api_version.split("/")
    spec, rules = dict(schema_of(resource.spec)), "x-kubernetes-validations"
    if image := spec["properties"].get("image"):
        spec["properties"] = spec["properties"] | {"image": image | {rules: [IMAGE_RULE]}}
    if kind is INSTANCE:
        spec[rules] = update_rules()
    header = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    properties = header | {"spec": spec, "status": schema_of(resource.status)}
    columns = [{"name": name, "type": "string", "jsonPath": path} for name, path in resource.columns.items()]
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            *columns,
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ],
        "schema": {"openAPIV3Schema": {"type": "object", "description": spec["description"], "properties": properties}},
    }
    names = present(
        kind=kind.name,
        listKind=f"{kind.name}List",
        plural=kind.plural,
        singular=kind.name.lower(),
        shortNames=[resource.short_name] if resource.short_name else None,
    )
    body = {"group": group, "names": names, "scope": resource.scope, "versions": [served]}
    return DEFINITION.document({"name": f"{kind.plural}.{group}"}, spec=body)


def _structural(schema: Document, models: Document) -> Document:
    """JSON Schema as Kubernetes wants it: no references, no null, and a default only where it says something."""
    if {"type": "null"} in schema.get("anyOf", ()):
        return _structural(schema["anyOf"][0] | _without(schema, "anyOf", "default"), models)
    if "$ref" in schema:
        return _structural(models[schema["$ref"].rpartition("/")[2]] | _without(schema, "$ref", "default"), models)
    result = _without(schema, "title", "additionalProperties")
    if "title" in schema and schema.get("default") in ("", [], {}):  # Kubernetes' own types have no titles
        del result["default"]
    if "items" in schema:
        result["items"] = _structural(schema["items"], models)
    if isinstance(values := schema.get("additionalProperties"), dict):
        result["additionalProperties"] = _structural(values, models)
    if "properties" in schema:
        result["properties"] = {name: _structural(field, models) for name, field in schema["properties"].items()}
    return result


def _without(schema: Document, *keywords: str) -> Document:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}
