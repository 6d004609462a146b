# SPDX-License-Identifier: MIT
# Alerts on the series of "npu metrics --listen". Name this file under rule_files in prometheus.yml.
groups:
  - name: npu
    rules:
      # The second part is the time for which the device's other tenants were queued.
      - alert: NpuTenantHog
        expr: |
          rate(npu_cgroup_busy_seconds_total[5m]) > 0.8
          and
          sum by (instance, device) (rate(npu_cgroup_queue_seconds_total[5m]))
            - on (instance, device) group_right () rate(npu_cgroup_queue_seconds_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} has {{ $value | humanizePercentage }} of {{ $labels.device }} while others wait"

      # A tenant that its own cap holds back is not starved.
      - alert: NpuTenantStarved
        expr: |
          min_over_time(npu_cgroup_active_requests[5m]) > 0
          and rate(npu_cgroup_busy_seconds_total[5m]) < 0.01
          unless rate(npu_cgroup_throttled_seconds_total[5m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cgroup }} has work for {{ $labels.device }} and gets under 1% of it"

      # 0.1 s is an example. At the edge of a bucket, the test is exact.
      - alert: NpuLatencyHigh
        expr: |
          histogram_quantile(0.99, rate(npu_cgroup_request_latency_seconds_bucket[5m])) > 0.1
          unless rate(npu_cgroup_throttled_seconds_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The p99 latency of {{ $labels.cgroup }} on {{ $labels.device }} is over 100 ms"

      - alert: NpuDeviceResets
        expr: increase(npu_device_resets_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} has been reset; \"npu coredump\" says why"

      # A device that has been removed has no series, and neither has that of a stopped exporter.
      - alert: NpuDeviceDown
        expr: |
          npu_device_up == 0
          or (max_over_time(npu_device_up[1d]) unless npu_device_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} has failed, or is no longer reported"
