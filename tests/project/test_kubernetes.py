"""The chart on a real API server. That has no nodes, so objects are admitted and stored, and no pod runs."""

import json
import os
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack, suppress

import pytest
import trustme
import yaml

from stream_rating.local.broker import free_port
from tests.support import ROOT, program, until

pytestmark = pytest.mark.slow
CHART = "deploy/helm/stream-rating"
CONFIG = 'app_id = "blitz"  # ours\n[pools.bots]\npreset = "static"\n'


class Kubernetes:
    def __init__(self, folder):
        self.folder, self.port, authority = folder, free_port(), trustme.CA()
        self.url, self._tls = f"https://127.0.0.1:{self.port}", ssl.create_default_context()
        authority.configure_trust(self._tls)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "tokens").write_text("tests,tests,1,system:masters\n")

    def get(self, path):
        asked = urllib.request.Request(self.url + path, headers={"Authorization": "Bearer tests"})
        with suppress(OSError), urllib.request.urlopen(asked, context=self._tls, timeout=10) as reply:
            return reply.read()

    def helm(self, release, **values):
        (self.folder / "values.yaml").write_text(yaml.safe_dump({"broker": "kafka:9092"} | values))
        server = ["--kube-apiserver", self.url, "--kube-token", "tests", "--kube-ca-file", "ca.pem"]
        command = [program("helm"), "upgrade", "--install", release, ROOT / CHART, "-f", "values.yaml", *server]
        alone = os.environ | {"KUBECONFIG": str(self.folder / "none")}
        return subprocess.run(command, cwd=self.folder, env=alone, capture_output=True, text=True)

    def pod_of(self, release):
        found = self.get(f"/apis/apps/v1/namespaces/default/deployments/{release}-stream-rating")
        pod = json.loads(found)["spec"]["template"]
        return pod, {each["name"]: each["value"] for each in pod["spec"]["containers"][0]["env"]}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    made = Kubernetes(folder := tmp_path_factory.mktemp("kubernetes"))
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    keys = ("tls-cert-file", "tls-private-key-file", "service-account-key-file", "service-account-signing-key-file")
    commands = {
        "etcd": f"--listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peers}",
        "kube-apiserver": f"--etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={made.port} "
        "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --token-auth-file=tokens "
        f"--service-account-issuer={made.url} " + " ".join(f"--{name}=server.pem" for name in keys),
    }
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for name, flags in commands.items():
            process = subprocess.Popen([program(name), *flags.split()], cwd=folder, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
        until(lambda: made.get("/readyz") and made.get("/api/v1/namespaces/default"))
        yield made


def test_a_default_install_needs_no_operator_and_upgrades_to_every_option(kubernetes):
    assert (done := kubernetes.helm("ladder", config=CONFIG)).returncode == 0, done.stderr
    assert kubernetes.pod_of("ladder")[1]["STREAM_RATING_APP_ID"] == "blitz"
    done = kubernetes.helm(
        "ladder",
        config=CONFIG,
        database={"secretName": "history"},
        serviceAccount={"annotations": {"role": "rater"}},
        podAnnotations={"team": "games"},
        extraVolumes=[{"name": "ca", "secret": {"secretName": "cluster-ca"}}],
        extraVolumeMounts=[{"name": "ca", "mountPath": "/ca"}],
        envFrom=[{"secretRef": {"name": "more"}}],
        backup={"enabled": True, "claimName": "backups"},
    )
    assert done.returncode == 0, done.stderr
    pod, environment = kubernetes.pod_of("ladder")
    assert (environment["STREAM_RATING_DATABASE_FILE"], pod["metadata"]["annotations"]["team"]) == (
        "/database/url",
        "games",
    )
    account = kubernetes.get(f"/api/v1/namespaces/default/serviceaccounts/{pod['spec']['serviceAccountName']}")
    assert json.loads(account)["metadata"]["annotations"]["role"] == "rater"
    job = json.loads(kubernetes.get("/apis/batch/v1/namespaces/default/cronjobs/ladder-stream-rating"))
    backup = job["spec"]["jobTemplate"]["spec"]["template"]
    assert {each["name"] for each in backup["spec"]["volumes"]} == {"tmp", "config", "database", "ca", "backups"}
    assert backup["metadata"]["labels"] != pod["metadata"]["labels"]


def test_the_token_that_the_chart_makes_outlasts_an_upgrade(kubernetes):
    tokens = []
    for replicas in (1, 2):
        assert kubernetes.helm("kept", replicas=replicas).returncode == 0
        secret = kubernetes.get("/api/v1/namespaces/default/secrets/kept-stream-rating-http-token")
        tokens.append(json.loads(secret)["data"]["token"])
    assert tokens[0] == tokens[1]
    assert kubernetes.pod_of("kept")[1]["STREAM_RATING_HTTP_TOKEN_FILE"] == "/http-token/token"


def test_an_upgrade_never_changes_the_app_in_silence(kubernetes):
    assert (old := kubernetes.helm("old")).returncode == 0, old.stderr
    assert 'ratings are in the app "old"' in kubernetes.helm("old", config=CONFIG).stderr
    assert (done := kubernetes.helm("old", config=CONFIG, appId="old")).returncode == 0, done.stderr
    assert kubernetes.pod_of("old")[1]["STREAM_RATING_APP_ID"] == "old"


def test_a_new_image_starts_only_once_the_old_workers_have_stopped(kubernetes):
    strategies = []
    for tag in ("1", "1", "2", "2"):
        assert (done := kubernetes.helm("moved", image={"tag": tag})).returncode == 0, done.stderr
        found = kubernetes.get("/apis/apps/v1/namespaces/default/deployments/moved-stream-rating")
        strategies.append(json.loads(found)["spec"]["strategy"]["type"])
    assert strategies == ["RollingUpdate", "RollingUpdate", "Recreate", "RollingUpdate"]
