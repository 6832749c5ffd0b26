"""An index for recovery. It only adds, so the previous release can run beside it."""

from pathlib import Path

from alembic import op

revision = "0016"
down_revision = "0015"
additive = True


def upgrade() -> None:
    op.get_bind().exec_driver_sql(Path(__file__).with_suffix(".sql").read_text())
