# Example Prometheus alert rules. They assume a scrape job named "urlsift".
# Every scorer reports the figures that come from Redis, so those rules take their maximum.
groups:
  - name: urlsift
    rules:
      - alert: UrlsiftDown
        expr: up{job="urlsift"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: UrlsiftRedisAway
        expr: urlsift_redis_up == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis, so it records no traffic."

      - alert: UrlsiftRefusingTraffic
        expr: |
          sum(rate(urlsift_http_request_duration_seconds_count{status=~"5.."}[5m]))
            / sum(rate(urlsift_http_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a server error."

      - alert: UrlsiftStreamFilling
        expr: max(urlsift_stream_fill_ratio) > 0.5
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The stream is over half full. Once it is full, traffic is refused.

      - alert: UrlsiftWorkerStuck
        expr: |
          max(urlsift_worker_up) == 0
            or max(urlsift_worker_failing) == 1
            or max(urlsift_archive_lag_seconds) > 300
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The queue and the archive are not being updated. `urlsift status` says why.

      - alert: UrlsiftNoTraffic
        expr: max(increase(urlsift_recorded_requests_total[1h])) == 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: Nothing has been recorded for two hours. Check the log shipper.

      - alert: UrlsiftSkippingLines
        expr: |
          sum(rate(urlsift_skipped_lines_total[15m]))
            > 0.1 * sum(rate(urlsift_scored_urls_total{recorded="true"}[15m]))
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Many shipped lines have no URL. Has the log's format changed?

      - alert: UrlsiftSlowScoring
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(urlsift_http_request_duration_seconds_bucket{route="/check"}[5m])
          )) > 0.05
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: One inline check in a hundred takes over 50 ms.

      - alert: UrlsiftFlaggedShareHigh
        expr: |
          sum(rate(urlsift_flagged_urls_total[30m])) / sum(rate(urlsift_scored_urls_total[30m])) > 0.2
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value | humanizePercentage }} of URLs are flagged: a flood, or a bad model."

      - alert: UrlsiftTrainingFailed
        expr: max by (outcome) (urlsift_last_training_info{outcome=~"failed|refused"}) == 1
        labels: { severity: ticket }
        annotations:
          summary: "The last training ended as {{ $labels.outcome }}. `urlsift status` says why."

      - alert: UrlsiftModelOld
        expr: |
          time() - max(urlsift_model_created_timestamp_seconds) > 3 * 86400
            unless max(urlsift_model_held) == 1
        labels: { severity: ticket }
        annotations:
          summary: The active model is over three days old.

      - alert: UrlsiftModelNotLoaded
        expr: urlsift_model_load_failed == 1
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} cannot load the active model, and scores with another."
