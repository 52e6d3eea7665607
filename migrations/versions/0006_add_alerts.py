"""Add alerts, channels and their outbox"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _create_scoped_table(
    name: str, *items: sa.schema.SchemaItem, autoincrement: bool = False
) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.Integer(), nullable=False),
        *items,
        sa.Column("territory_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["territory_id"], ["territories.id"], name=op.f(f"fk_{name}_territory_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{name}")),
        sqlite_autoincrement=autoincrement,
    )
    op.create_index(op.f(f"ix_{name}_territory_id"), name, ["territory_id"])


def upgrade() -> None:
    _create_scoped_table(
        "alerts",
        sa.Column("alert_type", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("qualifier", sa.String(), nullable=False),
        sa.Column("severity", sa.String(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("message", sa.JSON(), nullable=False),
        sa.Column("link", sa.String(), nullable=False),
        sa.Column("is_simulated", sa.Boolean(), nullable=False),
        sa.Column("is_stale", sa.Boolean(), nullable=False),
        sa.Column("raised_at", sa.DateTime(), nullable=False),
        sa.Column("unconfirmed_since", sa.DateTime(), nullable=True),
        sa.Column("acknowledged_at", sa.DateTime(), nullable=True),
        sa.Column("acknowledged_by", sa.String(), nullable=True),
        sa.Column("cleared_at", sa.DateTime(), nullable=True),
    )
    op.create_index("ix_alerts_cleared_at", "alerts", ["territory_id", "cleared_at"])
    op.create_table(
        "alert_revisions",
        sa.Column("territory_id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["territory_id"], ["territories.id"], name=op.f("fk_alert_revisions_territory_id")
        ),
        sa.PrimaryKeyConstraint("territory_id", name=op.f("pk_alert_revisions")),
    )
    _create_scoped_table(
        "channels",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("url_variable", sa.String(), nullable=False),
        sa.Column("language", sa.String(), nullable=False),
        sa.Column("min_severity", sa.String(), nullable=False),
        sa.Column("next_attempt_at", sa.DateTime(), nullable=False),
        sa.Column("failure_count", sa.Integer(), nullable=False),
        sa.Column("last_error", sa.String(), nullable=True),
        sa.Column("last_sent_at", sa.DateTime(), nullable=True),
        sa.UniqueConstraint("territory_id", "name", name=op.f("uq_channels_territory_id")),
    )
    _create_scoped_table(
        "alert_outbox",
        sa.Column("channel_id", sa.Integer(), nullable=False),
        sa.Column("alert_id", sa.Integer(), nullable=False),
        sa.Column("event", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["channel_id"],
            ["channels.id"],
            name=op.f("fk_alert_outbox_channel_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["alert_id"], ["alerts.id"], name=op.f("fk_alert_outbox_alert_id")),
        autoincrement=True,
    )
    op.create_index(op.f("ix_alert_outbox_channel_id"), "alert_outbox", ["channel_id"])
