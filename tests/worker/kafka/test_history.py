"""The ledger in SQLite and in real PostgreSQL."""

import itertools
import json
import re
from contextlib import ExitStack

import pytest
import sqlalchemy as sql

from stream_rating.worker.history.tables import connect, metadata
from tests.support import ROOT, as_bytes, until
from tests.support.chaos import assert_equals_rate
from tests.support.cluster import App, share_out
from tests.support.feeds import match, mixed
from tests.support.postgres import Postgres


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(Postgres()) if request.param == "postgresql" else None
        url = server.url if server else f"sqlite:///{tmp_path / 'history.db'}"
        stack.callback((engine := connect(url)).dispose)

        def rows(query):
            with engine.begin() as connection:
                found = connection.execute(sql.text(query) if isinstance(query, str) else query)
                return found.all() if found.returns_rows else []

        yield url, rows, server


def get(worker, path, status=200):
    found, body, _ = worker.request(f"/v1/pools/blitz/{path}")
    return json.loads(body) if found == status else None


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_the_databases_password_rotates_without_a_restart(app, database, tmp_path):
    url, rows, _ = database

    def set_password(verb, password):
        rows(f"{verb} ROLE rater LOGIN SUPERUSER PASSWORD '{password}'")
        rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'rater'")
        return url.replace("tests@", f"rater:{password}@")

    (secret := tmp_path / "database").write_text(set_password("CREATE", "first-secret"))
    worker = app.start("--partitions", 1, database_file=secret).ready()
    app.send([match(1, "blitz")])
    until(lambda: get(worker, "matches/m1"))
    rotated = set_password("ALTER", "second-secret")
    app.send([match(2, "blitz")])
    until(lambda: "password authentication failed" in worker.log.read_text())
    assert get(worker, "matches/m1", 503)
    secret.write_text(rotated)
    assert until(lambda: get(worker, "matches/m2"))["id"] == "m2"
    assert "-secret" not in worker.log.read_text()


def test_history_is_filled_late_and_exactly_once_through_kills_and_an_outage(app, database):
    url, rows, server = database
    values = [
        value
        for _, value in itertools.islice(mixed(2, ["a", "b", "c"], moderated=True), 6000)
        if b"forget" not in value
    ]
    worker = app.start("--partitions", 2).ready()
    app.send(values[:4000], partition=0)
    app.outcomes(2500)
    worker.stop()
    workers = [app.start("--database", url) for _ in range(2 if server else 1)]
    workers[0].ready().kill()
    workers[0] = app.start("--database", url)
    share_out(*workers, shards=2)
    if server:
        server.crash()
    app.send(values[4000:], partition=0)
    published = list(map(json.loads, assert_equals_rate(app, values)))  # rating has gone on
    if server:
        until(lambda: workers[0].metric("history_lag_records") > 1000)
        assert workers[0].request("/v1/pools/a/matches/e1")[0] == 503
        server.start()
    until(lambda: rows("SELECT count(*) FROM rating_events") == [(len(published),)])
    until(lambda: workers[0].metric("history_lag_records") == 0)
    expected = [
        (each["pool"], each["seq"], line["player"], line["after"]) for each in published for line in each["changes"]
    ]
    assert sorted(map(tuple, rows('SELECT pool, seq, player, "after" FROM rating_changes'))) == sorted(expected)


def test_matches_histories_and_past_seasons_are_served_follow_a_rebuild_and_forget(app, database):
    url, rows, _ = database
    events = [
        *(match(n, "blitz", winner="ann", loser=loser) for n, loser in enumerate(["bob", "erase-me", "smurf", "bob"])),
        {"type": "amend", "id": "m0", "winner": "bob", "loser": "ann"},
        {"type": "merge", "id": "j", "player": "smurf", "into": "bob"},
        {"type": "profile", "player": "erase-me", "name": "erase-me too"},
        {"type": "season", "id": "s1", "carry": 0},
        {"type": "refund", "id": "r", "player": "ann"},
    ]
    worker = app.start("--partitions", 1, "--database", url).ready()
    app.send([as_bytes(each | {"pool": "blitz"}) for each in events])
    published = app.outcomes(len(events))
    until(lambda: (get(worker, "matches/m3") or {}).get("corrections"))
    assert get(worker, "matches/m0") == published[0] | {"corrections": [published[4]]}
    first = get(worker, "players/smurf/history?limit=4")
    changes = first["changes"] + get(worker, f"players/bob/history?before={first['next']}")["changes"]
    assert [each["type"] for each in changes] == ["refund", "season", "merge", "amend", "match", "match", "match"]
    assert [changes[-1][name] for name in ("id", "opponents", "expected", "result")] == ["m0", ["ann"], 0.5, "loss"]
    before = {each["player"]: each["before"] for each in published[7]["changes"]}
    final = get(worker, "leaderboard?season=s1")["players"]
    assert [(each["player"], round(each["rating"], 3)) for each in final] == sorted(
        before.items(), key=lambda each: -each[1]
    )
    assert rows(re.search(r"```sql\n(.*)", (ROOT / "docs/http.md").read_text())[1])[0][0] == "ann"

    with App(app.cluster, app.folder) as rebuilt:
        new = rebuilt.start("--rebuild-from", app.name, "--epoch", 2, "--rule", "elo", "--database", url)
        assert until(lambda: get(new, "matches/m0"))["changes"][0]["after"] == 1516
        assert get(worker, "matches/m0")["epoch"] == 1
        worker.stop()
        app.send([{"type": "forget", "pool": "blitz", "player": "erase-me"}])
        until(lambda: not any("erase-me" in str(rows(table.select())) for table in metadata.tables.values()))
        until(lambda: not any(b"erase-me" in file.read_bytes() for file in app.folder.glob("history.db*")))
