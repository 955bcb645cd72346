"""The store's tables. A change here needs a migration beside it."""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    false,
)

REVISION = "0001"


class Kind(StrEnum):
    """What an entry of the log says."""

    CELL = "cell"
    NOT_CELL = "not-cell"
    CANT_TELL = "cant-tell"
    COVERED = "covered"
    """The annotator marked every cell of an area, with no detections shown."""
    SEARCHED = "searched"
    """The annotator marked every cell of an area that the shown detections had missed."""
    OUTLINE = "outline"
    """`shape` is the structure, region, excluded tissue or midline that `role` and `name` say."""
    OUTLINE_CONFIRMED = "outline-confirmed"
    """The proposal `shape` is the structure `name`."""
    OUTLINE_DISPUTED = "outline-disputed"
    """The proposal `shape` is not the structure `name`."""
    UNDO = "undo"
    """The entry, or the whole import, whose uid is `target` no longer stands."""
    KEEP = "keep"
    """What was said of the section's pixels `target` holds for `pixels` too."""


class TaskKind(StrEnum):
    QUALITY = "quality"
    UNSURE = "unsure"
    UNAIDED = "unaided"
    SEARCH = "search"
    DISAGREEMENTS = "disagreements"
    TEACH = "teach"


SWEEPS = {TaskKind.UNAIDED: Kind.COVERED, TaskKind.SEARCH: Kind.SEARCHED}
"""The tasks whose items are fields, each with the entry that finishes a field."""
POINTS = (Kind.CELL, Kind.NOT_CELL, Kind.CANT_TELL)
AREAS = (Kind.COVERED, Kind.SEARCHED)
OUTLINES = (Kind.OUTLINE, Kind.OUTLINE_CONFIRMED, Kind.OUTLINE_DISPUTED)

metadata = MetaData()
# SQLite numbers rows by itself only in a column declared INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")

annotators = Table(
    "annotators",
    metadata,
    Column("name", Text, primary_key=True),
    # Another program's detections are shown and compared, and never count as verdicts.
    Column("machine", Boolean, nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    Column("uid", Text, primary_key=True),
    Column("brain", Text, nullable=False),
    Column("marker", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("generation", Text),
    Column("blind", Boolean, nullable=False),
    Column("seed", BigInteger),
    # For each stratum, how many items it had to draw from.
    Column("strata", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("created_by", Text),
    # How many annotators each item goes to; null if each of them is given every item.
    Column("overlap", Integer),
    # The number of items; null until they have all been stored.
    Column("size", Integer),
    Column("closed", Boolean, nullable=False, server_default=false()),
)

# Those who were asked to do a task, and those who have joined it.
task_annotators = Table(
    "task_annotators",
    metadata,
    Column("task", ForeignKey("tasks.uid"), primary_key=True),
    Column("annotator", ForeignKey("annotators.name"), primary_key=True),
)

# A candidate (x, y, radius_px) or a field (x, y, width, height), as it was when it was drawn.
task_items = Table(
    "task_items",
    metadata,
    Column("task", ForeignKey("tasks.uid"), primary_key=True),
    Column("item", Integer, primary_key=True),
    Column("section", Integer, nullable=False),
    Column("pixels", Text),
    Column("x", Double, nullable=False),
    Column("y", Double, nullable=False),
    Column("radius_px", Double),
    Column("width", Double),
    Column("height", Double),
    Column("score", Double),
    Column("stratum", Text),
    # The chance that it had of being drawn; null if it was not drawn at random.
    Column("chance", Double),
)

entries = Table(
    "entries",
    metadata,
    Column("id", Serial, primary_key=True),
    # Chosen by the sender, so that an entry sent twice is stored once.
    Column("uid", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("annotator", ForeignKey("annotators.name"), nullable=False),
    Column("created_at", Double, nullable=False),  # Unix time
    Column("brain", Text, nullable=False),
    Column("marker", Text, nullable=False),
    Column("section", Integer),
    Column("pixels", Text),
    # A point, or the top left corner of an area. The centre of the first pixel is 0, 0.
    Column("x", Double),
    Column("y", Double),
    # The size of the candidate that was judged; null for a mark, which judges no candidate.
    Column("radius_px", Double),
    Column("width", Double),
    Column("height", Double),
    Column("deciding", Boolean, nullable=False),
    Column("target", Text),
    Column("batch", Text),  # the uid of the import that brought it
    Column("task", ForeignKey("tasks.uid")),
    Column("item", Integer),
    Column("generation", Text),
    Column("seconds", Double),
    Column("note", Text),
    # An outline: its name, its role, and its geometry as WKT, in the coordinates of x and y.
    Column("name", Text),
    Column("role", Text),
    Column("shape", Text),
    Index("entries_by_section", "brain", "marker", "section", "annotator"),
    Index("entries_by_task", "task", "item"),
    Index("entries_by_target", "target"),
    Index("entries_by_batch", "batch"),
)

# An item that someone has been handed. Nobody takes their place until the lease expires.
leases = Table(
    "leases",
    metadata,
    Column("task", ForeignKey("tasks.uid"), primary_key=True),
    Column("item", Integer, primary_key=True),
    Column("annotator", ForeignKey("annotators.name"), primary_key=True),
    Column("expires_at", Double, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("annotator", ForeignKey("annotators.name"), nullable=False),
    Column("brain", Text),  # the one that a read-only link opens
    Column("expires_at", Double),
)

links = Table(
    "links",
    metadata,
    Column("code", Text, primary_key=True),
    Column("view", JSON, nullable=False),
)

# One row. Browsers file cookies and unsent entries under it, so two projects on one host never mix.
identity = Table("identity", metadata, Column("uid", Text, primary_key=True))
