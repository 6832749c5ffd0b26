"""Native IAM: decides from the policy tables, with one indexed read for each decision and no cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, literal, select

from clawplane.contracts import Decision, Evidence, IAMDriver, Resource
from clawplane.drivers.iam import queries
from clawplane.schemas.iam import Action, ResourceKind
from clawplane.store.database import Database
from clawplane.store.tables import subjects


class Holding(NamedTuple):
    permission: str
    namespace_id: str | None
    resource_id: str | None


@dataclass
class NativeIAM(IAMDriver):
    db: Database
    id: str = "occ-native-iam"
    implementation: str = "native"

    def __post_init__(self) -> None:
        if not (self.id and self.implementation):
            raise ValueError("A Driver's id and implementation must not be empty.")

    async def lookup_identity(self, issuer: str, subject: str) -> str | None:
        found = await self.db.first(
            select(subjects.c.id).where(subjects.c.issuer == issuer, subjects.c.subject == subject)
        )
        return found.id if found else None

    async def authorize(self, principal_id: str, action: Action, resource: Resource) -> Decision:
        rows = await self.db.all(
            queries.EVIDENCE,
            {
                "principal_id": principal_id,
                "action": action,
                "kind": resource.kind,
                "permission": f"{resource.kind}:{action}",
                "resource_id": resource.id,
                "namespace_id": resource.namespace_id,
            },
        )
        if not any(record == "identity" for *_, record in rows):
            return Decision(allowed=False, reason="The identity is unknown, or belongs to another Namespace.")
        grants = [(binding, subject, role) for binding, subject, role, record in rows if record == "binding"]
        evidence = Evidence(
            identity_id=principal_id,
            group_ids=sorted({subject for _, subject, _ in grants} - {principal_id}),
            binding_ids=sorted(binding for binding, _, _ in grants),
            role_ids=sorted({role for _, _, role in grants}),
            restriction_ids=sorted(found for found, _, _, record in rows if record == "restriction"),
        )
        if not grants:
            return Decision(allowed=False, reason="No binding grants it.", evidence=evidence)
        if evidence.restriction_ids:
            return Decision(allowed=False, reason="A Restriction denies it.", evidence=evidence)
        return Decision(allowed=True, reason="A binding grants it.", evidence=evidence)

    def row_filters(
        self,
        principal_id: str,
        action: Action,
        kind: ResourceKind,
        resource_id: ColumnElement[str],
        namespace_id: ColumnElement[str],
    ) -> Sequence[ColumnElement[bool]]:
        return queries.allowed_rows(literal(principal_id), literal(action), literal(kind), resource_id, namespace_id)

    async def covers(self, principal_id: str, other_id: str) -> bool:
        held = await self._holdings(principal_id)
        if any(each.permission == "installation:administer" and each.namespace_id is None for each in held):
            held.add(Holding("namespace:administer", None, None))
        held |= {each._replace(permission="agent:read_logs") for each in held if each.permission == "agent:administer"}
        held |= {
            each._replace(permission="agent:share")
            for each in held
            if each.permission == "namespace:administer" and each.resource_id is None
        }
        return all(
            any(
                Holding(wanted.permission, namespace_id, resource_id) in held
                for namespace_id in (None, wanted.namespace_id)
                for resource_id in (None, wanted.resource_id)
            )
            for wanted in await self._holdings(other_id)
        )

    async def _holdings(self, principal_id: str) -> set[Holding]:
        held: set[Holding] = set()
        for permissions, target_kind, target_id, *scopes in await self.db.all(queries.holdings(principal_id)):
            namespace_ids = set(scopes) - {None}
            if len(namespace_ids) <= 1:  # scopes that disagree reach nothing
                held.update(
                    Holding(permission, next(iter(namespace_ids), None), target_id)
                    for permission in permissions
                    if target_kind in (None, permission.partition(":")[0])
                )
        return held
