"""Fills in a Preset's template, which the API leaves to its clients."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clawplane.client.errors import InputError
from clawplane.schemas.base import Document
from clawplane.schemas.presets import VARIABLE_TOKEN, PresetTemplate, PresetVariable

Value = str | bool | int | float

_TYPES = {"string": (str,), "password": (str,), "boolean": (bool,), "number": (int, float)}
_PASSWORD_PLACE = ("agent", "harnessAuth", "secret")


@dataclass(frozen=True, kw_only=True)
class RenderedPreset:
    agent: Document = field(repr=False)
    """Fields for creating an Agent. `harnessAuth.secret`, if there, is a password for the caller to put in a Secret."""
    values: Document
    secret_bindings: Document


def render_preset(template: PresetTemplate, variables: Mapping[str, Value]) -> RenderedPreset:
    """Replace each `{{ vars.name }}` in one pass, so that a value is never read as a template."""
    declared = template.variables or {}
    for name, value in variables.items():
        if name not in declared:
            raise InputError(f"The Preset has no variable {name!r}. It has: {', '.join(declared) or 'none'}.")
        if type(value) not in _TYPES[declared[name].type]:
            raise InputError(f"The variable {name!r} must be a {declared[name].type}.")
    renderer = _Renderer(declared, variables)
    configuration = template.configuration
    return RenderedPreset(
        agent=renderer.render(template.agent or {}, ("agent",)),
        values=renderer.render((configuration and configuration.values) or {}, ("values",)),
        secret_bindings=renderer.render((configuration and configuration.secret_bindings) or {}, ("secretBindings",)),
    )


@dataclass(frozen=True)
class _Renderer:
    declared: Mapping[str, PresetVariable]
    given: Mapping[str, Value]

    def render(self, node: Any, path: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [self.render(item, (*path, str(index))) for index, item in enumerate(node)]
        if isinstance(node, dict):
            keys = [self._text(key) if path[0] == "values" else key for key in node]
            if len(set(keys)) < len(keys):
                raise InputError(f"Two keys of {'.'.join(path)} come out the same. Give their variables other values.")
            return {key: self.render(item, (*path, key)) for key, item in zip(keys, node.values(), strict=True)}
        if not isinstance(node, str):
            return node
        whole = VARIABLE_TOKEN.fullmatch(node)
        if whole and not whole["escape"]:
            return self._value(whole["name"], password_allowed=path == _PASSWORD_PLACE)
        return self._text(node)

    def _text(self, text: str) -> str:
        def replace(token: re.Match[str]) -> str:
            if token["escape"]:
                return token[0][1:]
            if not isinstance(value := self._value(token["name"]), str):
                raise InputError(f"The variable {token['name']!r} is used inside text, so it must be a string.")
            return value

        return VARIABLE_TOKEN.sub(replace, text)

    def _value(self, name: str, *, password_allowed: bool = False) -> Value:
        if name not in self.declared:
            raise InputError(f"The Preset uses the variable {name!r} and does not declare it.")
        if self.declared[name].type == "password" and not password_allowed:
            raise InputError(f"The password {name!r} may only be the whole of {'.'.join(_PASSWORD_PLACE)}.")
        if (value := self.given.get(name, self.declared[name].default)) is None:
            raise InputError(f"The variable {name!r} has no default. Give it a value.")
        return value
