# Check with `promtool test rules alerts_test.yml`. The thresholds are a start.
groups:
  - name: tideline
    rules:
      # A busy heap has this between its windows too: the verdict of those so far.
      - alert: TidelinePoolKeepsGrowing
        expr: |
          min_over_time(tideline_pool_growth_bytes_per_second[10m]) * 3600 > 100 * 1024 * 1024
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pool }} of {{ $labels.process }} grows by {{ $value | humanize1024 }}B an hour"
          description: "The call stacks are at http://{{ $labels.instance }}/"

      - alert: TidelineCaptureSetAside
        expr: increase(tideline_incidents_total{reason!="signal"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reason }} at {{ $labels.instance }}"

      - alert: TidelineSlowDisk
        expr: |
          histogram_quantile(0.99,
            rate(tideline_block_latency_seconds_bucket{op=~"read|write"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "1% of {{ $labels.op }}s on {{ $labels.device }} take over {{ $value | humanizeDuration }}"

      - alert: TidelineLosesEvents
        expr: increase(tideline_lost_events_total{cause="ring_full"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "A lost free looks like a leak at {{ $labels.instance }}: raise --ring-size"

      - alert: TidelineOverBudget
        expr: avg_over_time(tideline_overhead_ratio[30m]) > 2 * tideline_overhead_budget_ratio
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Probes cost a thread {{ $value | humanizePercentage }} of its time"

      - alert: TidelineNotRecording
        expr: tideline_flight_recording == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} writes no capture: its log says why"
