"""Reading one metric from a page of megabytes."""

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample


def samples_of(name: str, page: str) -> list[Sample]:
    lines = "".join(line for line in page.splitlines(keepends=True) if line.startswith(name + "{"))
    return [sample for family in text_string_to_metric_families(lines) for sample in family.samples]
