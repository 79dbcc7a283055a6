"""The page, in real Chromium."""

import re
import signal

import pytest
from playwright.sync_api import expect

from stream_rating import Rater
from stream_rating.analysis.simulate import Simulation, World, as_events
from tests.support.browser import assert_fits_wide_and_narrow, opened
from tests.support.cluster import App, Cluster
from tests.support.feeds import match

expect.set_options(timeout=30_000)
ODD = ["<script>alert(1)</script>", "a/b?c", "100%25 #é {x}", "..", "w" * 200]
EVENTS = [
    *as_events(Simulation(World(players=60), seed=1).play(900), "blitz", 0),
    *(
        {"type": "profile", "pool": "blitz", "player": f"p{n}", "name": f"Zoë {n}", "tags": {"region": "eu"}}
        for n in (7, 8)
    ),
    *(match(n, ".", winner=ODD[n % 5], loser=ODD[(n + 1 + n % 2) % 5]) for n in range(40)),
    *(match(n, f"pool-{n:03}") for n in range(230)),
    *as_events(Simulation(World(20, team_size=2, side_bonus=50, modes=2, performance=True), 1).play(300), "modes", 0),
    match(10**4, "modes", context={"mode": ODD[0]}, features=[{ODD[0]: 1}, {}]),
    match(10**5, "blitz", winner="p7", loser="rookie"),
]


@pytest.fixture(scope="module")
def live(cluster, tmp_path_factory):
    with App(cluster, folder := tmp_path_factory.mktemp("page")) as app:
        worker = app.start(
            "--partitions", 2, "--database", f"sqlite:///{folder}/db", session=60, http_token="sesame"
        ).ready()
        app.send(EVENTS, partition=0)
        app.outcomes(len(EVENTS))
        yield app, worker


@pytest.fixture
def page(live):
    with opened(live[1].url) as page:
        for token, status in (("wrong", "Enter this app's token."), ("sesame", "That token is wrong.")):
            expect(page.get_by_role("status")).to_have_text(status)
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        expect(page.locator("#players tr")).to_have_count(25)
        yield page


def test_a_context_can_be_chosen_and_effects_are_listed(page, live):
    (rater := Rater()).rate_many(EVENTS)
    page.goto(f"{live[1].url}/#pool=modes")
    for context in ({"mode": "mode-1"}, {"mode": ODD[0]}):
        page.get_by_label("Context").select_option(f"mode:{context['mode']}")
        board = rater.leaderboard("modes", context=context)
        expect(page.locator("#players td:nth-child(3)")).to_have_text([f"{each.rating:.0f}" for each in board])
    page.get_by_label("Context").select_option("mode:mode-1")
    page.get_by_role("link", name="p3", exact=True).click()
    expect(page.locator("dl")).to_contain_text(
        f"{rater.player('p3', 'modes', context={'mode': 'mode-1'}).rating:.0f} ±"
    )
    expect(page.get_by_label("Context")).to_have_value("mode:mode-1")
    page.get_by_role("link", name="Convergence").click()
    expect(page.locator("#effects bdi")).to_have_text(["side: blue", "side: red", f"{ODD[0]}, for each unit"])
    expect(page.locator("dl")).to_contain_text("Trust in performance")
    assert_fits_wide_and_narrow(page, "effects")


def test_a_visitor_finds_a_player_and_every_view_has_an_address(page):
    (rater := Rater()).rate_many(EVENTS)
    names, search = page.locator("#players bdi"), page.get_by_label("Find a player")
    assert_fits_wide_and_narrow(page, "board")
    assert page.locator("#players tr").first.bounding_box()["y"] < 300  # on a phone
    page.get_by_role("button", name="Next").click()
    expect(names.first).to_have_text((lambda each: each.name or each.player)(rater.leaderboard("blitz")[25]))
    search.fill("nobody")
    expect(page.get_by_text("No player matches.")).to_be_visible()
    search.fill("ZOË")
    expect(names).to_have_count(2)
    page.get_by_role("link", name="Zoë 7").click()
    expect(page.locator("#changes tr").first).to_contain_text("Won against rookie")
    page.reload()
    own = rater.player("p7", "blitz")
    expect(page.locator("dl")).to_contain_text(
        re.compile(f"{'Rising' if own.trend > 0 else 'Falling'}.*{own.wins}–{own.draws}–{own.losses}")
    )
    assert len(page.locator("polygon").get_attribute("points").split()) == 2 * own.games
    assert_fits_wide_and_narrow(page, "player")
    page.go_back()
    expect(search).to_have_value("ZOË")
    page.get_by_label("Hide idle").check()
    expect(names).to_have_text(["Zoë 7"])
    page.get_by_role("link", name="Convergence").click()
    expect(page.get_by_role("img", name="Log loss")).to_be_visible()
    assert_fits_wide_and_narrow(page, "convergence")


def test_every_pool_can_be_reached_and_names_stay_text(page):
    page.get_by_role("link", name="Pools").click()
    page.get_by_label("Find a pool").fill("L-229")
    expect(page.locator("#pools bdi")).to_have_text(["pool-229"])
    page.go_back()
    page.get_by_role("link", name=".", exact=True).click()
    expect(page.locator("#players tr")).to_have_count(5)
    assert_fits_wide_and_narrow(page, "odd")
    for name in ODD:
        page.locator("#players").get_by_role("link", name=name, exact=True).click()
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("#changes tr")).to_have_count(16)
        page.go_back()


def test_a_refresh_keeps_focus_selection_and_the_pool(page, live):
    link = page.locator("#players a").nth(3)
    link.focus()
    name = link.evaluate("node => (getSelection().selectAllChildren(node), node.kept = true, node.textContent)")
    live[0].send(
        [
            *(match(n, "a new pool") for n in range(2000)),
            {"type": "seed", "pool": "blitz", "player": "ace", "rating": 3000},
        ]
    )
    expect(page.locator("#players bdi").first).to_have_text("ace")
    assert page.evaluate("[document.activeElement.kept, getSelection().toString()]") == [True, name]
    expect(page.locator("#name")).to_have_text("blitz")
    live[0].send(
        [{"type": "forget", "pool": "blitz", "player": "ace"}, {"type": "drop", "id": 1, "pool": "a new pool"}]
    )
    expect(page.locator("#players bdi").first).not_to_have_text("ace")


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
