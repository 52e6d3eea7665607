"""Add staged files"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "staged_files",
        sa.Column("upload_id", sa.String(), nullable=False),
        sa.Column("file_name", sa.String(), nullable=False),
        sa.Column("part_names", sa.JSON(), nullable=False),
        sa.Column("bundle_key", sa.String(), nullable=False),
        sa.Column("file_type", sa.String(), nullable=True),
        sa.Column("is_grid", sa.Boolean(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("failure", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("territory_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["territory_id"], ["territories.id"], name=op.f("fk_staged_files_territory_id")
        ),
        sa.PrimaryKeyConstraint("upload_id", name=op.f("pk_staged_files")),
    )
    op.create_index(op.f("ix_staged_files_territory_id"), "staged_files", ["territory_id"])
