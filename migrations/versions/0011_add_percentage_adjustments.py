"""Add percentage adjustments, and groups of adjustments"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column(
        "adjustments",
        sa.Column("is_percentage", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.add_column("adjustments", sa.Column("group_key", sa.String(), nullable=True))
