"""Presets."""

from clawplane.control import rows
from clawplane.control.errors import invalid, invalid_field
from clawplane.control.http.call import Call, Reply
from clawplane.control.iam.policy import forget_resources
from clawplane.control.namespaces import service as namespaces
from clawplane.control.presets.templates import template_problems
from clawplane.schemas.envelope import NamedPageQuery
from clawplane.schemas.presets import Preset, PresetCreate, PresetTemplate, PresetUpdate
from clawplane.store.database import Row
from clawplane.store.tables import presets


def render(row: Row) -> Preset:
    return Preset.model_validate(row, from_attributes=True)


async def create(call: Call, body: PresetCreate) -> Reply[Preset]:
    _admit(call, body.template)
    async with call.db.transaction():
        await namespaces.require_status(call, namespaces.OPEN)
        row = await rows.add_named(
            call.db,
            presets,
            id=call.plane.new_id("pre"),
            namespace_id=call.namespace_id,
            seeded=False,
            created_at=call.plane.now(),
            **body.model_dump(mode="json"),
        )
        await call.record(call.resource("preset", row.id))
    return Reply(render(row), row.version)


async def list_all(call: Call, query: NamedPageQuery) -> Reply[list[Preset]]:
    await namespaces.get(call.db, call.namespace_id)
    return await rows.page(call, presets, query, render)


async def read(call: Call) -> Reply[Preset]:
    row = await rows.get(call, presets, call["presetId"])
    return Reply(render(row), row.version)


async def update(call: Call, body: PresetUpdate) -> Reply[Preset]:
    if not body.model_fields_set:
        raise invalid_field((), "must have name, template or both", "REQUIRED")
    if body.template:
        _admit(call, body.template)
    async with call.db.transaction():
        row = await rows.get(call, presets, call["presetId"], "edit")
        call.check_version(row.version)
        namesake = await call.db.first(presets.select().filter_by(namespace_id=row.namespace_id, name=body.name))
        if namesake and namesake.id != row.id:
            raise rows.name_taken(presets)
        changes = body.model_dump(mode="json") | {"seeded": False, "version": row.version + 1}
        row = await call.db.one(presets.update().filter_by(id=row.id).values(changes).returning(presets))
        await call.record(call.resource("preset", row.id))
    return Reply(render(row), row.version)


async def delete(call: Call) -> None:
    async with call.db.transaction():
        row = await rows.get(call, presets, call["presetId"], "delete")
        call.check_version(row.version)
        await call.db.execute(presets.delete().filter_by(id=row.id))
        removed = await forget_resources(call.db, [row.id])
        await call.record(call.resource("preset", row.id), removedAccessBindings=removed)


def _admit(call: Call, template: PresetTemplate) -> None:
    if problems := list(template_problems(template, call.namespace_id)):
        raise invalid([problem.under("template") for problem in problems])
    if template.configuration and template.configuration.values:
        call.plane.drivers.configuration.validate(template.configuration.values)
