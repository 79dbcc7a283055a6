"""What a ladder's visitors ask: a history page, a large board, and fair teams."""

import tempfile
import time

import numpy as np

from benchmarks.common import best_rate, report
from stream_rating import Rater
from stream_rating.pool.board import Board, View
from stream_rating.worker.history import soundness, tables
from stream_rating.worker.history.reader import PoolHistory
from tests.support.postgres import Postgres

_COLUMNS = 'pool, epoch, seq, line, player, account, team, "before", drift, delta, "after", sigma, games, provisional'
_GAMES = 250  # of each player
_RECORD = """'{"type":"match","id":"m' || i || '","seq":' || i || ',"time":null,"ranks":[1,2],"expected":[0.5,0.5]}'"""


def _history_in(url: str, matches: int) -> None:
    """The rows are made by SQL, since rating and copying them would take many minutes."""
    soundness.prepare(engine := tables.connect(url), soundness.Source("changes", "changes", 1, ""))
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {matches})"
    modulo = "%%" if engine.name == "postgresql" else "%"
    player = f"'p' || ((CAST(i AS BIGINT) * (7919 + 2 * side) + side) {modulo} {2 * matches // _GAMES})"
    with engine.begin() as database:
        for index in (indexes := [*tables.events.indexes, *tables.changes.indexes]):
            index.drop(database)
        database.exec_driver_sql(
            f"INSERT INTO rating_events {numbers} SELECT 'a', 1, i, 'match', 'm' || i, NULL, {_RECORD} FROM n"
        )
        database.exec_driver_sql(
            f"INSERT INTO rating_changes ({_COLUMNS}) {numbers} SELECT 'a', 1, i, side, {player}, {player}, side, "
            "1500, 0, 1, 1501, 50, i, false FROM n CROSS JOIN (SELECT 0 AS side UNION ALL SELECT 1) sides"
        )
        for index in indexes:
            index.create(database)
        if engine.name == "postgresql":
            database.exec_driver_sql("ANALYZE")  # as autovacuum does while the tables grow
    with engine.connect() as database:
        seconds = []
        for player in range(200):
            began = time.perf_counter()
            assert len(PoolHistory(database, "a", 1).changes_of(f"p{player}", 100, 0, None)["changes"]) == 100
            seconds.append(time.perf_counter() - began)
    median, worst = np.percentile(seconds, [50, 99]) * 1000
    report(f"a page of 100 among {2 * matches:,} changes, {engine.name}", f"{median:.1f} ms, and {worst:.1f} ms at p99")


def history() -> None:
    for matches in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            _history_in(f"sqlite:///{folder}/history.db", matches)
        with Postgres() as server:
            _history_in(server.url, matches)


def boards() -> None:
    (rater := Rater()).rate_arrays(
        *np.arange(1_000_000).reshape(2, -1), np.random.default_rng(0).integers(2, size=500_000)
    )
    rater.rate_many(
        {"type": "profile", "player": n, "name": f"N{n}", "tags": {"region": n % 3}} for n in range(0, 1_000_000, 10)
    )
    registry = rater._shard.registry
    began = time.perf_counter()
    (board := Board.of(registry, registry.pools["default"])).sort()
    report("copying and sorting a million players", f"{time.perf_counter() - began:.2f} s")
    for view in (View(), View(tags=(("region", "1"),)), View(search="n4242"), View(search="777")):
        began = time.perf_counter()
        board.standings(board.select(view)[:100])
        report(
            f"its first page, {view.tags or view.search or 'unfiltered'}",
            f"{1000 * (time.perf_counter() - began):.0f} ms",
        )
    rater.rate_many({"type": "adjust", "id": n, "player": n, "by": n * 37 % 400} for n in range(100))
    for players, teams in ((16, 2), (16, 4), (100, 2), (100, 25)):
        seconds = 1 / best_rate(1, lambda: rater.balance(list(range(players)), teams))  # noqa: B023
        report(f"balancing {players} players into {teams} teams", f"{1000 * seconds:.0f} ms")
