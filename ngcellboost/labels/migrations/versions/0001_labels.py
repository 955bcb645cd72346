"""Annotators, tasks, the append-only log, tokens and links."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "annotators",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("machine", sa.Boolean, nullable=False),
    )
    op.create_table(
        "tasks",
        sa.Column("uid", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("brain", "marker", "kind")),
        sa.Column("generation", sa.Text),
        sa.Column("blind", sa.Boolean, nullable=False),
        sa.Column("seed", sa.BigInteger),
        sa.Column("strata", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", sa.Text),
        *(sa.Column(name, sa.Integer) for name in ("overlap", "size")),
        sa.Column("closed", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "task_annotators",
        sa.Column("task", sa.Text, sa.ForeignKey("tasks.uid"), primary_key=True),
        sa.Column("annotator", sa.Text, sa.ForeignKey("annotators.name"), primary_key=True),
    )
    op.create_table(
        "task_items",
        sa.Column("task", sa.Text, sa.ForeignKey("tasks.uid"), primary_key=True),
        sa.Column("item", sa.Integer, primary_key=True),
        sa.Column("section", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("x", "y")),
        *(sa.Column(name, sa.Double) for name in ("radius_px", "width", "height", "score", "chance")),
        *(sa.Column(name, sa.Text) for name in ("pixels", "stratum")),
    )
    op.create_table(
        "entries",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("uid", sa.Text, nullable=False, unique=True),
        sa.Column("annotator", sa.Text, sa.ForeignKey("annotators.name"), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "brain", "marker")),
        *(sa.Column(name, sa.Integer) for name in ("section", "item")),
        *(sa.Column(name, sa.Double) for name in ("x", "y", "radius_px", "width", "height", "seconds")),
        *(sa.Column(name, sa.Text) for name in ("pixels", "target", "batch", "generation", "note")),
        *(sa.Column(name, sa.Text) for name in ("name", "role", "shape")),
        sa.Column("deciding", sa.Boolean, nullable=False),
        sa.Column("task", sa.Text, sa.ForeignKey("tasks.uid")),
    )
    op.create_index("entries_by_section", "entries", ["brain", "marker", "section", "annotator"])
    op.create_index("entries_by_task", "entries", ["task", "item"])
    op.create_index("entries_by_target", "entries", ["target"])
    op.create_index("entries_by_batch", "entries", ["batch"])

    op.create_table(
        "leases",
        sa.Column("task", sa.Text, sa.ForeignKey("tasks.uid"), primary_key=True),
        sa.Column("item", sa.Integer, primary_key=True),
        sa.Column("annotator", sa.Text, sa.ForeignKey("annotators.name"), primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("annotator", sa.Text, sa.ForeignKey("annotators.name"), nullable=False),
        sa.Column("brain", sa.Text),
        sa.Column("expires_at", sa.Double),
    )
    op.create_table(
        "links", sa.Column("code", sa.Text, primary_key=True), sa.Column("view", sa.JSON, nullable=False)
    )
    identity = op.create_table("identity", sa.Column("uid", sa.Text, primary_key=True))
    op.bulk_insert(identity, [{"uid": uuid.uuid4().hex}])

    refusal = "'The label log is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER no_{change.lower()} BEFORE {change} ON entries "
                f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
    else:
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
        )
        op.execute(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entries "
            "EXECUTE FUNCTION refuse_change()"
        )
