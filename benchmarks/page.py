"""How soon Chromium shows a board and a profile, in a pool of a million players."""

import time

from benchmarks.apps import kafka, loaded
from benchmarks.common import as_records, pairs_once, report
from tests.support import until
from tests.support.browser import opened

# It looks at each frame. Playwright's own wait soon looks only twice a second.
_UNTIL_SHOWN = """async (selector) => {
  while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
}"""


def opening() -> None:
    """A match and a wait come before each, so that no board is kept from the last."""
    with kafka() as cluster, loaded(cluster, as_records(pairs_once(1_000_000)), 1) as app:
        worker = app.start(session=30)
        until(lambda: worker.metric("matches_total") == 500_000, 300)
        worker.stop()
        cluster.trim(app.changes, 0, 499_000)  # or the database would take minutes to fill
        worker = app.start(session=30, database=f"sqlite:///{cluster.folder}/history.db").ready()
        until(lambda: worker.request("/v1/pools/pool-0/matches/m499999")[0] == 200)
        views = {
            "a board": ("", "#players tr"),
            "a profile": ("&player=p999999", "#changes tr"),
            "a search": ("&search=p424242", "#players tr"),
        }
        with opened(worker.url) as page:
            for number, (name, (address, shown)) in enumerate(views.items()):
                page.goto("about:blank")
                app.send([{"id": number, "pool": "pool-0", "winner": "p1", "loser": "p2"}])
                time.sleep(25)
                began = time.perf_counter()
                page.goto(f"{worker.url}/#pool=pool-0{address}")
                page.evaluate(_UNTIL_SHOWN, shown)
                report(name, f"{time.perf_counter() - began:.2f} s")
