#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# perf and npu on drivers that know nothing of us, beside our own. stock-load says what is true.
#
# lab: --stock mock --stock vgem --stock v3d
# lab: --stock mock --stock vgem --stock ethosu

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/followed.sh
. "$TOP/selftests/lib/followed.sh"

MODEL=$TOP/selftests/models/sample_dscnn/model.tflite
CGROUP=/sys/fs/cgroup/follow_test
FAILSLAB=/sys/kernel/debug/failslab
UPSTREAM=v3d
[[ -d /sys/module/v3d ]] || UPSTREAM=ethosu

cgroups_get_their_own_jobs() {
	local name=${CGROUP##*/}

	mkdir -p "$CGROUP"/{a,b}
	start_rival "$1"
	stat_of -a -e npu/requests/ --for-each-cgroup "$name,$name/a" -- sh -c "
		(echo 0 >$CGROUP/a/cgroup.procs; stock-load $1 10 2) &
		(echo 0 >$CGROUP/b/cgroup.procs; stock-load $1 30 2); wait"
	expect_eq "40 10" "$(counted requests | xargs)"
	expect_status 0 npu limit --cgroup "$name" --max 1
	expect_match "cannot schedule .* its driver $1" "$stderr"
	rmdir "$CGROUP"/{a,b} "$CGROUP"

	npu metrics --prometheus all.prom --device "$(index_of "$1")" --period 1ms --count 1
	expect_eq "10 30" "$(awk "/^npu_cgroup_requests_total.*$name/ { print \$2 }" all.prom | xargs)" "the bills"
	expect_eq "" "$(grep '^npu_cgroup_busy_cycles' all.prom || true)"
}

our_device_and_others_count_apart() {
	local driver events=()

	for driver in mock_queue vgem "$UPSTREAM"; do
		events+=(-e "npu/requests,devices=$(printf %#x $((1 << $(index_of "$driver"))))/")
	done
	stat_of -a -I 50 -e npu/requests/ -e npu/requests,devices=1/ "${events[@]}" -- sh -c "
		npu run $MODEL --device 0 --repeat 1 & stock-load mock_queue 2 1 & stock-load vgem 4 1 &
		stock-load $UPSTREAM 8 1; wait"
	expect_eq "15 1 2 4 8" "$(awk -F, '/npu/ { sum[n++ % 5] += $2 }
		END { print sum[0], sum[1], sum[2], sum[3], sum[4] }' stat)"
}

absent_counters_are_never_zero() {
	local index

	index=$(index_of mock_queue)
	stat_of -e "npu/busy_cycles,devices=$((1 << index))/" -e npu/requests/ -- \
		stock-load mock_queue 3 1
	expect_match '^<not supported>,.*busy_cycles' "$(<stat)"

	npu record -o jobs.cap -- stock-load mock_queue 3 1
	npu requests --last 1 --format json | jq -e '.requests[0] | .busy_cycles == null and .busy_ns > 0'
	npu profile "$(npu requests --last 1 --format json | jq '.requests[0].id')" --level request >profile.out
	expect_match '^busy_cycles +- ' "$(<profile.out)"
	npu report jobs.cap --format json |
		jq -e '.metric == "busy_ns" and .total.requests == 3 and .total.busy_cycles == null'
	npu metrics --count 1 --period 10ms --device "$index" --format json |
		jq -e '.tops == null and .dram_read_bytes == null and .requests == 0'
	npu metrics --count 1 --period 10ms --prometheus out.prom
	expect_match "^npu_device_requests_total\{device=\"accel$index\"\} [1-9]" "$(<out.prom)"
	expect_match '^npu_device_busy_cycles_total\{device="accel0"' "$(<out.prom)"
	! grep "cycles.*\"accel$index\"" out.prom || fail "Prometheus has a series of cycles"
}

a_capture_is_reported_exported_and_compared() {
	start_rival "$UPSTREAM"
	npu record -o short.cap -- stock-load "$UPSTREAM" 20 2
	npu report short.cap --format json | jq -e '.total.requests == 20 and .lost == 0'
	npu export short.cap --to trace | jq -e '[.traceEvents[] | select(.ph == "X")] | length >= 20'
	expect_match "^stock-load.*;\[$UPSTREAM\] [1-9][0-9]*$" "$(npu export short.cap --to folded)"

	npu record -o fast.cap -- stock-load mock_queue 4 1 --length 1000
	npu record -o slow.cap -- stock-load mock_queue 4 1 --length 400000
	expect_status 0 npu diff slow.cap fast.cap --threshold 50
	expect_status 1 npu diff fast.cap slow.cap --threshold 50
}

top_shows_the_process_and_its_device() {
	start_rival "$UPSTREAM"
	npu top --count 3 --period 0.5 --format json >frames
	cat frames
	jq -se --argjson pid "$rival" --argjson device "$(index_of "$UPSTREAM")" '
		any(.[].processes[]; .pid == $pid and .device == $device and .requests > 0) and
		all(.[].devices[]; .utilization <= 1)' frames
	expect_match "^ *$rival +stock-load" "$(npu top --batch --count 2 --period 0.5)"
}

annotations_reach_jobs_by_their_thread() {
	npu record -o app.cap -- annotated_jobs
	npu report app.cap --by range --format json >report.out
	cat report.out
	expect_eq '{"(none)":1,"detect":6,"track":3}' \
		"$(jq -cS '[.rows[] | select(.requests > 0) | {(.name): .requests}] | add' report.out)"
}

# Waits until all jobs have ended, and prints the statuses of those of the process $1.
statuses_of() {
	wait_for 60 has_total "$2" '.active_requests == 0'
	requests_of "$1" '[.[].status] | group_by(.) | map("\(length) \(.[0])") | join(", ")'
}

# load_as_pid ARGUMENT...: runs stock-load, and leaves its PID in $pid.
load_as_pid() {
	stock-load "$@" &
	pid=$!
	wait "$pid" || true
}

killed_jobs_count_once_as_errors() {
	load_as_pid mock_queue 20 20 --length 300000 --kill
	expect_match '^(1[0-9]) cancelled, [1-9] ok$' "$(statuses_of "$pid" mock_queue)"
	expect_eq '[20,20]' "$(requests_of "$pid" \
		'[(map(.id) | unique | length), (map(select((.errors == 1) == (.status != "ok"))) | length)]')"
	expect_eq '[0]' "$(requests_of "$pid" 'map(select(.status == "cancelled").busy_ns) | unique')"

	load_as_pid vgem 5 5 --length 1000000 --kill
	statuses_of "$pid" vgem
	expect_eq 5 "$(requests_of "$pid" length)"
}

faults_and_timeouts_count_once_as_errors() {
	load_as_pid mock_queue 6 1 --fault 2 --hang 4
	expect_eq 'ok fault ok timeout ok ok' "$(requests_of "$pid" 'map(.status) | join(" ")')"

	# The reset takes the jobs behind the hung one with it.
	load_as_pid mock_queue 3 3 --hang 1
	expect_eq '2 cancelled, 1 timeout' "$(statuses_of "$pid" mock_queue)"

	[[ $UPSTREAM == ethosu ]] || return 0
	stat_of -e npu/requests/,npu/errors/ -- stock-load ethosu 6 1 --fault 2 --hang 4
	expect_eq "6 2" "$(counted requests) $(counted errors)"
}

the_kernels_jobs_belong_to_no_process() {
	stat_of -e npu/requests/ -- stock-load mock_queue 3 1 --kernel 2
	expect_eq 2 "$(counted requests)"
	expect_eq 'stock-load [kernel] stock-load' \
		"$(npu requests --last 3 --format json | jq -r '[.requests[].comm] | join(" ")')"
	npu requests --last 2 --format json | jq -e '.requests[0].pid == 0'
}

overlapping_jobs_sum_to_the_device() {
	local before began pids=() pid sum=0 busy

	before=$(total_of mock_shared .total.busy_ns)
	began=${EPOCHREALTIME/./}
	for _ in 1 2 3; do
		stock-load mock_shared 8 2 --length 200000 &
		pids+=($!)
	done
	wait
	busy=$(($(total_of mock_shared .total.busy_ns) - before))
	((busy <= (${EPOCHREALTIME/./} - began) * 1000)) || fail "$busy ns is more than there was"
	for pid in "${pids[@]}"; do
		sum=$((sum + $(requests_of "$pid" 'map(.busy_ns) | add')))
	done
	expect_eq "$busy" "$sum" "the processes' busy_ns"
	expect_eq occupancy "$(total_of mock_shared .time_kind)"
	expect_eq job "$(total_of mock_queue .time_kind)"
}

# Only allocations that may not sleep are made to fail, and the mock makes none of those.
jobs_without_memory_run_and_are_counted() {
	local before unrecorded

	before=$(total_of mock_queue '.total.requests + .unrecorded_jobs')
	unrecorded=$(total_of mock_queue .unrecorded_jobs)
	trap 'echo 0 >$FAILSLAB/probability' EXIT
	echo 0 >"$FAILSLAB"/verbose
	echo Y | tee "$FAILSLAB"/{task-filter,ignore-gfp-wait}
	echo -1 >"$FAILSLAB"/times
	echo 20 >"$FAILSLAB"/probability
	sh -c 'echo 1 >/proc/self/make-it-fail; exec stock-load mock_queue 200 4'

	expect_eq $((before + 200)) "$(total_of mock_queue '.total.requests + .unrecorded_jobs')"
	(($(total_of mock_queue .unrecorded_jobs) > unrecorded)) || fail "no allocation failed"
}

followed_drivers() {
	npu info --format json | jq -r '[.devices[] | select(.followed).driver] | unique | join(" ")'
}

the_parameter_chooses_what_is_followed() {
	local before

	before=$(<"$FOLLOW")
	# shellcheck disable=SC2064 # its present value is meant
	trap "echo $before >$FOLLOW" EXIT
	stat_of -e npu/requests/ -- stock-load mock_gpu 5 2
	expect_eq 0 "$(counted requests)" "a render node by default"

	echo mock_gpu >"$FOLLOW"
	expect_eq 'mock_gpu npu' "$(followed_drivers)"
	stat_of -e npu/requests/ -- sh -c 'stock-load mock_gpu 5 2; stock-load mock_queue 3 1'
	expect_eq 5 "$(counted requests)" "a render node by name"

	echo none >"$FOLLOW"
	expect_eq npu "$(followed_drivers)"
	! echo 'a b' >"$FOLLOW" || fail "a name with a space was taken"
}

the_tracepoints_tell_a_jobs_story() {
	"${RECORD[@]}" -a -e 'npu:npu_request_*' -- stock-load "$UPSTREAM" 5 2
	expect_eq '5 npu:npu_request_done: 5 npu:npu_request_start: 5 npu:npu_request_submit:' \
		"$(perf script -F event,trace | awk '/comm=stock-load/ { print $1 }' | sort | uniq -c | xargs)"
}

for driver in "$UPSTREAM" vgem; do
	tap_test "$driver: a user's task gets its own jobs beside a rival" task_gets_its_own_jobs $driver
	tap_test "$driver: cgroups get their own jobs" cgroups_get_their_own_jobs $driver
	tap_test "$driver: samples have the submitter's stack" samples_have_the_submitters_stack $driver
done
tap_test "our device and others count apart, in intervals too" our_device_and_others_count_apart
tap_test "absent counters are never zero" absent_counters_are_never_zero
tap_test "a capture is reported, exported and compared" a_capture_is_reported_exported_and_compared
tap_test "top shows the process and its device" top_shows_the_process_and_its_device
tap_test "annotations reach jobs by their thread" annotations_reach_jobs_by_their_thread
tap_test "killed jobs count once, as errors" killed_jobs_count_once_as_errors
tap_test "faults and timeouts count once, as errors" faults_and_timeouts_count_once_as_errors
tap_test "the kernel's jobs belong to no process" the_kernels_jobs_belong_to_no_process
tap_test "overlapping jobs sum to the device" overlapping_jobs_sum_to_the_device
tap_test "the parameter chooses what is followed" the_parameter_chooses_what_is_followed
tap_test "the tracepoints tell a job's story" the_tracepoints_tell_a_jobs_story
if [[ $NPU_KERNEL == debug ]]; then
	tap_test "jobs without memory run, and are counted" jobs_without_memory_run_and_are_counted
fi
tap_done
