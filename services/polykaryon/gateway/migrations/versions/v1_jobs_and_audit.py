"""Jobs and audit records."""

import sqlalchemy as sql
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    serial = sql.BigInteger().with_variant(sql.Integer, "sqlite")
    op.create_table(
        "jobs",
        sql.Column("number", serial, primary_key=True),
        sql.Column("id", sql.Text, nullable=False, unique=True),
        sql.Column("order", sql.LargeBinary, nullable=False),
        sql.Column("result", sql.LargeBinary),
        sql.Column("upload_id", sql.Text, index=True),
        sql.Column("priority", sql.Integer, nullable=False),
        sql.Column("crashes", sql.Integer, nullable=False, server_default="0"),
        sql.Column("created", sql.Double, nullable=False),
        sql.Column("ended", sql.Double),
        *(sql.Column(name, sql.Text) for name in ("request_id", "lease")),
        *(sql.Column(name, sql.Text, nullable=False) for name in ("caller", "state")),
        *(
            sql.Column(name, sql.Text, nullable=False, index=True)
            for name in ("accession", "case_id", "slide_id")
        ),
        *(sql.Column(name, sql.Text, nullable=False, server_default="") for name in ("stage", "message")),
        *(
            sql.Column(name, sql.Double, nullable=False, server_default="0")
            for name in ("progress", "lease_until", "crashed_at")
        ),
        sql.UniqueConstraint("caller", "request_id", name="one_job_for_a_request"),
        sqlite_autoincrement=True,
    )
    op.create_index("queue", "jobs", ["state", sql.text("priority DESC"), "number"])
    op.create_table(
        "audit",
        sql.Column("number", serial, primary_key=True),
        sql.Column("time", sql.Double, nullable=False),
        sql.Column("job_id", sql.Text, nullable=False, index=True),
        *(sql.Column(name, sql.Text, nullable=False) for name in ("caller", "action", "outcome")),
        sqlite_autoincrement=True,
    )
