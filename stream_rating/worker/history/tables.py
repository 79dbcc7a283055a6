"""The database's tables, and how to connect. docs/http.md describes them for SQL users."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import JSON, BigInteger, Boolean, Column, DateTime, Double, Index, Integer, Table, Text

from stream_rating.contract.errors import RatingError

FORMAT = 2  # A later format may add tables and nullable columns, which `soundness.prepare` then makes.
OPTIONAL = ("offsets", "surprise", "standing", "why")  # the fields that most lines of the ledger lack
TIMEOUT_S = 5
_WRONG_URL = "Give the database as sqlite:///PATH or postgresql://USER@HOST/NAME."
metadata = sql.MetaData()


def _key(*more: str) -> list[Column[Any]]:
    return [
        Column("pool", Text, primary_key=True),
        *(Column(name, BigInteger, primary_key=True) for name in ("epoch", *more)),
    ]


# No index starts as a key does, or a planner without statistics would take it, and read the whole pool.
events = Table(
    "rating_events",
    metadata,
    *_key("seq"),
    Column("type", Text, nullable=False),
    Column("id", Text),
    Column("time", DateTime(timezone=True)),
    Column("record", Text, nullable=False),  # as published, but without the fields that name players
    Index("rating_events_by_id", "id", "pool", "epoch"),
)
changes = Table(
    "rating_changes",
    metadata,
    *_key("seq", "line"),
    Column("player", Text, nullable=False),  # as published
    Column("account", Text, nullable=False),  # the same, after any merges
    Column("team", Integer),
    *(Column(name, Double) for name in ("before", "drift", "delta", "after", "sigma")),
    Column("games", BigInteger),
    Column("provisional", Boolean),
    Column("offsets", JSON(none_as_null=True)),
    Column("surprise", Double),
    *(Column(name, JSON(none_as_null=True)) for name in ("standing", "why")),
    Index("rating_changes_by_account", "account", "pool", "epoch", "seq"),
)
refunds = Table("rating_refunds", metadata, *_key("match_seq", "seq"))
continued = Table(
    "rating_epochs",  # each epoch that goes on from a restore, and so has only the later part of the history
    metadata,
    *_key(),
    Column("seq", BigInteger, nullable=False),  # its first
    Column("earlier_epoch", BigInteger, nullable=False),
)
undos = Table("rating_undos", metadata, *_key("undone_seq", "seq"))
hidden = Table("rating_hidden", metadata, *_key(), Column("account", Text, primary_key=True), Column("seq", BigInteger))
seasons = Table(
    "rating_seasons",  # each player's last change before a season's first record
    metadata,
    *_key("seq"),
    Column("player", Text, primary_key=True),
    Column("account", Text, nullable=False),
    *(Column(name, Double) for name in ("rating", "sigma")),
    Column("games", BigInteger),
    Column("provisional", Boolean),
    Index("rating_seasons_by_account", "account", "pool", "epoch"),
)
authors = Table("rating_authors", metadata, *_key(), Column("author", Text, nullable=False))  # see `Setup.author`
positions = Table(
    "rating_positions",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
    Column("format", Integer, nullable=False),
    Column("missed", BigInteger),  # offsets that had expired before they were read
    Column("fault", Text),  # why the copy is wrong
)


def connect(url: str, statement_s: int = 0) -> sql.Engine:
    """Opens nothing yet. No error shows the URL, which may hold a password."""
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        engine = sql.create_engine(url, hide_parameters=True, connect_args={"timeout": TIMEOUT_S})
        sql.event.listen(engine, "connect", _prepare_sqlite)
        return engine
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise RatingError(_WRONG_URL)
    try:
        import psycopg
    except ImportError:
        raise RatingError("PostgreSQL needs the extra, as in pip install '.[postgres]'.") from None
    try:
        given = psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}")  # by libpq, which takes several hosts
    except psycopg.Error:
        raise RatingError(_WRONG_URL) from None
    # With no prepared statements, whose plans would date from when the tables were small.
    options = {"connect_timeout": TIMEOUT_S, "tcp_user_timeout": 30_000, "prepare_threshold": None} | given
    engine = sql.create_engine("postgresql+psycopg://", hide_parameters=True, pool_pre_ping=True, connect_args=options)

    @sql.event.listens_for(engine, "begin")
    def limit_waits(database: sql.Connection) -> None:
        """A frozen writer must not keep its locks. LOCAL, since a pooler lends the session to others."""
        database.exec_driver_sql(
            f"SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL statement_timeout = '{statement_s}s'"
        )

    return engine


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
