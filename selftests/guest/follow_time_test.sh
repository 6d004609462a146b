#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Times against the devices' own clocks. Under --icount those do not depend on the host's load.
#
# lab: --icount --stock mock --stock vgem --stock v3d
# lab: --icount --stock mock --stock vgem --stock ethosu

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/followed.sh
. "$TOP/selftests/lib/followed.sh"

# time_is_the_devices DRIVER PERCENT ARGUMENT...
time_is_the_devices() {
	stat_of -e npu/requests/,npu/busy_ns/ -- stock-load "$1" "${@:3}" >load
	cat load stat
	expect_eq "$(jq .jobs load)" "$(counted requests)" requests
	expect_near "$(jq .busy_ns load)" "$(counted busy_ns)" "$2" busy_ns
}

time_beside_a_rival() {
	start_rival "$1"
	time_is_the_devices "$1" 3 20 4 --length 5000
}

# The clock jumps while a process waits for the host's files, so the overlap is taken as it was.
overlap_is_split_equally() {
	local short long overlap

	stock-load mock_shared 1 1 --length 1900000 &
	long=$!
	stock-load mock_shared 1 1 --length 1000000 &
	short=$!
	wait
	overlap=$({ requests_of "$short" '.[0].submit_time_ns' && requests_of "$long" '.[0].submit_time_ns'; } |
		jq -s '([.[0] + 1e9, .[1] + 1.9e9] | min) - max')
	((overlap > 200000000)) || fail "the jobs overlap for only $overlap ns"
	expect_near $((1000000000 - overlap / 2)) "$(requests_of "$short" '.[0].busy_ns')" 3 "the short job"
	expect_near $((1900000000 - overlap / 2)) "$(requests_of "$long" '.[0].busy_ns')" 3 "the long job"
}

system_count_moves_during_a_job() {
	stat_of -a -I 100 -e npu/busy_ns/ -- stock-load mock_queue 1 1 --length 1000000
	cat stat
	(($(awk -F, '$2 > 97e6 && $2 < 103e6' stat | wc -l) >= 8)) || fail "too few full intervals"
}

# A busy host can make the clock jump to the next tick. A delay of the driver's is there every time.
own_device_wakes_at_once() {
	for _ in 1 2 3; do
		wait_for 30 has_total npu '.state == "suspended" and .device == 0 or empty'
		npu run "$TOP/selftests/models/sample_dscnn/model.tflite" --device 0 --format json
	done | jq -se 'map(.total.queue_ns) | debug | length == 3 and min < 2e6'
}

if [[ -d /sys/module/ethosu ]]; then
	tap_test "ethosu's time is the fixture's, beside a rival" time_beside_a_rival ethosu
else
	tap_test "v3d's time is that of its fdinfo" time_is_the_devices v3d 3 20 2 --length 20000
fi
tap_test "jobs in flight on one queue are timed one after another" time_beside_a_rival mock_queue
tap_test "vgem's time is that of its fences" time_is_the_devices vgem 3 20 4 --length 5000
tap_test "jobs that overlap split each moment equally" overlap_is_split_equally
tap_test "perf stat -a moves during a job" system_count_moves_during_a_job
tap_test "our own device wakes with no delay" own_device_wakes_at_once
tap_done
