"""The container image, built on a base from debootstrap so that nothing is pulled, and run against real Kafka."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import uuid
from contextlib import contextmanager

import pytest
import yaml

from tests.support import ROOT, until
from tests.support.cluster import App, Worker
from tests.support.feeds import match

PODMAN = "podman", "--runtime", "runc"
CONFINED = "--network", "host", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"
FOR_ANALYSTS = {"matplotlib", "openpyxl", "polars", "scipy"}


def podman(*arguments, **options):
    return subprocess.run([*PODMAN, *map(str, arguments)], **{"check": True} | options)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    if missing := [name for name in ("podman", "runc", "debootstrap") if not shutil.which(name)]:
        pytest.skip(f"there is no container engine to build with: install {', '.join(missing)}")
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    root = tmp_path_factory.mktemp("base") / "root"
    name = f"localhost/stream-rating-test-{uuid.uuid4().hex[:8]}"
    subprocess.run(
        ["debootstrap", "--variant=minbase", "--include=python3-venv,ca-certificates", "bookworm", root], check=True
    )
    for cache in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"):  # as a slim image lacks
        shutil.rmtree(root / cache)
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/ssl/certs/ca-certificates.crt")  # for a proxy
    subprocess.run(["tar", "-C", root, "-cf", root.with_suffix(".tar"), "."], check=True)
    podman("import", root.with_suffix(".tar"), f"{name}-base")
    try:
        build = "--layers=false", "--isolation=chroot", "--build-arg", f"BASE={name}-base", "-f", "docker/Dockerfile"
        podman("build", *CONFINED, *build, "-t", name, ".", cwd=ROOT)
        yield name
    finally:
        podman("rmi", "--force", name, f"{name}-base", check=False)


@contextmanager
def container(image, *options, command=()):
    name = f"stream-rating-test-{uuid.uuid4().hex[:8]}"
    try:
        run = "run", "--name", name, *CONFINED, "--read-only", "--tmpfs", "/tmp", "--cap-drop", "ALL"
        yield name, [*PODMAN, *run, *options, image, *command]
    finally:
        podman("rm", "--force", "--time", 0, name, check=False)


@pytest.mark.long
def test_the_image_is_small_and_says_what_it_lacks(image):
    (about,) = json.loads(podman("inspect", image, capture_output=True).stdout)
    print(f"{about['Size'] / 1e6:.0f} MB")
    assert about["Size"] < 750e6
    assert about["Config"]["User"] == "65532:65532"
    done = podman("run", "--rm", *CONFINED, image, "fit", "-", check=False, capture_output=True, text=True)
    assert (done.returncode, "pip install" in done.stderr) == (2, True)


@pytest.mark.long
def test_the_compose_stacks_worker_rates_and_stops(image, cluster, tmp_path):
    """It has the file's own command and variables, but for the addresses that Compose's network would give."""
    service = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]["worker"]
    assert not service.keys() & {"command", "entrypoint"}
    variables = service["environment"] | {"STREAM_RATING_BROKER": cluster.address}
    options = [f"--env={name}={value}" for name, value in variables.items()]
    with (
        App(cluster, tmp_path, name="stream-rating") as app,
        container(image, *options, command=["worker", "--http-host", "127.0.0.1"]) as (name, command),
    ):
        app.workers.append(worker := Worker(command, tmp_path / "log", {}))
        worker.ready()
        app.send([{"type": "configure", "id": "c", "pool": "elo", "settings": {"rule": "elo"}}], partition=0)
        app.send([match(1, "elo"), match(2)], partition=0)
        (elo,) = [each for each in app.outcomes(3) if each["id"] == "m1"]
        assert elo["changes"][0]["after"] == 1516
        assert until(lambda: b"p2" in worker.request("/v1/pools/default/leaderboard?search=p")[1])
        podman("stop", "--time", 30, name)
        assert worker.process.wait(30) == 0
        assert json.loads(worker.log.read_text().splitlines()[-1])["message"] == "Stopped."


def test_a_worker_imports_nothing_that_the_image_lacks():
    blocked = f"import sys; sys.modules |= dict.fromkeys({sorted(FOR_ANALYSTS)})"
    walk = "[__import__(each.name) for each in pkgutil.walk_packages(w.__path__, 'stream_rating.worker.')]"
    warm = "import stream_rating.cli, stream_rating.pipeline.warm as warm; warm.warm_up(warm.Models())"
    subprocess.run(
        [sys.executable, "-c", f"{blocked}; import pkgutil, stream_rating.worker as w; {walk}; {warm}"], check=True
    )
