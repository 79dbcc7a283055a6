"""What docs/events.md says a record holds, worked out from the library's exact outcomes."""

from msgspec.structs import replace

from stream_rating.pipeline.encode import encode_outcomes


def rounded(points):
    return round(points, 3) + 0.0


def _line(exact):
    before, after = rounded(exact.before), rounded(exact.after)
    drifted = rounded(exact.before + exact.drift) if exact.delta else after
    moves = {"drift": rounded(drifted - before), "delta": rounded(after - drifted)}
    return replace(exact, before=before, after=after, sigma=exact.sigma and rounded(exact.sigma), **moves)


def as_published(outcomes) -> bytes:
    """For events without context or performance."""
    records = []
    for exact in outcomes:
        expected = exact.expected and [round(chance, 6) for chance in exact.expected]
        records.append(replace(exact, expected=expected, changes=list(map(_line, exact.changes))))
    return encode_outcomes(records)
