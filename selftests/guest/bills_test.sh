#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The exporter's series against what each tenant counted for itself, on a crowded machine.
#
# lab: --devices 16 --only latest

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/exporter.sh
. "$TOP/selftests/lib/exporter.sh"

all_have_run() {
	scrape | grep '^npu_cgroup_requests_total.*/many/.* [1-9]' >running || true
	(($(wc -l <running) == 640))
}

bills_are_exact_across_a_restart() {
	local tenants gate

	# A log that holds next to nothing must make no difference.
	echo 64 >/sys/module/npu/parameters/log_size_kib
	start_exporter
	mkfifo gate
	many_tenants 40 16 <gate >own &
	tenants=$!
	exec {gate}>gate
	wait_for 300 all_have_run
	kill -KILL "$exporter"
	wait "$exporter" || true
	start_exporter {gate}>&-
	exec {gate}>&-
	wait "$tenants"

	scrape | awk -F'[{}" ]+' '$5 ~ /many/ { value[$1, $5 " " $3] = $NF; keys[$5 " " $3] }
		END { for (key in keys) if (value["npu_cgroup_request_latency_seconds_count", key] == value["npu_cgroup_requests_total", key])
			print key, value["npu_cgroup_requests_total", key], value["npu_cgroup_busy_cycles_total", key],
				value["npu_cgroup_busy_seconds_total", key] }' | sort >exported
	expect_eq 640 "$(wc -l <own)" "clients"
	sort own | diff - exported >differences || fail "$(head differences)"
}

tap_test "640 clients on 16 devices get exact bills, across a restart" bills_are_exact_across_a_restart
tap_done
