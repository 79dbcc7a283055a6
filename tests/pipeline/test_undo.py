"""`undo` under the default rule. The oracle covers what it does after other events."""

import itertools
import json
import time

import pytest

from stream_rating import Rater, Refused
from stream_rating.contract.settings import Models
from stream_rating.pipeline.controls import refund
from stream_rating.pipeline.core import Sent
from stream_rating.pool import images
from stream_rating.store.regroup import copy_pools
from stream_rating.store.shard import Shard
from stream_rating.worker.lifecycle.copying import renumber
from tests.support import as_bytes
from tests.support.feeds import GARBAGE, match, mixed

MATCHES = [
    event
    for _, value in itertools.islice(mixed(3, ["default"], players=12, moderated=True), 400)
    if value not in GARBAGE and "type" not in (event := json.loads(value))
]
CORRECTIONS = [
    {"type": "void", "id": MATCHES[150]["id"]},
    {"type": "amend", "id": MATCHES[190]["id"], "winner": "p1", "loser": "stranger", "context": {"mode": "a"}},
    {"type": "refund", "id": "r", "player": "p3"},
    {"type": "refund", "id": "r", "player": "p3", "who": "everyone"},
    {"type": "adjust", "id": "a", "player": "p2", "by": -80, "points": -150},
    {"type": "merge", "id": "m", "player": "p4", "into": "p5"},
    {"type": "merge", "id": "m", "player": "p4", "into": "other", "rename": True},
]


def played(**settings):
    rater = Rater(ranks=True, **settings)
    rater.rate_many(MATCHES[:200])
    rater.rate(type="profile", player="p4", name="Four", tags={"region": "eu"}, hidden=True)
    return rater


def as_after_a_backup(rater):
    copied = Shard.empty(Models(ranks=True))
    copy_pools(rater._shard.registry, rater._shard.registry.numbered, copied.registry)
    copied.registry.reindex()
    rater._shard = copied


@pytest.mark.parametrize("correction", CORRECTIONS, ids=lambda event: event["type"])
def test_after_an_undo_later_matches_are_rated_as_if_nothing_had_happened(correction, monkeypatch, tmp_path):
    monkeypatch.setattr(refund, "PART", 40)
    rater, untouched = played(), played()
    seq = rater.rate(correction).seq
    assert (rater.leaderboard(), rater.player("p4")) != (untouched.leaderboard(), untouched.player("p4"))
    as_after_a_backup(rater)
    rater.save(tmp_path / "state")
    rater = Rater.load(tmp_path / "state")
    assert rater.rate(type="undo", id="u", seq=seq).undone.type == correction["type"]
    assert rater.rate(correction) is None  # a redelivery does not bring it back
    later = [*MATCHES[200:], {"type": "void", "id": MATCHES[190]["id"]}, {"type": "refund", "id": "r2", "player": "p4"}]
    for ours, theirs in zip(*(each.rate_many(later).outcomes for each in (rater, untouched)), strict=True):
        assert [line.after for line in ours.changes] == pytest.approx([line.after for line in theirs.changes], abs=1e-6)
        assert [line.standing for line in ours.changes] == [line.standing for line in theirs.changes]
    assert (rater.player("p4").name, rater.player("p5").name, rater.player("p5").hidden) == ("Four", None, False)


def test_matches_after_a_merge_stay_with_into():
    rater = played()
    four, five = rater.player("p4"), rater.player("p5")
    seq = rater.rate(CORRECTIONS[5]).seq
    gained = rater.rate(winner="p4", loser="p0").changes[0].standing.gained
    outcome = rater.rate(type="undo", id="u", seq=seq)
    assert (outcome.restored, outcome.into) == (["p4"], "p5")
    assert (rater.player("p4").rating, rater.player("p4").games) == (four.rating, four.games)
    assert (rater.player("p5").games, rater.player("p5").points) == (five.games + 1, five.points + gained)


def test_an_amendments_preview_names_a_new_player_and_changes_nothing():
    rater = played()
    assert rater.preview(CORRECTIONS[1]).newcomers == ["stranger"]
    assert rater.leaderboard() == played().leaderboard()


def test_a_match_can_be_voided_again_under_a_new_revision():
    rater = Rater()
    rater.rate(match(1))
    rater.rate(type="undo", id="u", seq=rater.rate(type="void", id="m1").seq)
    assert rater.rate(type="void", id="m1", revision=2).changes[0].games == 0
    assert rater.rate(type="void", id="m1", revision=3) is None


@pytest.mark.parametrize(
    ("later", "reason"),
    [
        ([{"type": "season", "id": "s"}], "out-of-reach"),
        (list(map(match, range(10, 17))), "out-of-reach"),
        ([{"type": "adjust", "id": n, "player": "p1", "by": 1} for n in range(20)], "out-of-reach"),
        ([{"type": "undo", "id": "first", "seq": 3}], "conflict"),
        ([{"type": "void", "id": "m1"}], "conflict"),
        ([{"type": "merge", "id": "m", "player": "p1", "into": "p2"}], "conflict"),
    ],
)
def test_an_undo_that_cannot_be_right_is_refused(later, reason, monkeypatch):
    monkeypatch.setattr(images, "REACH", 30)
    rater = Rater(void_reach=5)
    rater.rate_many([match(1), match(2), match(1, type="amend", draw=True), *later])
    with pytest.raises(Refused) as refusal:
        rater.rate(type="undo", id="u", seq=3)
    assert refusal.value.reason == reason


def test_a_merge_into_an_unknown_id_needs_rename():
    rater = played()
    with pytest.raises(Refused, match='"rename":true'):
        rater.rate(type="merge", id="m", player="p4", into="p55")
    with pytest.raises(Refused, match="another player"):
        rater.rate(type="merge", id="m", player="p4", into="p5", rename=True)


def test_a_profile_merges_its_tags_and_may_come_before_the_first_match():
    rater = Rater()
    assert not rater.rate(type="profile", player="ann", name="Ann", tags={"region": "eu", "clan": "x"}).found
    assert rater.leaderboard() == []
    rater.rate(type="profile", player="ann", tags={"clan": None, "platform": "pc"})
    rater.rate(winner="ann", loser="bob")
    assert (rater.player("ann").name, rater.player("ann").tags) == ("Ann", {"platform": "pc", "region": "eu"})


def test_an_undo_that_was_meant_for_another_epoch_is_refused():
    def adjust(name):
        return Sent(as_bytes({"type": "adjust", "id": name, "player": "p1", "by": 5}), 1)

    def undo(seq, stamp_ms, **more):
        sent = Sent(as_bytes({"type": "undo", "id": f"{seq} {stamp_ms}", "seq": seq, **more}), stamp_ms)
        return [refusal.reason for _, refusal in shard.run([sent], None).refusals]

    shard = Shard.empty(Models())
    shard.run([Sent(as_bytes(match(1)), 1), adjust("before")], None)
    renumber(shard, Models(epoch=2))
    shard.run([adjust("after")], None)
    later_ms = int(time.time() * 1000) + 1000
    assert [undo(3, 1), undo(3, later_ms, epoch=1)] == [["out-of-reach"]] * 2
    assert [undo(3, later_ms, epoch=2), undo(2, 1)] == [[], []]
