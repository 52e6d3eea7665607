"""Add compaction and retention"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

INDEXES = {
    "ix_imports_headers_key": ("imports", ["territory_id", "kind", "headers_key", "id"]),
    "ix_imports_created_at": ("imports", ["territory_id", "created_at"]),
    "ix_imports_undone_at": ("imports", ["territory_id", "undone_at"]),
    "ix_runs_subject": ("runs", ["territory_id", "task", "verb", "subject", "id"]),
    "ix_runs_created_at": ("runs", ["territory_id", "task", "verb", "subject", "created_at"]),
    "ix_jobs_status": ("jobs", ["status", "territory_id", "created_at"]),
    "ix_jobs_created_at": ("jobs", ["territory_id", "created_at"]),
    "ix_current_parts_territory_id": ("current_parts", ["territory_id"]),
    "ix_routine_runs_territory_id": ("routine_runs", ["territory_id"]),
}


def _create_territory_key(table_name: str) -> sa.ForeignKeyConstraint:
    name = op.f(f"fk_{table_name}_territory_id")
    return sa.ForeignKeyConstraint(["territory_id"], ["territories.id"], name=name)


def upgrade() -> None:
    op.create_table(
        "current_parts",
        sa.Column("part_id", sa.Integer(), nullable=False),
        sa.Column("territory_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["part_id"], ["parts.id"], name=op.f("fk_current_parts_part_id")),
        _create_territory_key("current_parts"),
        sa.PrimaryKeyConstraint("part_id", name=op.f("pk_current_parts")),
    )
    op.execute(
        "INSERT INTO current_parts (part_id, territory_id)"
        " SELECT parts.id, imports.territory_id"
        " FROM parts JOIN imports ON imports.id = parts.import_id WHERE imports.undone_at IS NULL"
    )
    op.create_table(
        "routine_runs",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("period", sa.String(), nullable=False),
        sa.Column("territory_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name=op.f("fk_routine_runs_run_id"), ondelete="CASCADE"
        ),
        _create_territory_key("routine_runs"),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pk_routine_runs")),
    )
    op.create_table(
        "routine_models",
        sa.Column("territory_id", sa.Integer(), nullable=False),
        sa.Column("task", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        _create_territory_key("routine_models"),
        sa.PrimaryKeyConstraint("territory_id", "task", "version", name=op.f("pk_routine_models")),
    )
    op.add_column("imports", sa.Column("headers_key", sa.String(), nullable=True))
    op.add_column(
        "jobs", sa.Column("can_expire", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    for name, (table_name, column_names) in INDEXES.items():
        op.create_index(name, table_name, column_names)
