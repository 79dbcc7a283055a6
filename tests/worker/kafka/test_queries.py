import json
import socket
from urllib.parse import quote

import msgspec
import pytest
from playwright.sync_api import expect

from stream_rating import Rater
from stream_rating.analysis.simulate import Simulation, World, as_events
from tests.support import until
from tests.support.browser import assert_fits_wide_and_narrow, opened
from tests.support.cluster import App, share_out
from tests.support.feeds import match

ODD = ["<script>alert(1)</script>", "a/b?c", "100%25 #é {x}", "..", "w" * 200]
POOL = "<img src=x onerror=alert(2)>/?#"
EVENTS = [
    *as_events(Simulation(World(players=60), seed=1).play(900), "blitz", 0),
    *(match(n, POOL, winner=ODD[n % 5], loser=ODD[(n + 1 + n % 2) % 5]) for n in range(40)),
    *(match(n, f"pool-{n % 6}") for n in range(30)),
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


def test_every_route_agrees_with_the_library(workers, rater):
    assert [each["pool"] for each in ask(workers, "")["pools"]] == sorted(rater.pools)
    for pool in rater.pools:
        path, board = f"/{quote(pool, safe='')}", msgspec.to_builtins(rater.leaderboard(pool))
        names = [each["player"] for each in board]
        assert ask(workers, path)["players"] == len(board)
        assert ask(workers, f"{path}/leaderboard")["players"] == board
        assert ask(workers, f"{path}/leaderboard?limit=2&offset=1")["players"] == board[1:3]
        assert ask(workers, f"{path}/players", {"players": [*names, 5]}) == {"players": board, "unknown": ["5"]}
        for each in board[:5]:
            name = quote(each["player"], safe="").replace(".", "%2E")
            assert ask(workers, f"{path}/players/{name}") == each
            assert ask(workers, f"{path}/leaderboard?limit=1&around={name}")["players"] == [each]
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


def test_the_page_shows_names_as_text(workers, rater):
    with opened(workers[0].url) as page:
        page.get_by_label("Token").fill("open sesame")
        page.keyboard.press("Enter")
        names = page.locator("#players bdi")
        expect(names).to_have_text([each.player for each in rater.leaderboard(POOL)], timeout=30_000)
        expect(page.locator("#name")).to_have_text(POOL)
        assert_fits_wide_and_narrow(page, "odd")
        page.get_by_label("Find a player").fill("a/b?c")
        expect(page.locator('tr[aria-current="true"] bdi')).to_have_text("a/b?c", timeout=30_000)
        page.get_by_role("link", name="blitz").click()
        expect(names).to_have_count(25, timeout=30_000)
        assert_fits_wide_and_narrow(page, "page")
        page.get_by_role("button", name="Next").click()
        expect(names.first).to_have_text(rater.leaderboard("blitz")[25].player, timeout=30_000)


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
