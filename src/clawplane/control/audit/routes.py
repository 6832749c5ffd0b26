from clawplane.control.audit import events, export, verification
from clawplane.control.http.route import ADMIN, NAMESPACE, Route

EXPORTED = ("application/x-ndjson", "text/csv")


def _reading(parent: str, access: str, name: str) -> list[Route]:
    path = parent + "/audit-events"
    return [
        Route("GET", path, events.list_, access, f"{name}.list"),
        Route("GET", path + "/feed", events.feed, access, f"{name}.follow"),
        Route("GET", path + "/export", export.export, access, f"{name}.export", media_types=EXPORTED),
    ]


ROUTES = [
    *_reading("", ADMIN, "audit_events"),
    *_reading(NAMESPACE, "namespace:administer", "namespaces.audit_events"),
    Route("GET", "/audit-chain/verification", verification.verify, ADMIN, "audit_chain.verify"),
    Route("GET", "/audit-chain/checkpoint", verification.checkpoint, ADMIN, "audit_chain.checkpoint"),
]
