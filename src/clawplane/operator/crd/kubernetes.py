"""Kubernetes' own types, which a spec passes through to the pod. They stay dicts.

`kubernetes.json` holds their structure, as `python -m tests.support.kubernetes_types` reads it from an API server.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from clawplane.operator.crd.base import extension
from clawplane.schemas.base import Document

TYPES_FILE = Path(__file__).with_name("kubernetes.json")


@dataclass(frozen=True)
class Builtin:
    name: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(without_nulls, handler(source))

    def __get_pydantic_json_schema__(self, *_: Any) -> Document:
        return dict(_inlined(_types()[self.name]))


def without_nulls(node: Any) -> Any:
    if isinstance(node, dict):
        return {name: without_nulls(value) for name, value in node.items() if value is not None}
    return [without_nulls(item) for item in node] if isinstance(node, list) else node


@cache
def _types() -> Document:
    return dict(json.loads(TYPES_FILE.read_bytes()))


def _inlined(node: Any) -> Any:
    if isinstance(node, dict):
        return _inlined(_types()[node["$ref"]]) if "$ref" in node else {k: _inlined(v) for k, v in node.items()}
    return node


Affinity = Annotated[Document, Builtin("Affinity")]
Capabilities = Annotated[Document, Builtin("Capabilities")]
Container = Annotated[Document, Builtin("Container")]
EgressRule = Annotated[Document, Builtin("NetworkPolicyEgressRule")]
EnvFromSource = Annotated[Document, Builtin("EnvFromSource")]
EnvVar = Annotated[Document, Builtin("EnvVar")]
LabelSelector = Annotated[Document, Builtin("LabelSelector")]
ObjectReference = Annotated[Document, Builtin("LocalObjectReference")]
SpreadConstraint = Annotated[Document, Builtin("TopologySpreadConstraint")]
Toleration = Annotated[Document, Builtin("Toleration")]
Volume = Annotated[Document, Builtin("Volume")]
VolumeMount = Annotated[Document, Builtin("VolumeMount")]

Environment = Annotated[list[EnvVar], extension(list_type="map", list_map_keys=["name"])]
