#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Prometheus itself scrapes the exporter, and answers the dashboard's queries.
#
# lab: --only latest

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/exporter.sh
. "$TOP/selftests/lib/exporter.sh"

MONITORING=$TOP/tools/package/monitoring
CGROUP=/sys/fs/cgroup/prometheus_test

# ask QUERY JQ_FILTER: whether that holds of the answer.
ask() {
	curl --silent --noproxy '*' --data-urlencode "query=$1" http://127.0.0.1:9090/api/v1/query >answer &&
		jq -e ".data.result | $2" answer >/dev/null
}

the_dashboard_has_answers() {
	local query count=0

	start_exporter
	cat >prometheus.yml <<-EOF
		global: { scrape_interval: 2s, scrape_timeout: 2s }
		rule_files: [$MONITORING/alerts.yml]
		scrape_configs:
		  - { job_name: npu, static_configs: [{ targets: ["127.0.0.1:$PORT"] }] }
	EOF
	prometheus --config.file=prometheus.yml --storage.tsdb.path=data --log.level=warn \
		--scrape.discovery-reload-interval=1s --web.listen-address=127.0.0.1:9090 &
	wait_for 300 ask npu_device_up 'length == 2'

	# The whole life of this cgroup's work is shorter than the time between two scrapes.
	mkdir "$CGROUP"
	npu limit --cgroup "$CGROUP" --max 10
	(echo 0 >"$CGROUP/cgroup.procs" && exec sharing_app 40000 <<<'')
	wait_for 120 ask 'rate(npu_cgroup_busy_seconds_total{cgroup="/prometheus_test"}[5m]) > 0' 'length == 1'

	while read -r query; do
		ask "$query" 'length > 0' || fail "no answer to $query: $(<answer)"
		count=$((count + 1))
	done < <(jq -r '.panels[].targets[].expr, (.templating.list[].query | capture("^label_values\\((?<of>.*), \\w+\\)").of) |
		gsub("\\$__(rate_interval|range)"; "5m") | gsub("\\$(instance|device)"; ".*")' "$MONITORING/dashboard.json")
	expect_eq 14 "$count" "queries"
	rmdir "$CGROUP"
}

tap_test "Prometheus answers each of the dashboard's queries" the_dashboard_has_answers
tap_done
