#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The distribution's perf on the npu PMU, against the totals that applications report themselves.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/observers.sh
. "$TOP/selftests/lib/observers.sh"

COUNTERS=(busy_cycles tasks macs mac_cycles vector_cycles stall_cycles dram_read_bytes
	dram_write_bytes sram_read_bytes sram_write_bytes dma_cycles requests busy_ns queue_ns)
RARE_COUNTERS=(preemptions preempt_cycles errors)
EVENTS=$(printf 'npu/%s/,' "${COUNTERS[@]}")
EVENTS=${EVENTS%,}

# What perf does besides takes an emulated CPU many seconds.
RECORD=(perf record --no-bpf-event --no-buildid --no-buildid-cache -m 256 -o perf.data)

declare -A counted

# Reads the output of "perf stat -x ';' -o stat" into counted[EVENT] and counted[CGROUP].
read_counts() {
	local count event cgroup

	while IFS=';' read -r count _ event cgroup _; do
		[[ -n $event ]] || continue
		# An ordinary user's events end in "u".
		counted[${event/%\/u/\/}]=$count
		counted[$cgroup]=$count
	done <stat
}

expect_all_counters() {
	local counter

	read_counts
	for counter in "${COUNTERS[@]}"; do
		expect_eq "$(total "$counter" "$@")" "${counted["npu/$counter/"]}" "$counter"
	done
}

tell_perf_stat() {
	echo "$1" >&"$control"
	read -r -t "$PATIENCE" -u "$ack" _
}

# start_perf_stat OPTION...: in the background, with its events disabled.
start_perf_stat() {
	mkfifo control ack
	exec {control}<>control {ack}<>ack
	perf stat -x ';' -o stat -D -1 --control "fd:$control,$ack" "$@" &
	pid[perf]=$!
	tell_perf_stat ping
}

stop_perf_stat() {
	kill -INT "${pid[perf]}" 2>/dev/null || true
	wait "${pid[perf]}" || true
}

lists_every_event() {
	local counter

	expect_status 0 perf list npu
	for counter in "${COUNTERS[@]}" "${RARE_COUNTERS[@]}"; do
		[[ $stdout == *"npu/$counter/"* ]] || fail "$counter is not in: $stdout"
	done
}

leaves_plain_events_alone() {
	local type

	type=$(</sys/bus/event_source/devices/npu/type)
	perf stat -vv -e cycles,task-clock true >log 2>&1
	"${RECORD[@]}" -vv true >>log 2>&1
	expect_match '^ +type +1\b' "$(<log)"
	! grep -E "^ +type +$type\b|npu/" log || fail "perf opened the NPU's PMU unasked"
}

counts_a_command_for_an_ordinary_user() {
	expect_eq 2 "$(</proc/sys/kernel/perf_event_paranoid)" perf_event_paranoid
	start_hammer
	chmod 777 .
	as_user user1 perf stat -x ';' -o stat -e "{task-clock,$EVENTS}" -- \
		sh -c "two_callers $MODEL 2 >a & two_callers $MODEL 3 async >b; wait"
	expect_all_counters a b
}

counts_a_running_process() {
	start_hammer
	start_gated app two_callers "$MODEL" 3 gated
	start_perf_stat -e "$EVENTS" -p "${pid[app]}"
	tell_perf_stat enable
	release app
	stop_perf_stat
	expect_all_counters app.out
}

counts_two_processes_system_wide() {
	local filtered=npu/requests,devices=2,priorities=1,name=filtered/

	perf stat -a -x ';' -o stat -e "$EVENTS,$filtered" -- sh -c "
		npu run $MODEL --repeat 30 --depth 2 --format json >a &
		npu run $OTHER_MODEL --repeat 20 --format json >b &
		npu run $MODEL --repeat 7 --device 1 --priority low --format json >c
		wait"
	expect_all_counters a b c
	expect_eq 7 "${counted[filtered]}" "requests of low priority on the second device"
}

counts_nested_cgroups() {
	local top=${CGROUPS##*/} how

	make_cgroups pod/a pod/b
	start_hammer
	for how in "-G $top/pod,$top/pod/a" "--for-each-cgroup $top/pod,$top/pod/a"; do
		# shellcheck disable=SC2086 # an option and its value
		perf stat -a -x ';' -o stat -e npu/busy_cycles/,npu/busy_cycles/ $how -- sh -c "
			(echo 0 >$CGROUPS/pod/a/cgroup.procs; two_callers $MODEL 2 >a) &
			(echo 0 >$CGROUPS/pod/b/cgroup.procs; two_callers $MODEL 3 >b); wait"
		counted=()
		read_counts
		expect_eq "$(total busy_cycles a b)" "${counted["$top/pod"]}" "$how"
		expect_eq "$(total busy_cycles a)" "${counted["$top/pod/a"]}" "$how"
	done
}

advances_in_every_interval() {
	start_gated stream hold_device 1 10 1 1
	start_perf_stat -a -I 100 -e npu/busy_ns,devices=1,name=long/,npu/busy_ns,devices=2,name=stream/
	start_gated long hold_device 0 3000000 1 0
	tell_perf_stat enable
	sleep 1
	stop_perf_stat
	release long stream

	cat stat
	# From the first interval in which they were enabled.
	sed -n '/^[^;]*;[1-9][0-9]*;[a-z]*;long;/,$p' stat >enabled
	(($(grep -c ';long;' enabled) > 1)) || fail "perf printed too few intervals"
	! grep ';long;' enabled | grep -vE '^[^;]*;[1-9]' || fail "these did not advance"
	# A loaded host may keep the stream's process from submitting for a whole interval.
	expect_match '^[^;]*;[1-9][0-9]*;[a-z]*;stream;' "$(<stat)"
}

# Each request ends while its submitter sleeps, in an interval in which that never ran.
intervals_sum_to_the_count() {
	local events=(-e 'npu/requests,name=alone/' -e '{task-clock,npu/requests,name=grouped/}') name
	local work="echo 0 >$CGROUPS/sleeper/cgroup.procs; exec submit_and_sleep 6 60"

	make_cgroups sleeper
	perf stat -x ';' -o task -I 20 "${events[@]}" -- sh -c "$work"
	perf stat -x ';' -o cgroup -I 20 -a "${events[@]}" --for-each-cgroup "${CGROUPS##*/}/sleeper" \
		-- sh -c "$work"
	for name in alone grouped; do
		expect_eq "6 6" "$(awk -F';' -v name="$name" '$4 == name { sum[FILENAME] += $2 }
			END { print sum["task"], sum["cgroup"] }' task cgroup)" "$name"
	done
}

refuses_a_bad_event() {
	perf stat -e npu/event=200/ true 2>log || true
	expect_match 'not supported|Invalid (argument|event)' "$(<log)"
}

# expect_three_to_one PART TOTAL: two_callers cost PART of the TOTAL that perf.data has.
expect_three_to_one() {
	local heavy light

	perf report --stdio --no-inline -g none --sort comm,symbol >table
	cat table
	read -r heavy light < <(awk "BEGIN { printf \"%.2f %.2f\\n\", 75 * $1 / $2, 25 * $1 / $2 }")
	expect_match "Event count \(approx.\): $2\$" "$(<table)"
	expect_match "^ +$heavy% .* heavy_caller" "$(<table)"
	expect_match "^ +$light% .* light_caller" "$(<table)"
}

samples_with_frame_pointers() {
	start_hammer
	"${RECORD[@]}" -g -e npu/busy_cycles/ two_callers "$MODEL" 5 >app
	expect_three_to_one "$(total busy_cycles app)" "$(total busy_cycles app)"
}

samples_bytes_system_wide_with_dwarf() {
	"${RECORD[@]}" -a --synth=no --call-graph dwarf -e npu/dram_read_bytes/ -- sh -c "
		npu run $OTHER_MODEL --repeat 20 --format json >other &
		two_callers $MODEL 5 >app; wait"
	expect_three_to_one "$(total dram_read_bytes app)" "$(total dram_read_bytes app other)"
}

reports_samples_past_the_cap() {
	"${RECORD[@]}" -c 1 -e npu/dram_read_bytes/ two_callers "$MODEL" 1 >app
	expect_status 0 perf report --stdio --sort comm
	expect_match "Samples: $((4 * 128)) " "$stdout"
	expect_match "Total Lost Samples: $(($(total dram_read_bytes app) - 4 * 128))\$" "$stdout"
}

tap_test "perf list shows every event" lists_every_event
tap_test "cycles and the default event are not the NPU's" leaves_plain_events_alone
tap_test "an ordinary user counts a command's children" counts_a_command_for_an_ordinary_user
tap_test "-p counts a running process" counts_a_running_process
tap_test "-a equals the sum of the processes' totals" counts_two_processes_system_wide
tap_test "-G and --for-each-cgroup count nested cgroups" counts_nested_cgroups
tap_test "-a -I advances during long requests and a stream" advances_in_every_interval
tap_test "-I loses nothing of a sleeping task or cgroup" intervals_sum_to_the_count
tap_test "an unknown event is refused" refuses_a_bad_event
tap_test "record -g shows two callers at 3:1" samples_with_frame_pointers
tap_test "record -a with DWARF shows their bytes at 3:1" samples_bytes_system_wide_with_dwarf
tap_test "record -c reports the samples past the cap" reports_samples_past_the_cap
remove_cgroups
tap_done
