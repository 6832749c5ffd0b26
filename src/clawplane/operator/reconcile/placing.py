"""Putting objects in place, each under the condition that speaks for it."""

from collections.abc import Iterable

from clawplane.kube import kinds
from clawplane.kube.api import ApiError
from clawplane.kube.kinds import Kind
from clawplane.operator.reconcile.children import TakenError, address_of, put, with_notes
from clawplane.operator.reconcile.report import Report, StopError, Verdict
from clawplane.operator.reconcile.view import View
from clawplane.operator.render.ingress import ingress_objects, safeguards
from clawplane.operator.render.inputs import Instance, digest
from clawplane.schemas.base import Document

# The condition that speaks for each kind, with its reason and event when all is well.
_CONDITIONS = {
    kinds.ROLE_BINDING: ("RBACReady", "RBACCreated", ""),
    kinds.NETWORK_POLICY: ("NetworkPolicyReady", "NetworkPolicyCreated", ""),
    kinds.SERVICE: ("ServiceReady", "ServiceCreated", ""),
    kinds.INGRESS: ("IngressReady", "IngressCreated", ""),
    kinds.HTTP_ROUTE: ("HTTPRouteReady", "HTTPRouteReconciled", "HTTPRouteReconciled"),
    kinds.SERVICE_MONITOR: ("ServiceMonitorReady", "ServiceMonitorReconciled", ""),
    kinds.PROMETHEUS_RULE: ("PrometheusRuleReady", "PrometheusRuleReconciled", "PrometheusRuleReconciled"),
}
_SPOKEN_FOR_BY = {
    kinds.SERVICE_ACCOUNT: kinds.ROLE_BINDING,
    kinds.ROLE: kinds.ROLE_BINDING,
    kinds.MIDDLEWARE: kinds.INGRESS,
}


async def put_or_stop(view: View, instance: Instance, document: Document, report: Report) -> None:
    kind, name = address_of(document)
    condition, reason, event = _CONDITIONS.get(_SPOKEN_FOR_BY.get(kind, kind), ("SpecValid", "", ""))
    try:
        await put(view, instance, document)
    except TakenError as error:
        raise StopError(Verdict(condition, False, "NameTaken", str(error))) from None
    except ApiError as error:
        if error.is_transient:
            raise
        report.uncreated.append(kind.name)
        raise StopError(Verdict(condition, False, "Refused", f"{kind.name} {name} was refused: {error}.")) from None
    if reason and not report.failing(condition):
        report.add(Verdict(condition, True, reason, "It is in place.", event))


async def put_extras(view: View, instance: Instance, documents: Iterable[Document], report: Report) -> list[Document]:
    """Gives those that are in place. A fault in one holds up no other."""
    return [document for document in documents if await _put_extra(view, instance, document, report)]


async def put_ingress(view: View, instance: Instance, report: Report) -> list[tuple[Kind, str]]:
    """Gives the objects that the instance is to keep.

    An Ingress from the Go operator or an earlier release gets no safeguards until its settings change: nothing says
    whether Traefik reads Middlewares, and if it does not, they cost the route.
    """
    live, settings = view.get(kinds.INGRESS, instance.name), instance.spec.networking.ingress
    current = digest(settings.model_dump(exclude_defaults=True))
    inherited = live is not None and live.notes.get("inherited", current) == current
    guards = [] if inherited else safeguards(instance)
    documents = [
        with_notes(each, {"inherited": current if inherited else "no"}) if each["kind"] == kinds.INGRESS.name else each
        for each in ingress_objects(instance, await put_extras(view, instance, guards, report))
    ]
    if await put_extras(view, instance, documents, report) != documents:  # what serves now may name any Middleware
        held = [child for child in view.cluster.children_of(instance.key) if child[0] is kinds.MIDDLEWARE]
        return [*map(address_of, documents), *held]
    return [*map(address_of, [*guards, *documents])]


async def _put_extra(view: View, instance: Instance, document: Document, report: Report) -> bool:
    kind, _ = address_of(document)
    if not view.is_served(kind):
        report.add(_not_installed(kind))
        return False
    try:
        await put_or_stop(view, instance, document, report)
    except StopError as stop:
        report.fail(stop.verdict)
        return False
    return True


def _not_installed(kind: Kind) -> Verdict:
    reason = "GatewayAPINotInstalled" if kind is kinds.HTTP_ROUTE else "CRDNotInstalled"
    message = f"The cluster has no {kind.name} ({kind.api_version}), or hides it from the operator. Install its CRD."
    return Verdict(_CONDITIONS[_SPOKEN_FOR_BY.get(kind, kind)][0], False, reason, message, reason)
