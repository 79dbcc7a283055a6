"""The deployment files, each checked by its own tool."""

import json
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml

from stream_rating.config import load
from tests.support import ROOT, program

ALERTS = ROOT / "deploy/prometheus/alerts.yml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
CHART = ROOT / "deploy/helm/stream-rating"

# For each alert: the series of a healthy hour that comes close to firing, and what differs in an hour that fires.
BUSY_POOL = {"pool_matches_total": "20000+1x60"}
CRON = 'kube_cronjob_status_last_{}_time:cronjob="ladder-stream-rating"'
HOURS = {
    "StreamRatingDown": ({"shards": "4x40 stale 4x18"}, {"shards": "4x40 stale"}),
    "StreamRatingShardsClosed": ({"shards": "4x60", "shards_open": "4x56 2x3"}, {"shards_open": "4x40 3x19"}),
    "StreamRatingFallingBehind": ({"lag_records": "900000-1000x60"}, {"lag_records": "0+1000x60"}),
    "StreamRatingStalled": ({"stall_seconds": "_x58 10 25 stale"}, {"stall_seconds": "_x55 10+60x5"}),
    "StreamRatingHistoryWrong": (
        {"history_wrong": "0x60", "history_missing_records": "900x60"},
        {"history_wrong": "0x58 1x2"},
    ),
    "StreamRatingBackupFailed": (
        {CRON.format("schedule"): "100x60", CRON.format("successful"): "50x40 200x20"},
        {CRON.format("successful"): "50x60"},
    ),
    "StreamRatingHistoryBehind": ({"history_lag_records": "900000-1000x60"}, {"history_lag_records": "0+50x60"}),
    "StreamRatingReopening": ({"shard_reopens_total": "0x55 8x4"}, {"shard_reopens_total": "0+1x60"}),
    "StreamRatingRefusals": ({"matches_total": "0+1000x60", "refusals_total": "0+5x60"}, {"refusals_total": "0+20x60"}),
    "StreamRatingSeedsRefused": (
        {'refusals_total:reason="exists"': "500x58 503x2"},
        {'refusals_total:reason="exists"': "0x58 900x2"},
    ),
    "StreamRatingWorseThanCoin": (
        {**BUSY_POOL, "pool_coin_log_loss": "0.693x60", "pool_log_loss": "0.7x60"},
        {"pool_log_loss": "0.72x60"},
    ),
    "StreamRatingMiscalibrated": ({"pool_matches_total": "50+1x60", "pool_calibration_error": "0.1x60"}, BUSY_POOL),
}


def run(name, *arguments):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("alert", RULES)
@pytest.mark.parametrize("fires", [False, True], ids=["quiet", "firing"])
def test_each_alert(alert, fires, tmp_path):
    rule, (quiet, firing) = RULES[alert], HOURS[alert]
    labels = {"job": "ratings"} | ({"pool": "blitz"} if "pool" in rule["expr"] else {})
    selector = ",".join(f'{name}="{value}"' for name, value in labels.items())
    hour = quiet | firing if fires else quiet
    series = []
    for written, values in hour.items():
        name, _, label = written.partition(":")
        prefix = "" if name.startswith("kube") else "stream_rating_"
        series.append({"series": f"{prefix}{name}{{{selector},{label}}}", "values": values})
    raised = [{"exp_labels": labels | rule["labels"], "exp_annotations": rule["annotations"]}] if fires else []
    check = {"eval_time": "60m", "alertname": alert, "exp_alerts": raised}
    test = {
        "rule_files": [str(ALERTS)],
        "tests": [{"interval": "1m", "input_series": series, "alert_rule_test": [check]}],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump(test))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yml")
    assert f"\n### {alert}\n" in (ROOT / "docs/runbook.md").read_text()


def test_the_dashboards_are_what_their_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "deploy/grafana/dashboards.py", tmp_path], check=True)
    committed = {path.name: path.read_text() for path in (ROOT / "deploy/grafana/dashboards").iterdir()}
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == committed, "run `make dashboards`"


def test_the_compose_stack_is_valid_and_its_files_exist():
    stack = json.loads(run("docker-compose", "-f", ROOT / "docker/compose.yaml", "config", "--format", "json"))[
        "services"
    ]
    assert stack.keys() == {"kafka", "worker", "worker-2", "feed", "prometheus", "grafana"}
    mounts = [
        mount["source"] for each in stack.values() for mount in each.get("volumes", []) if mount["type"] == "bind"
    ]
    assert [(ROOT / mount).exists() for mount in mounts] == [True] * 5
    assert {port["host_ip"] for each in stack.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert "SUCCESS" in run("promtool", "check", "config", "--syntax-only", ROOT / "docker/prometheus.yml")


def test_the_chart_renders_valid_manifests_that_the_worker_can_read(tmp_path):
    values = {
        "broker": "kafka:9092",
        "config": 'source = "games"\n[pools.bots]\npreset = "static"',
        "secretName": "kafka",
    }
    values |= {"modules": {"games.py": "x = '{}'\n"}, "alerts": {"enabled": True}, "dashboards": {"enabled": True}}
    values |= {"serviceMonitor": {"enabled": True}, "backup": {"enabled": True, "claimName": "backups"}}
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    run("helm", "lint", CHART, "--values", tmp_path / "values.yaml")
    manifests = [
        each
        for each in yaml.safe_load_all(run("helm", "template", "ladder", CHART, "-f", tmp_path / "values.yaml"))
        if each
    ]
    for manifest in manifests:
        if not manifest["apiVersion"].startswith("monitoring"):  # the operator's schemas do not ship with the validator
            kubernetes_validate.validate(manifest, "1.33", strict=True)
    kinds = {each["kind"]: each for each in manifests}
    assert {"Service", "PodDisruptionBudget", "ServiceMonitor", "ServiceAccount", "CronJob"} <= kinds.keys()
    assert kinds["PrometheusRule"]["spec"] == yaml.safe_load(ALERTS.read_text())
    files = {name: text for each in manifests for name, text in each.get("data", {}).items()}
    assert json.loads(files["stream-rating-operations.json"])["panels"]
    (tmp_path / "settings.toml").write_text(files["settings.toml"])
    settings = load(tmp_path / "settings.toml", {})
    assert (settings.deployment.source, settings.models["bots"].preset) == ("games", "static")
    assert files["games.py"] == "x = '{}'\n"
    assert len(files["token"]) > 32


@pytest.mark.parametrize(
    "values",
    [
        {"config": "http_public = true"},
        {"config": 'http_token_file = "/secrets/token"'},
        {"env": [{"name": "STREAM_RATING_HTTP_TOKEN", "value": "ours"}]},
    ],
    ids=str,
)
def test_the_chart_makes_no_token_where_its_user_has_chosen(values, tmp_path):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump({"broker": "kafka:9092"} | values))
    assert "http-token" not in run("helm", "template", "ladder", CHART, "-f", tmp_path / "values.yaml")
