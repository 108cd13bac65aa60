# Example Prometheus rules. Every node of a cluster gives the same numbers, so
# each rule merges the instances. docs/console.md lists the metrics.
groups:
  - name: postlude
    rules:
      - alert: PostludeUnavailable
        expr: max by (job) (up{job="postlude"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway can be scraped. Check that one runs, that it has a majority, and that the token is valid.

      - alert: PostludeNodeDown
        expr: max without (instance) (postlude_node_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is down, or follows no writer."

      - alert: PostludeNodeLagging
        expr: >
          max without (instance) (postlude_replication_lag_records) > 1000
          or max without (instance) (postlude_replica_behind) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is behind the writer. Look at its disk and its network."

      - alert: PostludeDiskLow
        expr: max without (instance) (postlude_disk_free_bytes) < 2 * 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has {{ $value | humanize1024 }}B free, and will soon refuse new content."

      - alert: PostludeCommitsSlow
        expr: histogram_quantile(0.99, max without (instance) (rate(postlude_commit_duration_seconds_bucket[10m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The slowest commits take {{ $value | humanizeDuration }}. Look at the disks."

      - alert: PostludeConsumerStalled
        expr: >
          max without (instance) (postlude_oldest_pending_age_seconds) > 3600
          and max without (instance, outcome) (increase(postlude_claims_closed_total{outcome="processed"}[1h])) == 0
          and max without (instance) (postlude_consumer_paused) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} has a backlog, and has processed nothing for an hour. Run gateway doctor."

      - alert: PostludeDeadClaims
        expr: max without (instance) (postlude_claims{state="dead"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} has {{ $value }} dead claims. Run gateway dlq groups."

      - alert: PostludeLeasesLapsing
        expr: max without (instance) (increase(postlude_lease_lapses_total[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Workers of {{ $labels.consumer }} are crashing, hanging or cut off."

      - alert: PostludeBackstopNear
        expr: min without (instance) (postlude_backstop_remaining_seconds) < 3 * 86400
        labels: {severity: critical}
        annotations:
          summary: "In {{ $value | humanizeDuration }} claims of {{ $labels.consumer }} will be released unprocessed."
