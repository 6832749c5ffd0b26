"""Events on our resources, as `kubectl describe` shows them."""

from datetime import UTC, datetime

import structlog

from clawplane.kube.api import Api, ApiError
from clawplane.kube.kinds import EVENT, Kind
from clawplane.kube.values import timestamp
from clawplane.operator.reconcile.ownership import MANAGER
from clawplane.operator.reconcile.report import Event
from clawplane.schemas.base import Document

log = structlog.get_logger()


async def record(api: Api, kind: Kind, subject: Document, event: Event, *, source: Kind | None = None) -> None:
    """An event that cannot be written is only logged: the status says the same."""
    about = {name: subject["metadata"][name] for name in ("namespace", "name", "uid")}
    now, component = timestamp(datetime.now(UTC)), f"{(source or kind).name.lower()}-controller"
    document = EVENT.document(
        {"namespace": about["namespace"], "generateName": f"{about['name'][:200].rstrip('-.')}-"},
        involvedObject=about | {"apiVersion": kind.api_version, "kind": kind.name},
        type=event.type,
        reason=event.reason,
        message=event.message[:1024],
        source={"component": component},
        reportingComponent=component,
        firstTimestamp=now,
        lastTimestamp=now,
        count=1,
    )
    write = log.warning if event.type == "Warning" else log.info
    write(event.reason, namespace=about["namespace"], name=about["name"], message=event.message)
    try:
        await api.create(EVENT, document, manager=MANAGER)
    except ApiError as error:
        log.warning("event not written", namespace=about["namespace"], name=about["name"], cause=str(error))
