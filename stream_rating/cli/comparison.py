"""What `compare` prints."""

from collections.abc import Iterator

from stream_rating.contract.errors import first_few, quoted
from stream_rating.worker.lifecycle.compare import Comparison

_VERDICTS = {
    "worse": "predicts worse than {old}",
    "better": "predicts better than {old}",
    "unclear": "predicts about as well as {old}",
    "same": "makes the same predictions as {old}",
    "unknown": "shares too few recent matches with {old} to tell",
}
_TIER_CHANGES = 8


def in_words(old: str, new: str, pools: list[Comparison]) -> Iterator[str]:
    if not pools:
        yield f"Neither {old} nor {new} has a pool yet."
    for verdict, words in _VERDICTS.items():
        if names := [quoted(each.pool) for each in pools if each.verdict == verdict]:
            yield f"{new} {words.format(old=old)} in {first_few(names, 10)}."
    for each in pools:
        yield ""
        yield f"{each.pool}, from {old} to {new}:"
        yield from (f"  {line}" for line in _about(each))


def _about(pool: Comparison) -> Iterator[str]:
    if pool.log_loss:
        was, now = pool.log_loss
        yield f"log loss: {was:.4f} to {now:.4f} ({now - was:+.4f} ± {pool.margin:.4f}), on the same {pool.matches:,} matches"
    for name, steps in (("usual step of a rating", pool.step), ("usual step in points", pool.points_step)):
        if steps != (None, None):
            yield f"{name}: " + " to ".join("none" if step is None else f"{step:.1f}" for step in steps)
    yield f"players: {pool.players[0]:,} to {pool.players[1]:,}"
    movers = [f"{quoted(each.player)} {each.old:.0f} to {each.new:.0f}" for each in pool.movers]
    yield f"largest movers: {', '.join(movers) or 'none'}"
    changes = [f"{count:,} from {change}" for change, count in pool.tier_changes.items()]
    yield f"changes of tier: {first_few(changes, _TIER_CHANGES) or 'none'}"
