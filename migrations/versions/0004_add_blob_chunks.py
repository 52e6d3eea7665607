"""Add a chunk table for each table with a blob. An existing blob is a valid first chunk."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for owner in ("uploads", "imports", "parts", "runs"):
        name = f"{owner}_chunks"
        op.create_table(
            name,
            sa.Column("owner_id", sa.String if owner == "uploads" else sa.Integer, nullable=False),
            sa.Column("chunk_index", sa.Integer(), nullable=False),
            sa.Column("content", sa.LargeBinary(), nullable=False),
            sa.ForeignKeyConstraint(
                ["owner_id"], [f"{owner}.id"], name=op.f(f"fk_{name}_owner_id"), ondelete="CASCADE"
            ),
            sa.PrimaryKeyConstraint("owner_id", "chunk_index", name=op.f(f"pk_{name}")),
        )
