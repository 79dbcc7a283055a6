"""The working copy of one match: how every rule lays it out, records its predictions, and applies its changes."""

import math
from typing import NamedTuple

import numpy as np

from stream_rating.contract.events import MAX_PLAYERS, MAX_TEAMS
from stream_rating.model import convergence, tape
from stream_rating.model.compiled.dual import DERIVATIVES, LANES, Dual, constant
from stream_rating.model.compiled.jit import spliced, step
from stream_rating.model.compiled.lanes import is_finite
from stream_rating.model.state import (
    DAY_S,
    FOLLOWED,
    HEAP_END,
    MAX_BLOCK,
    NOBODY,
    OFFSETS,
    PLAYERS,
    SCALE,
    TAPE_END,
    TERMS,
    TRAITS,
    Array,
    Record,
    State,
    record_type,
)

_PLAYER_WORDS = tape.room_for(PLAYERS.dtype) + tape.room_for(TRAITS.dtype) + MAX_BLOCK * LANES + tape.LABEL
_OFFSET_WORDS = tape.room_for(OFFSETS.dtype)
_TERM_WORDS = tape.room_for(TERMS.dtype)

_WORK = record_type(
    ("moves", "?"),  # a stored player who learns from this match
    ("share", "f8"),  # of their team's strength
    ("x", "f8"),  # their entry in the design vector at hand
    ("block at variable", "i8"),
    ("low high", "i8"),  # seats low to high form the block that they will leave in
    ("drift widened", "f8"),  # what θ and its variance have gained since their last match
    ("rescaled", "f8"),  # the factor by which their sigma has caught up with η
    ("owed paid", "f8"),  # what is still owed after this match, and the part of `delta` that pays what was
    ("worth", ("f8", LANES)),  # the move in each η that one unit of their allowance pays for
    ("keeps", "f8"),  # the share of their past changes that this match leaves in place
    ("theta delta", ("f8", LANES)),
    ("by_result", "f8"),  # the result's part of `delta`, or NaN if no performance had a part in it
    ("performance", "f8"),  # less their team's mean
    ("miss precision", ("f8", LANES)),  # of their performance, less what was expected
    ("style", ("f8", LANES)),  # at their θ
    ("style_slope style_variance", "f8"),
    ("gain", ("f8", LANES)),  # their entry of Φx
    ("phi", ("f8", MAX_BLOCK * LANES)),  # their row, from seat `low` on
)
_TEAM = record_type(
    ("low high order", "i8"),
    ("first_use last_use", "i8"),  # its rows of `Fields.uses`
    ("residual information", "f8"),  # the sums of r and w over its pairs
    ("size rank score expected drawn quality against", "f8"),
    ("side", "f8"),  # 1 if it is first, -1 if it is last, and 0 if it is both or neither
    ("ahead", "f8"),  # of its strength, at the iterates of an averaging rule
    ("strength variance", ("f8", LANES)),
    ("effect_slopes effect_pulls", ("f8", FOLLOWED)),  # the derivatives of its strength and its pull by each effect
    ("precision pull", ("f8", MAX_BLOCK * LANES)),  # what the result says, against each opponent
)


class Scratch(NamedTuple):
    work: Array
    teams: Array
    vectors: Array  # for the tuner
    pairs: Array  # if not empty: a count, then each pair's prediction


# Kernels hold the interpreter's lock, so one scratch space serves the whole process. Pages that no match reaches cost no
# memory. A match must write each value before it reads it, or one pool could affect another.
SCRATCH = Scratch(np.zeros(MAX_PLAYERS, _WORK), np.zeros(MAX_TEAMS, _TEAM), np.zeros(3 * DERIVATIVES), np.zeros(0))


class Game(NamedTuple):
    match: Record
    pool: Record
    model: Record
    seats: Array
    changes: Array
    work: Array  # by seat
    teams: Array
    pairs: Array


@spliced
def line_up(state: State, scratch: Scratch, match: Record, seats: Array, changes: Array) -> Game:
    """Lays out the teams, and each seat's share of its team. Marks the players as changed."""
    first, last = match.first, match.first + match.seats
    teams = scratch.teams[: seats[last - 1].team + 1]
    pool, model = state.pools[match.pool], state.models[match.pool]
    game = Game(
        match, pool, model, seats[first:last], changes[first:last], scratch.work[: match.seats], teams, scratch.pairs
    )
    best = worst = seats[first].rank
    for i in range(match.seats):
        seat = game.seats[i]
        team = teams[seat.team]
        if i == 0 or seat.team != game.seats[i - 1].team:
            team.low, team.size, team.rank, team.score = i, 0.0, seat.rank, seat.score
            team.expected = team.drawn = team.quality = team.against = 0.0
            team.ahead = team.residual = team.information = 0.0
            best = min(best, seat.rank)
            worst = max(worst, seat.rank)
        team.high = i + 1
        team.size += seat.weight
    for t in range(len(teams)):
        teams[t].side = 1.0 * (teams[t].rank == best) - 1.0 * (teams[t].rank == worst)
    for i in range(match.seats):
        seat, work = game.seats[i], game.work[i]
        work.share = seat.weight / teams[seat.team].size if model.mean_team and seat.weight else seat.weight
        work.moves = seat.player != NOBODY and seat.weight > 0 and match.weight > 0
        if seat.player != NOBODY:
            tape.keep_player(state, seat.player)
        work.drift = work.widened = work.owed = work.paid = 0.0
        work.keeps = 1.0
        work.by_result = math.nan
    convergence.note_milestone(pool, match.number - pool.matches_dropped - 1)
    convergence.fade(pool, match.weight)
    return game


@step
def require_finite(number: Dual) -> None:
    """Stops the kernel, so that the pipeline can take the match back and refuse it."""
    if not is_finite(number):
        raise FloatingPointError


@step
def result(game: Game, t: int, u: int) -> float:
    """y: team t's score against team u."""
    ours, theirs = game.teams[t].rank, game.teams[u].rank
    return 1.0 if ours < theirs else 0.0 if ours > theirs else 0.5


@step
def foresee(game: Game, t: int, u: int, p: float, g: float) -> None:
    """Records p, team t's expected score against team u. g is the damping factor: 1 if both strengths are certain."""
    opponents = len(game.teams) - 1
    game.teams[t].expected += p / opponents
    game.teams[u].expected += (1 - p) / opponents
    if opponents > 1 or game.match.weight == 0:
        odds = min(max(p, 1e-15) / max(1 - p, 1e-15), 1e15)
        game.teams[t].against += 1 / odds
        game.teams[u].against += odds
    if len(game.pairs):
        game.pairs[0] += 1
        game.pairs[int(game.pairs[0])] = p
    if game.match.weight == 0:
        for team in (game.teams[t], game.teams[u]):
            team.drawn += convergence.draw_chance(game.pool, p) / opponents
            team.quality += 4 * g * p * (1 - p) / opponents
    else:
        convergence.score(game.pool, p, result(game, t, u), 2 * game.match.weight / (opponents * (opponents + 1)))


@step
def days_idle(player: Record, game: Game) -> float:
    """Days since the player's last match. It is zero if either date is unknown or a stray, or if this match is late."""
    return (game.match.time - player.played) / DAY_S if game.match.time > player.played > game.pool.stray_until else 0.0


@step
def is_cramped(state: State, match: Record) -> bool:
    heap_words, tape_words = room_for(match)
    return bool(
        state.ends[HEAP_END] + heap_words > len(state.heap) or state.ends[TAPE_END] + tape_words > len(state.tape)
    )


@step
def room_for(match: Record) -> tuple[int, int]:
    """The most words that a match can add to the heap, and to the tape."""
    seats = np.int64(match["seats"])
    on_tape = seats * (_PLAYER_WORDS + match["contexts"] * _OFFSET_WORDS) + 2 * np.int64(match["fields"]) * _TERM_WORDS
    return int(2 * seats * MAX_BLOCK * LANES), int(on_tape)


@step
def make_room(state: State, player: Record, width: int) -> None:
    """Sets the width of a player's Φ row, leaving the content undefined. A row's space at least doubles as it grows."""
    if width > player.room:
        player.start, player.room = state.ends[HEAP_END], max(width, 2 * player.room)
        state.ends[HEAP_END] += player.room
    player.width = width


@step
def enrol(pool: Record, player: Record, rating: float, sigma: float) -> None:
    player.block = NOBODY
    pool.players += 1
    restate(pool, player, rating, sigma)


@step
def restate(pool: Record, player: Record, rating: float, sigma: float) -> None:
    """Sets what is published of a player, and keeps the pool's sums in step."""
    pool.rating_sum += rating - player.rating[0]
    pool.sigma_sum += sigma - player.sigma
    pool.variance_sum += sigma * sigma - player.sigma * player.sigma
    player.rating[0], player.sigma = rating, sigma


@step
def publish(state: State, game: Game, i: int, sigma: float) -> None:
    """Applies a seat's drift and delta, and writes its line of the ledger. A newcomer is enrolled even if idle."""
    seat, work, change, match = game.seats[i], game.work[i], game.changes[i], game.match
    team = game.teams[seat.team]
    change.expected, change.drawn, change.quality = team.expected, team.drawn, team.quality
    change.against = team.against
    change.team = seat.team
    change.mover = seat.player if work.moves else NOBODY
    require_finite(constant(team.expected))
    if seat.player == NOBODY:
        return
    player = state.players[seat.player]
    if player.block == 0:
        enrol(game.pool, player, game.model.initial, sigma)
    change.before, change.drift, change.delta = player.rating[0], 0.0, 0.0
    if work.moves:
        change.idle_days, change.sigma_before = days_idle(player, game), player.sigma
        change.drift, change.delta = work.drift * SCALE, work.delta[0] * SCALE
        require_finite(constant(change.drift + change.delta + work.keeps + (sigma if game.model.has_sigma else 0.0)))
        if not math.isnan(work.by_result):
            change.by_performance = change.delta - (work.by_result + work.paid) * SCALE
        lowest = min(game.model.floor, change.before)  # rounding must not dip below it
        restate(game.pool, player, max(change.before + change.drift + change.delta, lowest), sigma)
        game.pool.step += match.weight * abs(change.delta) / match.seats
        if match.predates_season and player.games < player.placed_at:  # it is no placement game
            player.placed_at += 1
        player.games += 1
        player.owed = work.owed
        change.paid = work.paid
        change.kept_by_match = kept = math.log(max(work.keeps, 1e-3))
        player.kept += kept
        if not math.isnan(match.time):  # never past the pool's clock, or a stray date would freeze the player
            player.played = min(player.played, match.clock) if player.played > match.time else match.time
    change.after, change.sigma, change.kept = player.rating[0], player.sigma, player.kept
    change.games = player.games
    change.hidden = player.hidden
    change.has_one_opponent = game.pool.players == 2
    change.provisional = player.games < max(game.model.provisional_games, player.placed_at)


@step
def publish_variances(state: State, game: Game) -> None:
    """`publish` for a diagonal Φ, whose rows are one variance each."""
    for i in range(len(game.seats)):
        work = game.work[i]
        publish(state, game, i, math.sqrt(work.phi[0]) * SCALE)
        if work.moves:
            player = state.players[game.seats[i].player]
            make_room(state, player, 1)
            state.heap[player.start] = work.phi[0]
