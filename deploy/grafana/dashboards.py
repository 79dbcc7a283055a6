"""Writes the Grafana dashboards:  dashboards.py FOLDER"""

import re
import sys
from pathlib import Path

from grafana_foundation_sdk.builders import dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableRefresh

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
APP = 'namespace=~"$namespace", job="$job"'  # outside Kubernetes there is no namespace, and the empty pattern matches that


def promql(short: str) -> str:
    """Spells out each `@name` as one of our metrics in the chosen app, and `[@]` as Grafana's rate interval."""
    short = re.sub(r"@(pool_\w+)", rf'stream_rating_\1{{{APP}, pool=~"$pool"}}', short)
    return re.sub(r"@(\w+)", rf"stream_rating_\1{{{APP}}}", short).replace("[@]", "[$__rate_interval]")


def panel(title: str, about: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    made = timeseries.Panel().title(title).description(about).unit(unit).datasource(SOURCE).span(8).height(8)
    for ref, (legend, query) in zip("ABCDEFGH", queries.items(), strict=False):
        made.with_target(prometheus.Dataquery().ref_id(ref).expr(promql(query)).legend_format(legend))
    return made


def per_second(counter: str, by: str = "job") -> str:
    return f"sum by ({by}) (rate(@{counter}_total[@]))"


def quantiles(histogram: str) -> dict[str, str]:
    return {f"p{at}": f"histogram_quantile(0.{at}, sum by (le) (rate(@{histogram}_bucket[@])))" for at in (50, 99)}


def by_pool(*gauges: str) -> dict[str, str]:
    """`max`, because for a moment two workers may both report a pool that has moved."""
    return {
        "{{pool}}" + (f" {name.replace('_', ' ')}" if len(gauges) > 1 else ""): f"max by (pool) (@pool_{name})"
        for name in gauges
    }


def variable(name: str, query: str) -> dashboard.QueryVariable:
    return dashboard.QueryVariable(name).datasource(SOURCE).query(query).refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def first_row() -> list[timeseries.Panel]:
    settled = "1 - max by (pool) (@pool_mean_sigma_points) / max by (pool) (@pool_initial_sigma_points)"
    gain = "max by (pool) (@pool_coin_log_loss) - max by (pool) (@pool_log_loss)"
    return [
        panel(
            "Is it rating?", "Matches committed, by worker.", "ops", {"{{instance}}": per_second("matches", "instance")}
        ),
        panel(
            "Has it converged?",
            "How much of a newcomer's uncertainty the average player has lost. It levels off once a pool has settled.",
            "percentunit",
            {"{{pool}}": settled},
        ),
        panel(
            "Does it predict?", "Log loss below that of a coin. It should be above zero.", "none", {"{{pool}}": gain}
        ),
    ]


def board(name: str, panels: list[timeseries.Panel]) -> dashboard.Dashboard:
    made = (
        dashboard.Dashboard(f"stream-rating: {name}")
        .uid(f"stream-rating-{name}")
        .tags(["stream-rating"])
        .refresh("10s")
        .time("now-30m", "now")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(variable("namespace", "label_values(stream_rating_shards, namespace)"))
        .with_variable(variable("job", 'label_values(stream_rating_shards{namespace=~"$namespace"}, job)'))
    )
    pools = variable("pool", f"label_values(stream_rating_pool_players{{{APP}}}, pool)")
    made.with_variable(pools.multi(True).include_all(True).all_value(".*"))
    for number, each in enumerate([*first_row(), *panels], 1):
        made.with_panel(each.id(number))
    return made


def operations() -> dashboard.Dashboard:
    others = {
        name.replace("_", " "): per_second(name)
        for name in ("control_events", "duplicates", "late_events", "unmatched_voids", "forwards")
    }
    lag = "sum by (topic) (max by (topic, partition) (@lag_records))"
    recovery = "sum(@recovery_seconds_sum) / sum(@recovery_seconds_count)"
    stalls = "max by (topic, partition, cause) (@stall_seconds) or max(@shards) * 0"
    panels = [
        panel("Lag", "Input offsets that are yet to be read.", "short", {"{{topic}}": lag}),
        panel("Stalls", "How long a partition has stood still.", "s", {"{{topic}} {{partition}} {{cause}}": stalls}),
        panel(
            "Followers",
            "1 while this app follows another, and once it is retired.",
            "short",
            {"following": "max(@following)", "retired": "max(@retired)"},
        ),
        panel(
            "History",
            "Output that the database has yet to take, and 1 while it is wrong.",
            "short",
            {"lag": "max(@history_lag_records)", "wrong": "max(@history_wrong)"},
        ),
        panel("Delay", "From a record's timestamp to its commit.", "s", quantiles("delay_seconds")),
        panel(
            "Refusals",
            "Each is in the rejects topic.",
            "ops",
            {"{{reason}}": per_second("refusals", "reason") + " > 0"},
        ),
        panel("Other events", "Forwards fall to zero if records are keyed by pool.", "ops", others),
        panel(
            "Fields left out",
            "Matches that were rated without their context, features or performance.",
            "ops",
            {"{{reason}}": per_second("fields_left_out", "reason")},
        ),
        panel("Shards", "All should be open.", "short", {"open": "sum(@shards_open)", "all": "max(@shards)"}),
        panel("Batch time", "Rating and encoding: the worker's share.", "s", quantiles("batch_seconds")),
        panel("Commit time", "The transaction: Kafka's share.", "s", quantiles("commit_seconds")),
        panel("Reopened shards", "After Kafka errors.", "ops", {"reopens": per_second("shard_reopens")}),
        panel(
            "Throttling",
            "Seconds of pause a second that quotas ask for.",
            "short",
            {"pause": per_second("throttled_seconds")},
        ),
        panel(
            "Obstacles",
            "Failed logins to Kafka, and records that wait for a schema registry or a transform.",
            "ops",
            {"failed logins": per_second("authentication_failures"), "waits": per_second("input_waits")},
        ),
        panel("Queries turned away", "Answered with 503.", "ops", {"503": per_second("queries_unavailable")}),
        panel("Recovery", "The mean time to open a shard, over the workers' lives.", "s", {"mean": recovery}),
        panel(
            "CPU",
            "A worker uses one core at most.",
            "percentunit",
            {"{{instance}}": per_second("process_cpu_seconds", "instance")},
        ),
        panel(
            "Memory",
            "Grows with players and remembered ids.",
            "bytes",
            {"{{instance}}": "@process_resident_memory_bytes"},
        ),
    ]
    return board("operations", panels)


def convergence() -> dashboard.Dashboard:
    rate = "rate((max by (pool) (@pool_matches_total))[5m:15s])"
    panels = [
        panel(
            "Log loss",
            "Of predictions made before each match. Lower is better.",
            "none",
            by_pool("log_loss", "coin_log_loss"),
        ),
        panel(
            "Brier score",
            "The squared error of the same predictions.",
            "none",
            by_pool("brier_score", "coin_brier_score"),
        ),
        panel("Calibration error", "Chance alone gives about 0.01.", "none", by_pool("calibration_error")),
        panel("Mean sigma", "In points. It falls as ratings converge.", "none", by_pool("mean_sigma_points")),
        panel("Trace of Φ", "The sum of all variances, in squared points.", "short", by_pool("phi_trace")),
        panel("Step", "What a result moves a rating by, in points.", "none", by_pool("step_points")),
        panel("Mean rating", "Inflation shows here.", "none", by_pool("mean_rating_points")),
        panel("Players", "Stand-ins are not counted.", "short", by_pool("players")),
        panel(
            "Tiers",
            "Visible players, in pools with ranks.",
            "short",
            {"{{pool}} {{tier}}": "max by (pool, tier) (@pool_tier_players)"},
        ),
        panel("Matches", "By pool, whichever worker has it.", "ops", {"{{pool}}": rate}),
        panel("Home advantage", "Learnt, in points.", "none", by_pool("home_advantage_points")),
        panel(
            "Drift",
            "Learnt: how far skills move, in points.",
            "none",
            by_pool("daily_drift_points", "game_drift_points"),
        ),
        panel(
            "Newcomers",
            "Learnt, in points.",
            "none",
            by_pool("entrant_points", "initial_sigma_points", "growth_points"),
        ),
        panel("Margin slope", "Learnt: how much scores tell.", "none", by_pool("margin_slope")),
        panel(
            "Reversion", "Learnt: the share of a lead that fades in a day.", "percentunit", by_pool("reversion_ratio")
        ),
        panel(
            "Contexts",
            "Learnt: how far ratings differ between them, in points.",
            "none",
            by_pool("context_sigma_points"),
        ),
        panel(
            "Performance", "Learnt: how far it is trusted.", "none", by_pool("performance_trust", "performance_slope")
        ),
        panel(
            "Effects",
            "Learnt: what one unit of a feature, or one text value, is worth in points.",
            "none",
            {"{{pool}} {{feature}} {{value}}": "max by (pool, feature, value) (@pool_effect_points)"},
        ),
    ]
    return board("convergence", panels)


if __name__ == "__main__":
    for make in (operations, convergence):
        text = JSONEncoder(sort_keys=True, indent=1).encode(make().build())
        Path(sys.argv[1], f"{make.__name__}.json").write_text(text + "\n")
