"""Prometheus metrics, all of committed state. docs/runbook.md lists them."""

import heapq
import logging
import math
import time
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_rating.contract.errors import REASONS, UNREAD
from stream_rating.model import convergence, parameters
from stream_rating.model.state import LISTED, Array
from stream_rating.pool.registry import Registry
from stream_rating.pool.terms import LEFT_OUT
from stream_rating.worker.kafka.sessions import SEEN
from stream_rating.worker.log import Partition
from stream_rating.worker.transaction import Transaction

log = logging.getLogger(__name__)
disable_created_metrics()  # type: ignore[no-untyped-call]

_QUIET_S = 30
_MANY_SEEDS = 10
_EFFECTS = 20  # that are exported for one pool
_PREFIX = "stream_rating_"
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
_CONVERGENCE = {
    "players": ("players", "Players in the pool."),
    "mean_rating": ("mean_rating_points", "Mean rating of the pool's players."),
    "mean_sigma": ("mean_sigma_points", "Mean standard deviation of the pool's ratings."),
    "phi_trace": ("phi_trace", "Trace of the learning-rate matrix, in squared points."),
    "log_loss": ("log_loss", "Running log loss of predictions made before each match."),
    "coin_log_loss": ("coin_log_loss", "Log loss of calling every match even."),
    "brier": ("brier_score", "Running Brier score of predictions made before each match."),
    "coin_brier": ("coin_brier_score", "Running Brier score of calling every match even."),
    "calibration_error": ("calibration_error", "Running gap between expected and real scores, over ten bins."),
    "step": ("step_points", "Running mean size of a player's delta."),
}
_LEARNT = {
    "initial_sigma": ("initial_sigma_points", "A newcomer's standard deviation."),
    "drift_per_day": ("daily_drift_points", "Standard deviation of a day's change in skill."),
    "drift_per_game": ("game_drift_points", "Standard deviation of a game's change in skill."),
    "home_advantage": ("home_advantage_points", "What playing at home is worth."),
    "entrant": ("entrant_points", "Where newcomers start, from the initial rating."),
    "growth": ("growth_points", "A game's gain by practice, times the games played plus ten."),
    "margin_slope": ("margin_slope", "How strongly score margins follow leads in rating."),
    "reversion": ("reversion_ratio", "The share of a lead that fades in a day."),
    "context_sigma": ("context_sigma_points", "Standard deviation of a new offset for a context value."),
    "performance_trust": ("performance_trust", "The precision that the pool gives a player's performance."),
    "performance_slope": ("performance_slope", "How strongly performances follow leads within a team."),
}


class PoolSummary(NamedTuple):
    matches: int
    name: str
    record: Array
    effects: list[dict[str, Any]]
    terms: list[int]  # how many features and context values it has
    tiers: dict[str, int]


class Metrics(Collector):
    def __init__(self, max_pools: int) -> None:
        self.registry = CollectorRegistry()
        self._max_pools = max_pools
        self._pools: dict[int, list[PoolSummary]] = {}
        self._pool_counts: dict[int, int] = {}
        self._lags: dict[int, Mapping[tuple[str, int], int]] = {}
        self._stalls: dict[int, Mapping[tuple[Partition, str], float]] = {}
        self._look_at: dict[int, float] = {}
        self._delays, self._delay_sum = np.zeros(len(_SECONDS) + 1, np.int64), 0.0

        self._matches = self._counter("matches", "Matches rated.")
        self._controls = self._counter("control_events", "Records published for events other than matches.")
        self._refusals = self._counter("refusals", "Events refused.", "reason")
        self._duplicates = self._counter("duplicates", "Repeats dropped.")
        self._late = self._counter("late_events", "Matches that came after a later one of their pool.")
        self._unmatched = self._counter("unmatched_voids", "Voids that found no match, and so block one with their id.")
        self._left_out = self._counter("fields_left_out", "Matches rated without some of their fields.", "reason")
        self._forwards = self._counter("forwards", "Events passed on to their pool's shard.")
        self._waits = self._counter("input_waits", "Times that a record had to wait for a schema or for its transform.")
        self.overloads = self._counter("queries_unavailable", "Queries that were answered with 503.")
        self.reopens = self._counter("shard_reopens", "Times that a shard was thrown away after a Kafka error.")
        self.restored = self._counter("restored_records", "Changelog records read while opening shards.")
        self._batch = self._histogram("batch_seconds", "Time to rate a batch and encode its writes.")
        self._commit = self._histogram("commit_seconds", "Time to write and commit a batch's transaction.")
        self.recovery = self._histogram("recovery_seconds", "Time to open a shard.")
        self.shards = Gauge(_PREFIX + "shards", "Shards of the whole app.", registry=self.registry)
        self.assigned = Gauge(_PREFIX + "shards_assigned", "Shards assigned to this worker.", registry=self.registry)
        self.open = Gauge(_PREFIX + "shards_open", "Shards that this worker is committing.", registry=self.registry)
        self.follower = Gauge(_PREFIX + "following", "1 while the app follows another.", registry=self.registry)
        self.retired = Gauge(
            _PREFIX + "retired", "1 once a follower was promoted in its place.", registry=self.registry
        )
        self.history_lag = Gauge(
            _PREFIX + "history_lag_records", "Offsets of the output that the database lacks.", registry=self.registry
        )
        self.history_wrong = Gauge(
            _PREFIX + "history_wrong", "1 while the database is known to be wrong.", registry=self.registry
        )
        self.history_missing = Gauge(
            _PREFIX + "history_missing_records", "Offsets that expired before they were copied.", registry=self.registry
        )
        self._log_failure_at = self._log_seeds_at = 0.0
        self._refused_seeds = 0  # since the log last said so
        for reason in REASONS:
            self._refusals.labels(reason)
        for reason in LEFT_OUT:
            self._left_out.labels(reason)
        ProcessCollector(namespace=_PREFIX.rstrip("_"), registry=self.registry)
        self.registry.register(self)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(_PREFIX + name, about, labels, registry=self.registry)

    def _histogram(self, name: str, about: str) -> Histogram:
        return Histogram(_PREFIX + name, about, buckets=_SECONDS, registry=self.registry)

    def observe(self, txn: Transaction) -> None:
        """Counts a transaction, once it is committed."""
        step = txn.step
        self._matches.inc(step.matches)
        self._controls.inc(step.controls)
        self._duplicates.inc(len(step.repeats))
        self._late.inc(step.late)
        self._unmatched.inc(step.unmatched_voids)
        self._forwards.inc(len(step.forwards))
        for reason, count in step.left_out.items():
            self._left_out.labels(reason).inc(count)
        for _, refusal in step.refusals:
            self._refusals.labels(refusal.reason).inc()
            if refusal.reason in UNREAD and time.monotonic() >= self._log_failure_at:
                self._log_failure_at = time.monotonic() + _QUIET_S
                log.warning(
                    "%s The record is in the rejects topic. For %d s, more are only counted.", refusal, _QUIET_S
                )
        self._refused_seeds += sum(refusal.reason == "exists" for _, refusal in step.refusals)
        if self._refused_seeds >= _MANY_SEEDS and time.monotonic() >= self._log_seeds_at:
            log.warning(
                "%d seeds were refused, since their players had been rated already. They keep the ratings that their "
                "matches gave them. See StreamRatingSeedsRefused in docs/runbook.md.",
                self._refused_seeds,
            )
            self._log_seeds_at = time.monotonic() + _QUIET_S
            self._refused_seeds = 0
        if step.waits_for:
            self._waits.inc()
        if step.taken:
            self._batch.observe(txn.rate_s)
            self._commit.observe(txn.commit_s)
            stamps = np.array([each.timestamp for each in txn.records], float)
            stamps[[place for place, _ in step.forwards]] = 0  # they are timed by the shard that rates them
            delays = np.maximum(time.time() - stamps[stamps > 0] / 1000, 0)
            self._delays += np.bincount(np.searchsorted(_SECONDS, delays), minlength=len(self._delays))
            self._delay_sum += float(delays.sum())

    def look_at(
        self,
        shard: int,
        registry: Registry,
        lags: Mapping[Partition, int],
        stalls: Mapping[tuple[Partition, str], float],
    ) -> None:
        """Copies what a scrape shows of a shard, so that no scrape has to wait for a commit."""
        self._lags[shard] = lags
        self._stalls[shard] = stalls
        if (now := time.monotonic()) >= self._look_at.get(shard, now):
            pools = registry.state.pools[: len(registry.numbered)]
            matches = np.where(pools["presence"] == LISTED, pools["matches"] - pools["matches_dropped"], -1)
            busiest = (registry.numbered[number] for number in np.argsort(-matches, kind="stable")[: self._max_pools])
            self._pools[shard] = [
                PoolSummary(
                    pool.matches,
                    pool.name,
                    pool.record.copy(),
                    registry.terms.effects(pool, _EFFECTS),
                    [sum(map(len, names.values())) for names in pool.term_names],
                    registry.standings.count_by_tier(pool) or {},
                )
                for pool in busiest
                if pool.is_listed
            ]
            self._pool_counts[shard] = len(registry.pools)
            self._look_at[shard] = now + max(0.9, 100 * (time.monotonic() - now))  # tiers take a pass over the players

    def closed(self, shard: int) -> None:
        """A shard's series end when it leaves, so that a pool which moves is not counted twice."""
        for by_shard in (self._pools, self._pool_counts, self._lags, self._stalls, self._look_at):
            by_shard.pop(shard, None)

    def collect(self) -> Iterator[Metric]:
        buckets = list(zip([*map(str, map(float, _SECONDS)), "+Inf"], self._delays.cumsum().tolist(), strict=True))
        about = "Time from an input record's timestamp to the commit of its result."
        yield HistogramMetricFamily(_PREFIX + "delay_seconds", about, buckets, self._delay_sum)
        lag = GaugeMetricFamily(_PREFIX + "lag_records", "Offsets yet to be read.", labels=["topic", "partition"])
        for lags in self._lags.values():
            for (topic, partition), records in lags.items():
                lag.add_metric([topic, str(partition)], records)
        yield lag
        about = "Time for which a partition with records to read has stood still."
        stalled = GaugeMetricFamily(_PREFIX + "stall_seconds", about, labels=["topic", "partition", "cause"])
        stalls = sorted((item for own in self._stalls.values() for item in own.items()), key=lambda item: item[1])
        for ((topic, partition), cause), seconds in dict(stalls).items():  # the longest that any shard has seen
            stalled.add_metric([topic, str(partition), cause], seconds)
        yield stalled
        yield GaugeMetricFamily(_PREFIX + "pools", "Pools on this worker.", sum(self._pool_counts.values()))
        about = "Time for which brokers have asked our connections to pause, under a quota."
        yield CounterMetricFamily(_PREFIX + "throttled_seconds", about, SEEN.throttled_s)
        about = "Connections to Kafka that failed for a credential or a certificate."
        yield CounterMetricFamily(_PREFIX + "authentication_failures", about, SEEN.denials)
        yield from self._by_pool()

    def _by_pool(self) -> Iterator[Metric]:
        matches = CounterMetricFamily(_PREFIX + "pool_matches", "Matches in the pool's life.", labels=["pool"])
        gauges = {
            field: GaugeMetricFamily(f"{_PREFIX}pool_{name}", about, labels=["pool"])
            for field, (name, about) in (_CONVERGENCE | _LEARNT).items()
        }
        effects = {
            field: GaugeMetricFamily(f"{_PREFIX}pool_{name}", about, labels=["pool", "feature", "value"])
            for field, name, about in (
                ("points", "effect_points", "What one unit of a feature, or one of its text values, is worth."),
                ("sigma", "effect_sigma_points", "Standard deviation of a feature's effect."),
            )
        }
        terms = GaugeMetricFamily(_PREFIX + "pool_terms", "Context values and features seen.", labels=["pool", "kind"])
        tiers = GaugeMetricFamily(_PREFIX + "pool_tier_players", "Visible players in a tier.", labels=["pool", "tier"])
        everywhere = (summary for summaries in self._pools.values() for summary in summaries)
        for pool in heapq.nlargest(self._max_pools, everywhere, key=lambda summary: summary[:2]):
            matches.add_metric([pool.name], pool.matches)
            for field, value in (convergence.summarise(pool.record)._asdict() | parameters.learnt(pool.record)).items():
                if math.isfinite(value):
                    gauges[field].add_metric([pool.name], value)
            for effect, (field, gauge) in product(pool.effects, effects.items()):
                gauge.add_metric([pool.name, effect["feature"], effect["value"] or ""], effect[field])
            for kind, count in zip(("feature", "context"), pool.terms, strict=True):
                if count:
                    terms.add_metric([pool.name, kind], count)
            for tier, count in pool.tiers.items():
                tiers.add_metric([pool.name, tier], count)
        yield matches
        yield from (*gauges.values(), *effects.values(), terms, tiers)
