"""The page, in real Chromium, through the second of two workers that share PostgreSQL."""

import re
import signal

import pytest
from playwright.sync_api import expect

from stream_rating import Rater
from stream_rating.analysis.simulate import Simulation, World, as_events
from tests.support import cli, until
from tests.support.browser import check_screen, opened
from tests.support.cluster import App, Cluster, share_out
from tests.support.feeds import match
from tests.support.postgres import Postgres

expect.set_options(timeout=30_000)
TOKEN = "sésame"
ODD = ["<script>alert(1)</script>", "a/b?c", "100%25 #é {x}", "..", "w" * 200]
NAMES = {"p7": "José O’Brien", "p8": "Zoë"}
BLITZ = list(as_events(Simulation(World(players=60), seed=1).play(2000), "blitz", 0))


def in_club(**event):
    return {"pool": "club", "time": "2026-01-05T12:00:00Z"} | event


EVENTS = [
    {"type": "configure", "id": "c", "pool": "blitz", "settings": {"ranks": {}}},
    {"type": "configure", "id": "c", "pool": "arena", "settings": {"preset": "static"}},
    *BLITZ[:1000],
    {"type": "season", "id": "summer", "pool": "blitz", "carry": 0.8, "time": BLITZ[1000]["time"]},
    *BLITZ[1000:],
    *(
        {"type": "profile", "pool": "blitz", "player": key, "name": name, "tags": {"region": "eu"}}
        for key, name in NAMES.items()
    ),
    *(match(n, ".", winner=ODD[n % 5], loser=ODD[(n + 1 + n % 2) % 5]) for n in range(40)),
    *(match(n, f"pool-{n:03}") for n in range(60)),
    *as_events(Simulation(World(players=12), seed=2).play(60), "arena", 0),
    *as_events(Simulation(World(20, team_size=2, side_bonus=50, modes=2, performance=True), 1).play(300), "modes", 0),
    match(10**4, "modes", context={"mode": ODD[0]}, features=[{ODD[0]: 1}, {}]),
    in_club(type="seed", player="ann", rating=1850),
    in_club(id="race", teams=[[name] for name in ("bob", "ann", *"cdefgh")], ranks=list(range(1, 9))),
    in_club(id="five", teams=[["ann", *"cdef"], ["bob", *"ghij"]], scores=[13, 7]),
    in_club(id="wrong", winner="ann", loser="bob"),
    in_club(id="bug", winner="ann", loser="c"),
    in_club(id="cheat", winner="d", loser="ann"),
    in_club(id="self", winner="ann", loser="smurf"),
    in_club(type="amend", id="wrong", winner="bob", loser="ann"),
    in_club(type="void", id="bug"),
    in_club(type="refund", id="ban", player="d"),
    in_club(type="merge", id="m", player="smurf", into="ann"),
]


@pytest.fixture(scope="module")
def expected():
    (rater := Rater()).rate_many(EVENTS)
    return rater


@pytest.fixture(scope="module")
def live(cluster, tmp_path_factory):
    with Postgres() as server, App(cluster, tmp_path_factory.mktemp("page")) as app:
        app.server = server
        workers = [app.start("--partitions", 2, session=60, http_token=TOKEN, database=server.url) for _ in range(2)]
        share_out(*workers, shards=2)
        app.send(EVENTS, partition=0)
        app.outcomes(len(EVENTS))
        yield app, workers[1]


@pytest.fixture
def page(live):
    with opened(live[1].url) as page:
        for token, status in (("wrong", "Enter this app's token."), (TOKEN, "That token is wrong.")):
            expect(page.get_by_role("status")).to_have_text(status)
            page.keyboard.type(token)
            page.keyboard.press("Enter")
        expect(page.locator("#players tr")).to_have_count(25)
        yield page


def column(page, number, table="players"):
    return page.locator(f"#{table} td:nth-child({number})")


def test_boards_by_tier_region_and_season_keep_one_rank_and_each_has_an_address(page, expected):
    ranks = {each.name or each.player: str(each.rank) for each in expected.leaderboard("blitz", limit=100)}
    check_screen(page, "board")
    page.get_by_label("Region").select_option("region:eu")
    expect(column(page, 1)).to_have_text(sorted((ranks[name] for name in NAMES.values()), key=int))
    for typed in ("jose", "o'brien ", "JOSÉO"):
        page.get_by_label("Find a player").fill("nobody")
        expect(page.get_by_text("No player matches.")).to_be_visible()
        page.get_by_label("Find a player").fill(typed)
        expect(column(page, 1)).to_have_text([ranks[NAMES["p7"]]])
    page.get_by_label("Season").select_option("summer")
    expect(page.locator("#name")).to_contain_text("Before summer")
    page.reload()
    expect(column(page, 2)).to_contain_text([NAMES["p7"]])
    page.goto(page.url.partition("#")[0] + "#pool=blitz&tier=Gold")
    gold = [each for each in expected.leaderboard("blitz", limit=100) if each.tier == "Gold"][:25]
    expect(column(page, 4)).to_have_text([str(each.points) for each in gold])


def test_a_mode_and_an_arena(page, live, expected):
    page.goto(f"{live[1].url}/#pool=modes")
    for context in ({"mode": ODD[0]}, {"mode": "mode-1"}):
        page.get_by_label("Mode").select_option(f"mode:{context['mode']}")
        expect(column(page, 3)).to_have_text(
            [f"{each.rating:.0f}" for each in expected.leaderboard("modes", context=context)]
        )
    page.get_by_role("link", name="p3", exact=True).click()
    expect(page.locator("#modes")).to_contain_text(
        f"{expected.player('p3', 'modes', context={'mode': 'mode-1'}).rating:.0f}"
    )
    expect(page.get_by_text("over all modes")).to_be_visible()
    page.get_by_role("link", name="Convergence").click()
    expect(page.locator("#effects bdi")).to_have_text(["side: blue", "side: red", f"{ODD[0]}, for each unit"])
    page.goto(f"{live[1].url}/#pool=arena")
    board = expected.leaderboard("arena")
    expect(column(page, 2)).to_have_text([f"{each.best_rank}–{each.worst_rank}" for each in board])
    expect(page.locator(".bar").first).to_have_attribute("aria-label", f"{board[0].low:.0f} to {board[0].high:.0f}")
    check_screen(page, "arena")


def test_a_players_whole_history_graph_and_seasons(page, live, expected):
    page.goto(f"{live[1].url}/#pool=blitz&player=p7")
    own = expected.player("p7", "blitz")
    expect(page.locator("dl")).to_contain_text(
        re.compile(f"{own.tier}.*{own.points:,} points.*{own.wins}–{own.draws}–{own.losses}")
    )
    expect(page.locator("#seasons tr")).to_have_count(1)
    expect(page.locator("line.season")).to_have_count(1)
    check_screen(page, "player")
    page.locator(".plot").hover(position={"x": 1, "y": 50})
    first = page.locator(".reading").inner_text()
    page.locator(".plot").press("ArrowRight")
    expect(page.locator(".reading")).not_to_have_text(first)
    played = 0
    while True:
        rows = page.locator("#changes").inner_text()
        played += rows.count("Expected")
        if page.get_by_role("button", name="Older").is_disabled():
            break
        page.get_by_role("button", name="Older").click()
        until(lambda rows=rows: page.locator("#changes").inner_text() != rows)
    assert played == own.games


def test_races_corrections_and_merges_read_as_what_they_were(page, live):
    page.goto(f"{live[1].url}/#pool=club&player=ann")
    rows = page.locator("#changes tr")
    expect(rows.first).to_contain_text("Account merged")
    for words in (
        "2nd of 8",
        "against their other account",
        "Match voided: bug",
        "Result corrected: wrong",
        "cheater: ",
    ):
        expect(rows.filter(has_text=words).first).to_be_visible()
    expect(page.locator(".mark")).to_have_text(
        ["refunded", "voided", "amended", "refunded"][: page.locator(".mark").count()]
    )
    expect(column(page, 3, "changes").last).to_have_text("–")  # nobody gained the seed's 350
    expect(page.locator(".plot polyline")).to_have_count(2)
    check_screen(page, "corrections")
    page.get_by_role("link", name="wrong").click()
    expect(page.locator("h2")).to_contain_text(["Won", "Lost", "Amended", "Won", "Lost"])
    check_screen(page, "amended")
    page.goto(f"{live[1].url}/#pool=club&match=five")
    expect(page.locator("h2").first).to_contain_text(re.compile(r"Won.*score 13 · chance \d+%"))
    expect(page.locator("#team-1 tr")).to_have_count(5)
    expect(page.locator("#team-0 small").first).to_contain_text("expected")
    check_screen(page, "match")


def test_convergence_is_there_at_once_and_tells_a_young_pool_from_an_old(page, live):
    old = "largely settled.*The predictions are calibrated"
    for pool, verdict, points in (("arena", "too few matches", 5), ("blitz", old, 10)):
        page.goto(f"{live[1].url}/#pool={pool}&view=convergence")
        expect(page.locator("#verdict")).to_contain_text(re.compile(verdict))
        assert len(set(page.locator("#mean_sigma polyline").get_attribute("points").split())) == points
        check_screen(page, f"convergence-{pool}")


def test_every_pool_can_be_reached_and_names_stay_text(page):
    page.get_by_role("link", name="Pools").click()
    page.get_by_label("Find a pool").fill("L-059")
    expect(page.locator("#pools bdi")).to_have_text(["pool-059"])
    check_screen(page, "pools")
    page.go_back()
    page.get_by_role("link", name=".", exact=True).click()
    expect(page.locator("#players tr")).to_have_count(5)
    check_screen(page, "odd")
    for name in ODD:
        page.locator("#players").get_by_role("link", name=name, exact=True).click()
        expect(page.locator("#name")).to_contain_text(name)
        expect(page.locator("#changes tr")).to_have_count(16)
        page.go_back()


def test_nothing_moves_while_it_is_read_and_next_back_and_stale_links_land_well(page, live):
    page.set_viewport_size({"width": 375, "height": 500})
    names = page.locator("#players td.name").all_inner_texts()
    page.get_by_role("button", name="Next").focus()
    scrolled = page.evaluate("scrollY")
    live[0].send([{"type": "seed", "pool": "blitz", "player": "ace", "rating": 3000, "games": 50}])
    expect(page.get_by_role("status")).to_have_text("Paused while you read.")
    expect(page.get_by_role("status")).to_be_in_viewport()
    assert (page.locator("#players td.name").all_inner_texts(), page.evaluate("scrollY")) == (names, scrolled)
    page.keyboard.press("Enter")
    expect(page.get_by_text("26 to 50 of 61")).to_be_attached()
    assert page.evaluate("[scrollY, document.activeElement.id]") == [0, "main"]
    page.go_back()
    expect(page.locator("#players bdi").first).to_have_text("ace")
    assert page.evaluate("scrollY") == scrolled > 0
    live[0].send([{"type": "forget", "pool": "blitz", "player": "ace"}])
    page.goto(f"{live[1].url}/#pool=blitz&offset=300")
    expect(page.get_by_text("past the end: the list has 60")).to_be_visible()
    page.goto(f"{live[1].url}/#pool=blitz&tag=broken")
    expect(page.get_by_text("This link is damaged.")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_focused()
    check_screen(page, "sign-in")


def test_a_database_that_is_away_is_told(page, live):
    page.goto(f"{live[1].url}/#pool=club&player=ann")
    expect(page.locator("#changes")).to_be_visible()
    live[0].server.crash()
    try:
        expect(page.get_by_role("status")).to_contain_text("history database")
    finally:
        live[0].server.start()
    expect(page.get_by_role("status")).to_have_text("Live.")


@pytest.mark.long
def test_after_a_promotion_the_old_page_says_so_and_the_new_has_the_history(app, new):
    database = f"sqlite:///{app.folder}/db"
    old = app.start("--partitions", 1, database=database).ready()
    app.send([match(1)])
    follower = new.start("--follow", app.name, database=database).ready()
    cli("promote", new.name, "--broker", app.cluster.address)
    app.send([match(8)])
    with opened(old.url) as page:
        expect(page.get_by_role("status")).to_contain_text(f"ask the workers of {new.name}")
    with opened(follower.url) as page:
        page.get_by_role("link", name="p1").click()
        expect(page.locator("#changes tr")).to_have_count(2)


def test_a_hung_worker_and_a_proxys_error_page_are_told_and_pass(page, live):
    status = page.get_by_role("status")
    page.route(
        "**/v1/**", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Bad Gateway</h1>")
    )
    expect(status).to_contain_text("status 502")
    page.unroute("**/v1/**")
    expect(status).to_have_text("Live.")
    live[1].process.send_signal(signal.SIGSTOP)
    try:
        expect(status).to_contain_text("does not answer")
        expect(page.locator("#players tr")).to_have_count(25)
    finally:
        live[1].process.send_signal(signal.SIGCONT)
    expect(status).to_have_text("Live.")


@pytest.mark.long
def test_an_empty_app_gives_the_next_step_and_a_kafka_outage_is_told(kafka_jars, tmp_path):
    with (
        Cluster(tmp_path) as cluster,
        App(cluster, tmp_path) as app,
        opened(app.start("--partitions", 1).ready().url) as page,
    ):
        expect(page.locator("pre")).to_contain_text("stream-rating send")
        app.send([match(1)])
        expect(page.locator("#players tr")).to_have_count(2)
        cluster.brokers[0].kill()
        expect(page.get_by_role("status")).to_contain_text("ask again")
        cluster.brokers[0].start()
        expect(page.get_by_role("status")).to_have_text("Live.", timeout=90_000)
