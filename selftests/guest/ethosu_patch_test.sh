#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# ethosu with our patch, against the totals that the fixture keeps apart from its counters.
#
# lab: --stock ethosu-patched

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/followed.sh
. "$TOP/selftests/lib/followed.sh"

COUNTERS=(busy_cycles dram_read_bytes dram_write_bytes)
EVENT_MAC_ACTIVE=48
DEVICE=/sys/bus/platform/devices/PRP0001:00

# counters_are_the_fixtures JOBS ARGUMENT...
counters_are_the_fixtures() {
	local counter

	stat_of -e "npu/requests/$(printf ',npu/%s/' "${COUNTERS[@]}")" -- \
		stock-load ethosu --counters "$@" >load
	cat load stat
	expect_eq "$1" "$(counted requests)" "requests, which are not followed as well"
	for counter in "${COUNTERS[@]}"; do
		(($(counted "$counter") > 0)) || fail "no $counter"
		expect_eq "$(jq ".$counter" load)" "$(counted "$counter")" "$counter"
	done
}

beside_a_rival() {
	start_rival ethosu
	counters_are_the_fixtures 20 3
}

across_resumes() {
	local before

	before=$(<"$DEVICE/power/runtime_suspended_time")
	counters_are_the_fixtures 4 1 --pause 300
	(($(<"$DEVICE/power/runtime_suspended_time") > before)) || fail "it never suspended"
}

# In stock-load's jobs the MACs work in every active cycle.
beside_a_perfmon() {
	counters_are_the_fixtures 1 1 --perfmon "$EVENT_MAC_ACTIVE"
	jq -e '.perfmon == [.busy_cycles]' load
}

a_perfmon_of_many_events_keeps_them() {
	local perfmon=(--perfmon "$EVENT_MAC_ACTIVE") pid

	stock-load ethosu 1 1 --counters "${perfmon[@]}" "${perfmon[@]}" "${perfmon[@]}" >load &
	pid=$!
	wait "$pid"
	jq -e '.perfmon == [.busy_cycles, .busy_cycles, .busy_cycles]' load
	expect_eq "[$(jq .busy_cycles load),null,null]" \
		"$(requests_of "$pid" '.[0] | [.busy_cycles, .dram_read_bytes, .dram_write_bytes]')"
}

errors_count_once() {
	local pid

	stock-load ethosu 6 1 --fault 2 --hang 4 &
	pid=$!
	wait "$pid"
	expect_eq 'ok fault ok timeout ok ok' "$(requests_of "$pid" 'map(.status) | join(" ")')"

	stock-load ethosu 10 10 --length 400000 --kill &
	pid=$!
	wait "$pid" || true
	wait_for 60 has_total ethosu '.active_requests == 0'
	expect_eq '[10,["cancelled","ok"]]' "$(requests_of "$pid" '[length, (map(.status) | unique)]')"
}

tap_test "the counters are the fixture's, beside a rival" beside_a_rival
tap_test "they are so across resumes" across_resumes
tap_test "they pass 32 bits in one job" counters_are_the_fixtures 1 1 --length 9000000
tap_test "they are so beside a perfmon" beside_a_perfmon
tap_test "a perfmon of many events keeps them, and ours are absent" a_perfmon_of_many_events_keeps_them
tap_test "faults, timeouts and kills count once" errors_count_once
tap_test "samples have the submitter's stack" samples_have_the_submitters_stack ethosu
tap_done
