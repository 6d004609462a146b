# SPDX-License-Identifier: GPL-2.0-only
# For "promtool test rules". A sample is a minute, so "0+54x30" is 90% of a device for half an hour.
rule_files:
  - ../../tools/package/monitoring/alerts.yml

tests:
  - name: a hog is one only while others wait
    input_series:
      - { series: 'npu_cgroup_busy_seconds_total{device="accel0",cgroup="/hog"}', values: 0+54x30 }
      - { series: 'npu_cgroup_queue_seconds_total{device="accel0",cgroup="/hog"}', values: 0+300x30 }
      - { series: 'npu_cgroup_busy_seconds_total{device="accel0",cgroup="/cam"}', values: 0+6x30 }
      - { series: 'npu_cgroup_queue_seconds_total{device="accel0",cgroup="/cam"}', values: 0+30x30 }
      - { series: 'npu_cgroup_busy_seconds_total{device="accel1",cgroup="/alone"}', values: 0+60x30 }
      - { series: 'npu_cgroup_queue_seconds_total{device="accel1",cgroup="/alone"}', values: 0+300x30 }
    alert_rule_test:
      - { eval_time: 8m, alertname: NpuTenantHog }
      - eval_time: 20m
        alertname: NpuTenantHog
        exp_alerts:
          - exp_labels: { severity: warning, device: accel0, cgroup: /hog }
            exp_annotations: { summary: /hog has 90% of accel0 while others wait }

  - name: a starved tenant has work, no time and no cap
    input_series:
      - { series: 'npu_cgroup_active_requests{device="accel0",cgroup="/starved"}', values: 2x30 }
      - { series: 'npu_cgroup_busy_seconds_total{device="accel0",cgroup="/starved"}', values: 5x30 }
      - { series: 'npu_cgroup_active_requests{device="accel0",cgroup="/idle"}', values: 0x30 }
      - { series: 'npu_cgroup_busy_seconds_total{device="accel0",cgroup="/idle"}', values: 5x30 }
      - { series: 'npu_cgroup_active_requests{device="accel0",cgroup="/served"}', values: 2x30 }
      - { series: 'npu_cgroup_busy_seconds_total{device="accel0",cgroup="/served"}', values: 0+30x30 }
      - { series: 'npu_cgroup_active_requests{device="accel0",cgroup="/capped"}', values: 2x30 }
      - { series: 'npu_cgroup_busy_seconds_total{device="accel0",cgroup="/capped"}', values: 0+0.3x30 }
      - { series: 'npu_cgroup_throttled_seconds_total{device="accel0",cgroup="/capped"}', values: 0+59x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: NpuTenantStarved
        exp_alerts:
          - exp_labels: { severity: warning, device: accel0, cgroup: /starved }
            exp_annotations: { summary: /starved has work for accel0 and gets under 1% of it }

  - name: two slow requests in a hundred are too many, and one in two hundred is not
    input_series:
      - { series: 'npu_cgroup_request_latency_seconds_bucket{device="accel0",cgroup="/a",le="0.1"}', values: 0+98x30 }
      - { series: 'npu_cgroup_request_latency_seconds_bucket{device="accel0",cgroup="/a",le="0.2"}', values: 0+100x30 }
      - { series: 'npu_cgroup_request_latency_seconds_bucket{device="accel0",cgroup="/a",le="+Inf"}', values: 0+100x30 }
      - { series: 'npu_cgroup_request_latency_seconds_bucket{device="accel0",cgroup="/b",le="0.1"}', values: 0+199x30 }
      - { series: 'npu_cgroup_request_latency_seconds_bucket{device="accel0",cgroup="/b",le="0.2"}', values: 0+200x30 }
      - { series: 'npu_cgroup_request_latency_seconds_bucket{device="accel0",cgroup="/b",le="+Inf"}', values: 0+200x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: NpuLatencyHigh
        exp_alerts:
          - exp_labels: { severity: warning, device: accel0, cgroup: /a }
            exp_annotations: { summary: The p99 latency of /a on accel0 is over 100 ms }

  - name: a reset alerts for a while
    input_series:
      - { series: 'npu_device_resets_total{device="accel0"}', values: 3x9 4x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: NpuDeviceResets }
      - eval_time: 11m
        alertname: NpuDeviceResets
        exp_alerts:
          - exp_labels: { severity: warning, device: accel0 }
            exp_annotations: { summary: accel0 has been reset; "npu coredump" says why }
      - { eval_time: 30m, alertname: NpuDeviceResets }

  - name: a device is down if it has failed or gone
    input_series:
      - { series: 'npu_device_up{device="accel0"}', values: 1x30 }
      - { series: 'npu_device_up{device="accel1"}', values: 1x9 0x20 }
      - { series: 'npu_device_up{device="accel2"}', values: 1x9 stale }
    alert_rule_test:
      - { eval_time: 9m, alertname: NpuDeviceDown }
      - eval_time: 20m
        alertname: NpuDeviceDown
        exp_alerts:
          - exp_labels: { severity: critical, device: accel1 }
            exp_annotations: { summary: "accel1 has failed, or is no longer reported" }
          - exp_labels: { severity: critical, device: accel2 }
            exp_annotations: { summary: "accel2 has failed, or is no longer reported" }
