"""Add storm records"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "storm_records",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("record_type", sa.String(), nullable=False),
        sa.Column("storm", sa.String(), nullable=False),
        sa.Column("serial_number", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=True),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("author", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sa.Column("territory_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=op.f("fk_storm_records_run_id")),
        sa.ForeignKeyConstraint(
            ["territory_id"], ["territories.id"], name=op.f("fk_storm_records_territory_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_storm_records")),
        sa.UniqueConstraint(
            "territory_id",
            "record_type",
            "storm",
            "serial_number",
            name=op.f("uq_storm_records_territory_id"),
        ),
    )
    op.create_index(op.f("ix_storm_records_territory_id"), "storm_records", ["territory_id"])
