import json
import socket
from urllib.parse import quote

import msgspec
import pytest

from stream_rating import Rater
from stream_rating.analysis.simulate import Simulation, World, as_events
from tests.support import until
from tests.support.cluster import App, share_out
from tests.support.feeds import match
from tests.support.models import ratings

ODD = ["<script>alert(1)</script>", "a/b?c", "100%25 #é {x}", "..", "w" * 200]
POOL = "<img src=x onerror=alert(2)>/?#"
EVENTS = [
    *as_events(Simulation(World(players=60), seed=1).play(900), "blitz", 0),
    *(match(n, POOL, winner=ODD[n % 5], loser=ODD[(n + 1 + n % 2) % 5]) for n in range(40)),
    *(match(n, f"pool-{n % 6}") for n in range(30)),
    *as_events(Simulation(World(20, team_size=2, side_bonus=50, modes=2, performance=True), 1).play(200), "modes", 0),
    {"type": "configure", "id": "c", "pool": "modes", "settings": {"max_terms": 2}},
    match(10**4, "modes", context={"mode": "one too many"}),
    match(10**5, "blitz", winner="rookie", loser="p1"),
]
TOKEN = {"Authorization": "Bearer open sesame"}


@pytest.fixture(scope="module")
def workers(cluster, tmp_path_factory):
    with App(cluster, tmp_path_factory.mktemp("queries")) as app:
        share_out(*(app.start(http_token="open sesame", session=10) for _ in range(2)), shards=4)
        app.send(EVENTS, key="one partition")
        app.outcomes(len(EVENTS))
        yield app.workers


@pytest.fixture(scope="module")
def rater():
    rater = Rater()
    rater.rate_many(EVENTS)
    return rater


def ask(workers, path, body=None, status=200):
    """Both must give the same answer, though only one has the pool."""
    first, second = (worker.request("/v1/pools" + path, body, **TOKEN)[:2] for worker in workers)
    assert first == second
    assert first[0] == status, first
    return json.loads(first[1])


def test_queries_take_a_context_and_metrics_show_the_effects(workers, rater):
    context, asked = {"mode": "mode-1"}, "?context=mode:mode-1"
    board = msgspec.to_builtins(rater.leaderboard("modes", context=context))
    assert board != msgspec.to_builtins(rater.leaderboard("modes"))
    assert ask(workers, f"/modes/leaderboard{asked}&limit=1")["players"] == [board[0] | {"place": 1}]
    assert ask(workers, f"/modes/players/{board[3]['player']}{asked}") == board[3]
    line_up = {"teams": [["p1"], ["p2"]], "features": [{"side": "blue"}, {}]}
    expected = rater.predict(line_up, pool="modes", context=context).expected
    assert ask(workers, f"/modes/predict{asked}", line_up)["expected"] == expected
    assert "NAME:VALUE" in ask(workers, "/modes/leaderboard?context=mode", status=400)["error"]
    blue, _ = effects = rater.describe("modes")["effects"]
    assert ask(workers, "/modes")["effects"] == effects
    until(
        lambda: sum(each.metric("pool_effect_points", pool="modes", value="blue") for each in workers) == blue["points"]
    )
    assert sum(each.metric("fields_left_out_total", reason="limit") for each in workers) == 1


def test_every_route_agrees_with_the_library(workers, rater):
    assert [each["pool"] for each in ask(workers, "")["pools"]] == sorted(rater.pools)
    for pool in rater.pools:
        path, board = f"/{quote(pool, safe='')}", msgspec.to_builtins(rater.leaderboard(pool))
        names = [each["player"] for each in board]
        assert ask(workers, path)["players"] == len(board)
        placed = [each | {"place": place} for place, each in enumerate(board, 1)]
        assert ask(workers, f"{path}/leaderboard")["players"] == placed
        assert ask(workers, f"{path}/leaderboard?limit=2&offset=1")["players"] == placed[1:3]
        assert ask(workers, f"{path}/players", {"players": [*names, 5]}) == {"players": board, "unknown": ["5"]}
        for each in board[:5]:
            name = quote(each["player"], safe="").replace(".", "%2E")
            assert ask(workers, f"{path}/players/{name}") == each
            assert ask(workers, f"{path}/leaderboard?limit=1&around={name}")["players"] == [placed[board.index(each)]]
        line_up = {"teams": [[names[0]], [names[1], "stranger"]], "home": 1}
        assert ask(workers, f"{path}/predict", line_up) == msgspec.to_builtins(rater.predict(line_up, pool=pool))


def test_a_leaderboard_can_be_filtered_and_reordered(workers, rater):
    def names(query):
        return [each["player"] for each in ask(workers, f"/blitz/leaderboard?{query}")["players"]]

    board = rater.leaderboard("blitz")
    assert names("order=conservative") == [each.player for each in sorted(board, key=lambda e: 2 * e.sigma - e.rating)]
    assert names("provisional=false") == [each.player for each in board if each.player != "rookie"]
    assert set(names("active_days=30")) == {"rookie", "p1"}
    assert names(f"around={board[30].player}&limit=5") == [each.player for each in board[28:33]]


def test_a_newcomer_as_described_is_an_even_match_for_a_stranger(workers):
    newcomer = ask(workers, "/blitz")["newcomer"]
    assert newcomer["sigma"] > 50
    assert ask(workers, "/blitz/predict", {"teams": [[{"rating": newcomer["rating"]}], ["new"]]})["expected"][
        0
    ] == pytest.approx(0.5)


def test_a_player_in_all_their_pools_and_questions_before_a_match(workers, rater):
    found = [json.loads(worker.request("/v1/players/p1", **TOKEN)[1])["pools"] for worker in workers]
    pools = sorted(pool for pool in rater.pools if "p1" in ratings(rater, pool))
    assert found[0] == found[1] == [{"pool": pool} | msgspec.to_builtins(rater.player("p1", pool)) for pool in pools]
    duels = [{"teams": [["p1"], [f"p{n}"]]} for n in (2, 3)]
    assert ask(workers, "/blitz/predict", duels) == [
        msgspec.to_builtins(rater.predict(each, pool="blitz")) for each in duels
    ]
    assert ask(workers, "/no-match-yet/predict", duels[0])["unknown"] == ["p1", "p2"]
    parties = [["p1", "p2"], *([f"p{n}"] for n in range(3, 11))]
    assert ask(workers, "/blitz/balance", {"parties": parties}) == msgspec.to_builtins(
        rater.balance(parties, pool="blitz")
    )
    for path in ("/blitz/matches/m1", "/blitz/players/p1/history"):
        assert "--database" in ask(workers, path, status=404)["error"]
    assert "http_write_token" in ask(workers, "/blitz/events", match(1), status=403)["error"]


def test_wrong_questions_get_a_reason(workers):
    assert "no pool" in ask(workers, "/absent", status=404)["error"]
    assert "no player" in ask(workers, "/blitz/players/%FF", status=404)["error"]
    assert "limit" in ask(workers, "/blitz/leaderboard?limit=-1", status=400)["error"]
    assert ask(workers, "/blitz/predict", {"teams": [["a"], ["a"]]}, status=400)["reason"] == "duplicate-player"
    assert ask(workers, "/blitz/players", b"[" * 100_000, status=400)
    assert ask(workers, "/blitz/predict", bytes(600_000), status=413)


def test_only_our_routes_are_served_on_loopback_and_ratings_need_the_token(workers):
    worker = workers[0]
    assert [worker.request("/v1/pools", **headers)[0] for headers in ({}, {"Authorization": "Bearer é"})] == [401, 401]
    assert {worker.request(path)[0] for path in ("/table/", "/table/theta", "/router/", "/graph", "/stats/")} == {404}
    assert "sesame" not in worker.log.read_text()
    socket.create_server(("127.0.0.2", worker.port)).close()  # fails if the worker listens on every address


def test_during_a_hand_over_a_known_player_is_unavailable_and_never_unknown(app):
    first, second = app.start(), app.start()
    share_out(first, second, shards=4)
    app.send([match(1, f"pool-{n}") for n in range(8)])
    app.outcomes(8)
    first.kill()
    seen = set()

    def all_answer():
        replies = [
            second.request(path) for path in ("/v1/pools", *(f"/v1/pools/pool-{n}/players/p1" for n in range(8)))
        ]
        seen.update((status, headers["Retry-After"]) for status, _, headers in replies)
        return all(status == 200 for status, *_ in replies)

    until(all_answer)
    assert seen == {(200, None), (503, "1")}
