"""`erase`, judged by reading every topic and file."""

import json

from stream_rating.store import journal
from tests.support import as_bytes, cli, until
from tests.support.apps import board_of, documented
from tests.support.feeds import match

NAMES = b'"ann"', b'"ann-old"'


def journalled(app):
    packs = [each.value() for topic in (app.journal, f"{app.name}.archive") for each in app.cluster.read(topic)]
    return b"".join(value for pack in packs for value in journal.unpacked(pack).values)


def test_an_erased_name_is_gone_and_a_follower_gives_everyone_else_the_same_ratings(app, new):
    events = [match(n, "abc"[n % 3], winner=["ann", "ann-old", "bob", "cy"][n % 4]) for n in range(120)]
    events += [{"type": "merge", "id": "m", "pool": "a", "player": "ann-old", "into": "ann"}]
    events += [{"type": "profile", "pool": "b", "player": "ann", "name": "Ann Other"}]
    database = f"sqlite:///{app.folder}/history.db"
    worker = app.start("--partitions", 2, "--ratings-topic", database=database).ready()
    app.send(events, partition=0)
    app.outcomes(122)
    cli("backup", old_backup := app.folder / "old.db", *app.flags)
    others = {key: own for key, own in board_of(app).items() if not key[1].startswith("ann")}
    assert NAMES[0] in journalled(app)

    erased, _ = documented("Correct and erase", app, new)
    report = dict(line.split(None, 1) for line in erased.stdout.decode().splitlines()[1:])
    assert report[app.journal] == report[app.matches] == "gone"
    assert report[app.changes].startswith("gone by 20")
    assert board_of(app) == others
    assert not any(name in journalled(app) for name in (*NAMES, b"Ann Other"))
    assert not any(name in each.value() for each in app.cluster.read(app.matches) for name in NAMES)
    until(lambda: worker.metric("history_lag_records") == 0)
    again = cli("erase", "ann", "--database", database, *app.flags)
    assert b"the database" in again.stdout
    assert "no pool has 'ann'" in again.stderr
    assert "no pool has" not in erased.stderr
    assert b"ann" not in (app.folder / "history.db").read_bytes()
    cli("erase", "ann", "--state", old_backup)
    assert b"ann" not in cli("export", "--state", old_backup).stdout

    new.start("--rebuild-from", app.name).ready()
    app.send([as_bytes(match(500, pool)) for pool in "abc"], partition=0)
    until(lambda: len(board := board_of(new)) == len(others) + 3 and board == board_of(app))
    published = [each.value() for each in new.cluster.read(new.changes)]
    assert sum(json.loads(each)["type"] == "match" for each in published) == 123
    assert not any(name in b"".join([*published, journalled(new)]) for name in NAMES)
