"""What general HTTP clients expect: an OpenAPI document, CORS, ETags, compression and `Allow`."""

import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openapi_spec_validator
import pytest

from tests.support import ROOT, until
from tests.support.cluster import App
from tests.support.feeds import match

ORIGIN, BOARD = "https://games.example", "/v1/pools/p/leaderboard"
READ, WRITE = ({"Authorization": f"Bearer {token}"} for token in ("read", "write"))
DUEL = {"teams": [["w1"], ["new"]]}
ASKED = {
    "/v1/pools": [("?limit=1", None, 200), ("?limit=x", None, 400)],
    "/v1/players/{player}": [("", None, 200)],
    "/v1/pools/{pool}": [("", None, 200)],
    "/v1/pools/{pool}/players/{player}": [("?context=map:a", None, 200)],
    "/v1/pools/{pool}/players/{player}/history": [("", None, 200)],
    "/v1/pools/{pool}/matches/{match}": [("", None, 200)],
    "/v1/pools/{pool}/players": [("", {"players": ["w1", 5]}, 200)],
    "/v1/pools/{pool}/leaderboard": [("", None, 200), ("?season=s1", None, 200), ("?around=no", None, 404)],
    "/v1/pools/{pool}/tags": [("", None, 200)],
    "/v1/pools/{pool}/seasons": [("", None, 200)],
    "/v1/pools/{pool}/next_pairs": [
        ("?limit=2&focus=w1", None, 200),
        ("?focus=no", None, 404),
        ("?limit=101", None, 400),
    ],
    "/v1/pools/{pool}/predict": [("", DUEL, 200), ("", [DUEL], 200), ("", {}, 400)],
    "/v1/pools/{pool}/balance": [("", {"parties": ["w1", ["l1", "l2"], "new"]}, 200)],
    "/v1/pools/{pool}/events": [("", match(99, "p"), 200), ("", match(99, "p"), 200), ("", {"type": "?"}, 422)],
}


@pytest.fixture(scope="module")
def worker(cluster, tmp_path_factory):
    with App(cluster, folder := tmp_path_factory.mktemp("conventions")) as app:
        (folder / "token").write_text("read")
        tokens = {"http_token_file": folder / "token", "http_write_token": "write"}
        database = f"sqlite:///{folder}/db"
        ranks = {"ranks": "true", "provisional_games": 1}
        worker = app.start("--partitions", 1, database=database, http_origins=ORIGIN, **ranks, **tokens).ready()
        matches = [match(n, "p", winner=f"w{n}", loser=f"l{n}", context={"map": "a"}) for n in range(20)]
        app.send([*matches, {"type": "void", "pool": "p", "id": "m1"}, {"type": "season", "pool": "p", "id": "s1"}])
        until(lambda: b"void" in worker.request("/v1/pools/p/matches/m1", **READ)[1])
        until(lambda: worker.request(BOARD + "?season=s1", **READ)[0] == 200)
        worker.token = folder / "token"
        yield worker


def test_real_replies_fit_the_document_and_have_no_field_that_it_lacks(worker):
    document = json.loads(worker.request("/openapi.json")[1])
    openapi_spec_validator.validate(document)
    assert document["paths"].keys() == ASKED.keys()
    documented = re.findall(r"`(?:GET|POST) (/[^`]+)`", (ROOT / "docs/http.md").read_text())
    assert {path.replace("{id}", "{match}") for path in documented if path.startswith("/v1")} == ASKED.keys()
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False
    for path, questions in ASKED.items():
        (operation,) = document["paths"][path].values()
        for query, body, status in questions:
            url = path.format(pool="p", player="w1", match="m1") + query
            got, answer, _ = worker.request(url, body, **WRITE if path.endswith("events") else READ)
            assert got == status, answer
            checked = [(answer, operation["responses"][str(status)])]
            checked += [(json.dumps(body), operation["requestBody"])] if body and status == 200 else []
            for text, described in checked:
                schema = described["content"]["application/json"]["schema"] | {"components": document["components"]}
                jsonschema.validate(json.loads(text), schema)


def test_a_board_has_an_etag_and_is_compressed(worker):
    _, plain, headers = worker.request(BOARD, **READ)
    _, packed, packed_headers = worker.request(BOARD, **READ, **{"Accept-Encoding": "gzip, br"})
    assert (gzip.decompress(packed), packed_headers["ETag"]) == (plain, headers["ETag"])
    known = READ | {"If-None-Match": headers["ETag"]}
    assert worker.request(BOARD, **known)[:2] == (304, b"")
    worker.request("/v1/pools/p/events", match(100, "p"), **WRITE)
    assert worker.request(BOARD, **known)[0] == 200


def test_only_a_listed_origin_may_read(worker):
    preflight = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin, allowed in ((ORIGIN, ORIGIN), ("https://other.example", None)):
        for *_, headers in (
            worker.request("/v1/pools/p/predict", method="OPTIONS", Origin=origin, **preflight),
            worker.request(BOARD, Origin=origin, **READ),
            worker.request(BOARD, Origin=origin),  # so that a page can read the 401
        ):
            assert headers["Access-Control-Allow-Origin"] == allowed


def test_a_wrong_method_is_told_the_right_ones(worker):
    status, _, headers = worker.request("/v1/pools/p/predict", **READ)
    assert (status, headers["Allow"]) == (405, "OPTIONS,POST")


@pytest.mark.long
def test_overload_gets_503_and_rating_goes_on(worker):
    race = {"teams": [[f"r{n}"] for n in range(1000)]}
    with ThreadPoolExecutor(400) as threads:
        answers = threads.map(lambda _: worker.request("/v1/pools/p/predict", race, **READ), range(400))
        assert worker.request("/v1/pools/p/events", match(101, "p"), **WRITE)[0] == 200
        assert {(status, headers["Retry-After"]) for status, _, headers in answers} == {(200, None), (503, "1")}


def test_a_rotated_token_takes_over(worker):
    try:
        worker.token.write_text("newer")
        until(lambda: worker.request(BOARD, Authorization="Bearer newer")[0] == 200)
        assert worker.request(BOARD, **READ)[0] == 401
    finally:
        worker.token.write_text("read")
        until(lambda: worker.request(BOARD, **READ)[0] == 200)
