"""The one judge of an instance, behind `operator lint`, the CRDs' rules and the `SpecValid` condition."""

from dataclasses import dataclass

from clawplane.operator.render.inputs import Instance
from clawplane.operator.validation.errors import errors_in
from clawplane.operator.validation.warnings import warnings_in
from clawplane.schemas.problems import Problem


@dataclass(frozen=True)
class Findings:
    """Paths start at the top of the object."""

    errors: list[Problem]
    warnings: list[Problem]


def validate(instance: Instance) -> Findings:
    return Findings(list(errors_in(instance)), list(warnings_in(instance)))
