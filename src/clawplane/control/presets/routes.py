from clawplane.control.http.route import KIB, NAMESPACE, Route
from clawplane.control.presets import service

PRESETS = NAMESPACE + "/presets"
PRESET = PRESETS + "/{presetId}"
# A template can hold an Agent's initial workspace files, and a Configuration.
MAX_BODY = 512 * KIB

ROUTES = [
    Route("POST", PRESETS, service.create, "preset:create", "presets.create", 201, max_body=MAX_BODY),
    Route("GET", PRESETS, service.list_all, "namespace:read", "presets.list"),
    Route("GET", PRESET, service.read, "preset:read", "presets.read"),
    Route("PATCH", PRESET, service.update, "preset:update", "presets.update", max_body=MAX_BODY),
    Route("DELETE", PRESET, service.delete, "preset:delete", "presets.delete", 204),
]
