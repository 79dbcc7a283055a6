"""Puts the results of `evaluate` into sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

from stream_rating.analysis.evaluate import OURS, VARIANTS
from stream_rating.contract.settings import Model

Row = Mapping[str, Any]


def conclusion(rows: Sequence[Row]) -> str:
    """One sentence on how we compare with the best of the other rules, and with any outside forecast."""
    ours, others = rows[0], [row for row in rows if not row["rule"].startswith(OURS)]
    rivals, outside = [row for row in others if not row["outside"]], [row for row in others if row["outside"]]
    best = min(rivals, key=lambda row: row["log_loss"])
    text = f"{OURS} predicts {_beside(best)} the best other rule, {best['rule']} {_figures(ours, best)}"
    if _beside(best) != "worse than":  # one that is more like ours may be surely ahead, though by less
        outside += [row for row in rivals if _beside(row) == "worse than"][:1]
    return (
        text
        + "".join(
            f", and {_beside(row)} {'the ' * row['outside']}{row['rule']} {_figures(ours, row)}" for row in outside
        )
        + "."
    )


def _beside(row: Row) -> str:
    return (
        "better than" if row["log_loss_gap_low"] > 0 else "worse than" if row["log_loss_gap_high"] < 0 else "as well as"
    )


def _figures(ours: Row, other: Row) -> str:
    is_tie = other["log_loss_gap_low"] <= 0 <= other["log_loss_gap_high"]
    doubt = ", a gap within chance" if is_tie else ""
    return f"(log loss {ours['log_loss']:.4f} against {other['log_loss']:.4f}{doubt})"


def contributions(rows: Sequence[Row]) -> str:
    """What each field and the margins add, given the others. Empty if the matches have none."""
    by_rule, parts = {row["rule"]: row for row in rows}, []
    for what in VARIANTS:
        if row := by_rule.get(f"{OURS}, no {what}"):
            low, high = row["log_loss_gap_low"], row["log_loss_gap_high"]
            doubt = " (within chance)" if low <= 0 <= high else ""
            parts.append(f"{what} {(low + high) / 2:+.4f}{doubt}")
    return f"What leaving each out does to the log loss: {', '.join(parts)}." if parts else ""


def settings_in_words(model: Model) -> str:
    own = ", ".join(f"{name} = {value}" for name, value in model.beyond_the_defaults().items())
    return f"{OURS} ran the rule {model.rule} under the preset {model.preset}, with {own or 'default settings'}."
