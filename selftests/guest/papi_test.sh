#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A PAPI program with libnpu_papi.so preloaded.
# lab: --only latest,debug

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

BRIDGE=LD_PRELOAD=$NPU_BUILD/lib/libnpu_papi.so
MODEL=$tap_dir/resnet.npu
RESNET_MACS=8831296

counts_equal_perfs() {
	local counters events

	counters=$(find /sys/bus/event_source/devices/npu/events/ -type f -not -name '*.*' -printf '%f\n')
	events=$(awk '{ printf "%snpu/%s/", (NR > 1 ? "," : ""), $1 }' <<<"$counters")
	# shellcheck disable=SC2086 # a word for each counter
	perf stat -x, -o perf.csv -e "$events" -- env "$BRIDGE" papi_app "$MODEL" 0 5 $counters cycles >papi

	awk -F, '$3 ~ /^npu/ { split($3, name, "/"); print name[2], $1; if (name[2] == "busy_cycles") cycles = $1 }
		END { print "cycles", cycles }' perf.csv >expected
	expect_eq 19 "$(wc -l <expected)" "events"
	expect_eq "$(<expected)" "$(<papi)"
	expect_match "^macs $((5 * RESNET_MACS))$" "$(<papi)"
}

a_user_counts_only_since_the_start_and_no_neighbour() {
	local neighbour

	npu run "$MODEL" --device 0 --repeat 1000000 >/dev/null &
	neighbour=$!
	# shellcheck disable=SC2064 # the PID is known now
	trap "kill $neighbour; wait" EXIT
	wait_for 60 eval "npu requests --pid $neighbour --last 1 --format csv | grep -q sample_resnet"

	expect_status 0 as_user user1 env "$BRIDGE" papi_app "$MODEL" 2 3 requests macs lost_requests
	expect_eq "requests 3 macs $((3 * RESNET_MACS)) lost_requests 0" "${stdout//$'\n'/ }"

	expect_status 0 as_user user1 env "$BRIDGE" NPU_PAPI_SCOPE=system papi_app "$MODEL" 0 20 requests
	((${stdout#requests } > 20)) || fail "the neighbour is missing from: $stdout"
}

no_permission_is_a_message_and_not_a_zero() {
	expect_status 0 as_user user3 env "$BRIDGE" papi_app - 0 0 cycles
	expect_eq "cycles -1" "$stdout"
	expect_match 'libnpu_papi: .*usermod -aG render' "$stderr"

	expect_status 0 env "$BRIDGE" NPU_PAPI_SCOPE=everything papi_app - 0 0 cycles
	expect_eq "cycles -1" "$stdout"
	expect_match 'must be process, family or system' "$stderr"
}

npu compile "$TOP/selftests/models/sample_resnet/model.tflite" -o "$MODEL" >/dev/null

tap_test "a PAPI program's counts equal perf's" counts_equal_perfs
tap_test "a user counts from PAPI_start, and no neighbour" a_user_counts_only_since_the_start_and_no_neighbour
tap_test "what cannot be counted is a message and -1, not 0" no_permission_is_a_message_and_not_a_zero
tap_done
