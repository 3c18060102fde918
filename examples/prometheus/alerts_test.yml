rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'tideline_pool_growth_bytes_per_second{instance="a:9477",pool="heap",process="leaky"}'
        values: 65536x45
      - series: 'tideline_pool_growth_bytes_per_second{instance="a:9477",pool="heap",process="warm"}'
        values: 65536x20 0x25
      # Traced in windows: no value before the second, and then one that each window revises.
      - series: 'tideline_pool_growth_bytes_per_second{instance="a:9477",pool="heap",process="busy"}'
        values: _x2 140000x10 120000x10 131072x25
      - series: 'tideline_incidents_total{instance="a:9477",reason="oom-kill"}'
        values: 0x38 1x7
      - series: 'tideline_incidents_total{instance="a:9477",reason="signal"}'
        values: 0x38 1x7
    alert_rule_test:
      - eval_time: 45m
        alertname: TidelinePoolKeepsGrowing
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9477", pool: heap, process: leaky}
            exp_annotations:
              summary: heap of leaky grows by 225MiB an hour
              description: The call stacks are at http://a:9477/
          - exp_labels: {severity: warning, instance: "a:9477", pool: heap, process: busy}
            exp_annotations:
              summary: heap of busy grows by 450MiB an hour
              description: The call stacks are at http://a:9477/
      - eval_time: 45m
        alertname: TidelineCaptureSetAside
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9477", reason: oom-kill}
            exp_annotations:
              summary: oom-kill at a:9477
