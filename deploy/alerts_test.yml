# Each test has series that must raise its alert, beside series that must not.
rule_files: [alerts.yml]
tests:
  - name: a restart is not an outage
    interval: 1m
    input_series:
      - {series: 'up{job="viewcount",instance="a"}', values: 1 0x9}
      - {series: 'up{job="viewcount",instance="b"}', values: 1 1 1 1 0 0 1}
      - {series: 'up{job="other",instance="c"}', values: 0x9}
    alert_rule_test:
      - alertname: ViewcountDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: viewcount, instance: a}
            exp_annotations:
              summary: The server does not answer on --metrics-listen.

  - name: a server that is up and has no store
    interval: 1m
    input_series:
      - {series: 'up{job="viewcount",instance="a"}', values: 1x9}
      - {series: 'up{job="viewcount",instance="b"}', values: 1x9}
      - {series: 'viewcount_queue_depth{job="viewcount",instance="b"}', values: 0x9}
    alert_rule_test:
      - alertname: ViewcountWaitsForCassandra
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: viewcount, instance: a}
            exp_annotations:
              summary: The server has not reached Cassandra since it started. Its log says why.

  - name: one burst of failures, and refusals, wake nobody
    interval: 1m
    input_series:
      - {series: 'viewcount_views_total{instance="a",outcome="UNAVAILABLE"}', values: 0+5x9}
      - {series: 'viewcount_views_total{instance="a",outcome="OUTCOME_UNKNOWN"}', values: 0+5x9}
      - {series: 'viewcount_views_total{instance="b",outcome="UNAVAILABLE"}', values: 0 0 0 0 0 90 90}
      - {series: 'viewcount_views_total{instance="b",outcome="RATE_LIMITED"}', values: 0+5x9}
    alert_rule_test:
      - alertname: ViewcountWritesFail
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: Views keep failing. Look at Cassandra, or at the free disk of the embedded store.

  - name: other refusals are the callers' fault
    interval: 1m
    input_series:
      - {series: 'viewcount_refusals_total{instance="a",reason="overloaded"}', values: 0+5x9}
      - {series: 'viewcount_refusals_total{instance="a",reason="origin"}', values: 0+5x9}
    alert_rule_test:
      - alertname: ViewcountOverloaded
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: overloaded}
            exp_annotations:
              summary: The server keeps refusing requests that it has no time for. Add servers or cores.

  - name: imports may be slow, and beacons that all take 0.3 s are not
    interval: 1m
    input_series:
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/graphql",le="0.256"}', values: 0+98x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/graphql",le="0.512"}', values: 0+98x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/graphql",le="1.024"}', values: 0+100x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/graphql",le="+Inf"}', values: 0+100x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/beacon",le="0.256"}', values: 0x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/beacon",le="0.512"}', values: 0+10x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/beacon",le="1.024"}', values: 0+10x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/beacon",le="+Inf"}', values: 0+10x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/import",le="0.256"}', values: 0x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/import",le="0.512"}', values: 0x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/import",le="1.024"}', values: 0+10x30}
      - {series: 'viewcount_request_seconds_bucket{instance="a",route="/import",le="+Inf"}', values: 0+10x30}
    alert_rule_test:
      - alertname: ViewcountSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: /graphql}
            exp_annotations:
              summary: One request in a hundred takes over half a second. Compare viewcount_store_seconds.

  - name: a queue that drains is no fault
    interval: 1m
    input_series:
      - {series: 'viewcount_queue_depth{instance="a"}', values: 2000x9}
      - {series: 'viewcount_queue_depth{instance="b"}', values: 2000 2000 2000 0 2000 2000 2000}
    alert_rule_test:
      - alertname: ViewcountStoreBehind
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Views arrive faster than the store takes them.

  - name: nine tenths of the limit
    interval: 1m
    input_series:
      - {series: 'viewcount_subscriptions{instance="a"}', values: 46000x9}
      - {series: 'viewcount_subscriptions{instance="b"}', values: 44000x9}
    alert_rule_test:
      - alertname: ViewcountSubscriptionsNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The server is near its limit of 50,000 subscriptions. Add a server.

  - name: a slow refresh, beside ones that all take 9 s
    interval: 1m
    input_series:
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="a",kind="recent",le="8.192"}', values: 0+8x30}
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="a",kind="recent",le="16.384"}', values: 0+8x30}
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="a",kind="recent",le="32.768"}', values: 0+10x30}
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="a",kind="recent",le="+Inf"}', values: 0+10x30}
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="b",kind="recent",le="8.192"}', values: 0x30}
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="b",kind="recent",le="16.384"}', values: 0+10x30}
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="b",kind="recent",le="32.768"}', values: 0+10x30}
      - {series: 'viewcount_ranking_refresh_seconds_bucket{instance="b",kind="recent",le="+Inf"}', values: 0+10x30}
    alert_rule_test:
      - alertname: ViewcountRankingsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: recent}
            exp_annotations:
              summary: A ranking takes nearly 20 s to refresh, after which requests wait for it.

  - name: two servers raise one alert
    interval: 1m
    input_series:
      - {series: 'viewcount_unsettled_oldest_seconds{job="viewcount",instance="a"}', values: 0+60x9}
      - {series: 'viewcount_unsettled_oldest_seconds{job="viewcount",instance="b"}', values: 0+60x9}
      - {series: 'viewcount_unsettled_oldest_seconds{job="staging",instance="c"}', values: 200x9}
    alert_rule_test:
      - alertname: ViewcountWritesUnsettled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: viewcount}
            exp_annotations:
              summary: A write has been open for over five minutes. Settling needs every replica, so look for one that is down.

  - name: a journal that is stuck, beside the longest window and a passing delay
    interval: 1m
    input_series:
      - {series: 'viewcount_deferred_oldest_seconds{instance="a"}', values: 0+60x9}
      - {series: 'viewcount_deferred_oldest_seconds{instance="b"}', values: 31x9}
      - {series: 'viewcount_deferred_oldest_seconds{instance="c"}', values: 1 1 1 10 70 1}
    alert_rule_test:
      - alertname: ViewcountDeferredViewsWait
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Accepted views have waited over a minute to be counted, and past 50,000 more are refused. The log says why.

  - name: one alarm is enough, and resends are routine
    interval: 1m
    input_series:
      - {series: 'viewcount_settlements_total{instance="a",action="alarm"}', values: 0 0 1x40}
      - {series: 'viewcount_settlements_total{instance="a",action="resent"}', values: 0+5x40}
    alert_rule_test:
      - alertname: ViewcountCounterWriteLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, action: alarm}
            exp_annotations:
              summary: Cassandra lost a counter write. The log names its record. Run viewcount check.

  - name: one server that sees a node drift is enough, unless that was accepted
    interval: 1m
    input_series:
      - {series: 'viewcount_drifting_nodes{job="viewcount",instance="a",accepted="false"}', values: 0 0 1x5}
      - {series: 'viewcount_drifting_nodes{job="viewcount",instance="b",accepted="false"}', values: 0x7}
      - {series: 'viewcount_drifting_nodes{job="staging",instance="c",accepted="false"}', values: 0x7}
      - {series: 'viewcount_drifting_nodes{job="staging",instance="c",accepted="true"}', values: 3x7}
    alert_rule_test:
      - alertname: ViewcountCassandraCanDrift
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: viewcount}
            exp_annotations:
              summary: A Cassandra node has the stock commit log or counter cache, and no server will start. The log names it.
