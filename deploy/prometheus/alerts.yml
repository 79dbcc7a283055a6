# Each alert has an entry in docs/runbook.md. A deployment is told from another by its job and namespace.
groups:
  - name: stream-rating
    rules:
      - alert: StreamRatingDown
        expr: >-
          count by (namespace, job) (last_over_time(stream_rating_shards[1d]))
          unless count by (namespace, job) (stream_rating_shards)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No worker is running., runbook: docs/runbook.md#streamratingdown}

      - alert: StreamRatingShardsClosed
        expr: sum by (namespace, job) (stream_rating_shards_open) < max by (namespace, job) (stream_rating_shards)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Some pools are not being rated., runbook: docs/runbook.md#streamratingshardsclosed}

      - alert: StreamRatingFallingBehind
        expr: >-
          sum by (namespace, job) (stream_rating_lag_records) > 10000
          and sum by (namespace, job) (deriv(stream_rating_lag_records[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A backlog is not shrinking., runbook: docs/runbook.md#streamratingfallingbehind}

      - alert: StreamRatingStalled
        expr: max by (namespace, job, topic, partition, cause) (stream_rating_stall_seconds) > 30
        for: 1m
        labels: {severity: warning}
        annotations: {summary: A partition's records are not being rated., runbook: docs/runbook.md#streamratingstalled}

      - alert: StreamRatingHistoryWrong
        expr: >-
          max by (namespace, job) (stream_rating_history_wrong) > 0
          or max by (namespace, job) (delta(stream_rating_history_missing_records[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: The history database is wrong or has lost rows., runbook: docs/runbook.md#streamratinghistorywrong}

      - alert: StreamRatingBackupFailed
        # For the Helm chart's backups. It needs kube-state-metrics.
        expr: >-
          max by (namespace, job) (
            kube_cronjob_status_last_schedule_time{cronjob=~".*stream-rating.*"}
            unless kube_cronjob_status_last_successful_time >= kube_cronjob_status_last_schedule_time
          )
        for: 45m
        labels: {severity: warning}
        annotations: {summary: The latest backup has not succeeded., runbook: docs/runbook.md#streamratingbackupfailed}

      - alert: StreamRatingHistoryBehind
        expr: >-
          max by (namespace, job) (min_over_time(stream_rating_history_lag_records[5m])) > 100
          and max by (namespace, job) (deriv(stream_rating_history_lag_records[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The history database is not catching up., runbook: docs/runbook.md#streamratinghistorybehind}

      - alert: StreamRatingReopening
        expr: sum by (namespace, job) (increase(stream_rating_shard_reopens_total[5m])) > 2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Commits keep failing., runbook: docs/runbook.md#streamratingreopening}

      - alert: StreamRatingRefusals
        expr: >-
          sum by (namespace, job) (rate(stream_rating_refusals_total[10m]))
          > 0.01 * sum by (namespace, job) (rate(stream_rating_matches_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Over 1% of events are refused., runbook: docs/runbook.md#streamratingrefusals}

      - alert: StreamRatingSeedsRefused
        # A new worker may refuse them before its first scrape, which increase() would miss.
        expr: >-
          sum by (namespace, job) (
            stream_rating_refusals_total{reason="exists"} - stream_rating_refusals_total{reason="exists"} offset 1h
            or stream_rating_refusals_total{reason="exists"}
          ) >= 10
        labels: {severity: warning}
        annotations: {summary: Imported ratings came too late and were refused., runbook: docs/runbook.md#streamratingseedsrefused}

      - alert: StreamRatingWorseThanCoin
        expr: >-
          max by (namespace, job, pool) (stream_rating_pool_log_loss - stream_rating_pool_coin_log_loss) > 0.02
          and max by (namespace, job, pool) (stream_rating_pool_matches_total) > 10000
        for: 30m
        labels: {severity: warning}
        annotations: {summary: A pool predicts worse than a coin., runbook: docs/runbook.md#streamratingworsethancoin}

      - alert: StreamRatingMiscalibrated
        expr: >-
          max by (namespace, job, pool) (stream_rating_pool_calibration_error) > 0.05
          and max by (namespace, job, pool) (stream_rating_pool_matches_total) > 10000
        for: 30m
        labels: {severity: info}
        annotations: {summary: A pool's predictions are biased., runbook: docs/runbook.md#streamratingmiscalibrated}
