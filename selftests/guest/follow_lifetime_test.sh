#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: follow_lifetime_test.sh [--seconds N]
#
# Followed devices, their drivers and npu.ko come and go while jobs are in flight. "make stress"
# repeats the last test for that long.
#
# lab: --stock mock --stock vgem --stock v3d
# lab: --stock mock --stock vgem --stock ethosu

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/followed.sh
. "$TOP/selftests/lib/followed.sh"

MOCK=/sys/bus/platform/drivers/mock
UPSTREAM=v3d
[[ -d /sys/module/v3d ]] || UPSTREAM=ethosu
DRIVERS=(mock_queue mock_shared vgem "$UPSTREAM")
STORM_SECONDS=${2:-0}

# The guest's on-uevent opens each node for a moment, and a module may be busy for that long.
unload() {
	wait_for 60 rmmod "$1"
}

is_counted() {
	stat_of -e npu/requests/ -- stock-load "$1" 3 2
	expect_eq 3 "$(counted requests)" "requests of $1"
}

either_module_may_load_first() {
	unload mock
	modprobe mock
	is_counted mock_queue

	unload npu
	modprobe npu
	for driver in "${DRIVERS[@]}"; do
		is_counted "$driver"
	done
}

jobs_outlive_the_profiler() {
	local driver pids=()

	for driver in mock_queue mock_shared vgem; do
		stock-load "$driver" 1000000 4 --length 100000 >"$driver.json" &
		pids+=($!)
		wait_for 60 has_total "$driver" '.active_requests > 0'
	done
	unload npu
	modprobe npu
	kill "${pids[@]}"
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
	jq -se 'length == 3 and all(.jobs >= 4)' ./*.json
}

an_unbind_ends_each_job_once() {
	local pid

	stock-load mock_queue 60 60 --length 1000000 &
	pid=$!
	wait_for 60 has_total mock_queue '.active_requests + .total.requests >= 60'
	echo mock.0 >"$MOCK"/unbind
	expect_eq '[60,true]' "$(requests_of "$pid" '[length, any(.status == "removed")]')"
	expect_eq '' "$(total_of mock_queue .device)"
	kill -KILL "$pid"
	wait "$pid" || true

	echo mock.0 >"$MOCK"/bind
	is_counted mock_queue
}

a_driver_unloads_with_a_dead_clients_jobs() {
	local pid

	stock-load mock_queue 8 8 --length 1000000 --kill &
	pid=$!
	wait "$pid" || true
	unload mock
	expect_eq 8 "$(requests_of "$pid" length)"
	modprobe mock
}

# Without the module it can only say what there is to gain.
top_works_without_the_module() {
	trap 'modprobe npu' EXIT
	unload npu
	expect_status 0 npu top --batch --count 1 --period 0.1
	expect_match '^accel[0-9]+ +mock ' "$stdout"
	expect_match 'modprobe npu.* adds' "$stderr"
}

# sysfs as ivpu has it, whose device is busy for 50 ms between two of top's frames.
top_reads_ivpus_busy_time() {
	local device=/sys/class/accel/accel7/device top

	trap 'busybox umount /sys/class/accel; modprobe npu' EXIT
	unload npu
	busybox mount -t tmpfs none /sys/class/accel
	mkdir -p "$device"
	ln -s ../../bus/pci/drivers/intel_vpu "$device"/driver
	echo 1000000 >"$device"/npu_busy_time_us

	npu top --format json --period 0.2 >frames &
	top=$!
	wait_for 60 test -s frames
	echo 1050000 >"$device"/new
	mv "$device"/new "$device"/npu_busy_time_us
	wait_for 60 grep -q '"utilization": 0\.' frames
	kill "$top"
	wait "$top"
	expect_eq '[["intel_vpu"],50]' "$(jq -cs '[.[].devices[] | select(.device == 7)] |
		[(map(.driver) | unique), (map(.utilization * .period_ns) | add / 1e6 | round)]' frames)"
}

disturb() {
	local follow

	case $1 in
	0) unload npu && modprobe npu ;;
	1) follow=$(<"$FOLLOW") && echo none >"$FOLLOW" && echo "$follow" >"$FOLLOW" ;;
	2) echo mock.1 >"$MOCK"/unbind && echo mock.1 >"$MOCK"/bind ;;
	3) stock-load mock_shared 3 3 --hang 2 ;;
	4) "${RECORD[@]}" -a -g -e npu/busy_ns/ -- npu record -f -o all.cap --duration 0.3 ;;
	esac
}

# After each round nothing is left in flight, and counts are exact again.
survives_a_storm() {
	local round driver end=$((SECONDS + STORM_SECONDS))

	trap end_jobs EXIT
	for ((round = 0; round < 5 || SECONDS < end; round++)); do
		for driver in "${DRIVERS[@]}"; do
			stock-load "$driver" 1000000 $((1 + RANDOM % 16)) --length $((1 + RANDOM % 3000)) &
		done
		wait_for 60 has_total "$UPSTREAM" '.active_requests > 0'
		disturb $((round % 5))
		# shellcheck disable=SC2046 # a word for each
		kill -KILL $(jobs -p) || true
		wait
		wait_for 60 sh -c 'npu info --format json | jq -e "all(.devices[]; .active_requests == 0)"'
		is_counted "${DRIVERS[round % 4]}"
	done
	echo "$round rounds" >"$tap_dir/rounds"
}

tap_test "either module may load first" either_module_may_load_first
tap_test "jobs outlive the profiler" jobs_outlive_the_profiler
tap_test "an unbind ends each job once" an_unbind_ends_each_job_once
tap_test "a driver unloads with a dead client's jobs" a_driver_unloads_with_a_dead_clients_jobs
tap_test "top works without the module" top_works_without_the_module
tap_test "it reads ivpu's busy time then" top_reads_ivpus_busy_time
tap_test "the followers survive a storm" survives_a_storm
echo "# $(cat "$tap_dir/rounds")"
tap_done
