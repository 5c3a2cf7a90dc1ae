# Prometheus rules for viewcount. They expect the scrape job to be named viewcount.
# After a change, run: promtool test rules deploy/alerts_test.yml
groups:
  - name: viewcount
    rules:
      - alert: ViewcountDown
        expr: up{job="viewcount"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server does not answer on --metrics-listen.

      # The metrics of a store exist only once it is open.
      - alert: ViewcountWaitsForCassandra
        expr: up{job="viewcount"} == 1 unless on (job, instance) viewcount_queue_depth
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The server has not reached Cassandra since it started. Its log says why.

      - alert: ViewcountWritesFail
        expr: sum without (outcome) (rate(viewcount_views_total{outcome=~"UNAVAILABLE|OUTCOME_UNKNOWN"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Views keep failing. Look at Cassandra, or at the free disk of the embedded store.

      - alert: ViewcountOverloaded
        expr: rate(viewcount_refusals_total{reason="overloaded"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The server keeps refusing requests that it has no time for. Add servers or cores.

      # A quantile is exact only at a bucket's bound, which is 0.25 ms times a power of two. Keep each threshold on one.
      - alert: ViewcountSlow
        expr: histogram_quantile(0.99, rate(viewcount_request_seconds_bucket{route=~"/graphql|/beacon"}[5m])) > 0.512
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One request in a hundred takes over half a second. Compare viewcount_store_seconds.

      - alert: ViewcountStoreBehind
        expr: viewcount_queue_depth > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Views arrive faster than the store takes them.

      - alert: ViewcountSubscriptionsNearLimit
        expr: viewcount_subscriptions > 45000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The server is near its limit of 50,000 subscriptions. Add a server.

      - alert: ViewcountRankingsSlow
        expr: histogram_quantile(0.9, rate(viewcount_ranking_refresh_seconds_bucket{kind="recent"}[10m])) > 16.384
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A ranking takes nearly 20 s to refresh, after which requests wait for it.

      # Every server reports the same writes.
      - alert: ViewcountWritesUnsettled
        expr: max without (instance) (viewcount_unsettled_oldest_seconds) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A write has been open for over five minutes. Settling needs every replica, so look for one that is down.

      # --defer-window is at most 30 s.
      - alert: ViewcountDeferredViewsWait
        expr: viewcount_deferred_oldest_seconds > 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Accepted views have waited over a minute to be counted, and past 50,000 more are refused. The log says why.

      - alert: ViewcountCounterWriteLost
        expr: increase(viewcount_settlements_total{action="alarm"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: Cassandra lost a counter write. The log names its record. Run viewcount check.

      # A server that was given --cassandra-accept-drift reports them with accepted="true".
      - alert: ViewcountCassandraCanDrift
        expr: max without (instance, accepted) (viewcount_drifting_nodes{accepted="false"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A Cassandra node has the stock commit log or counter cache, and no server will start. The log names it.
