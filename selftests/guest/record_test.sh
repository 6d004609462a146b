#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu record on a live system.
# lab: --only stable,debug

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

MODEL=$tap_dir/dscnn.npu
OTHER_MODEL=$tap_dir/resnet.npu
LOG_SIZE=/sys/module/npu/parameters/log_size_kib
PATIENCE=60

declare -A input output pid

# start_app NAME MODEL [WRAPPER...]: an annotated application whose frames are called NAME.
start_app() {
	local name=$1 in out

	mkfifo "$name.in" "$name.out"
	"${@:3}" annotated_app "$2" "$name" <"$name.in" >"$name.out" &
	pid[$name]=$!
	exec {in}>"$name.in" {out}<"$name.out"
	input[$name]=$in
	output[$name]=$out
	hear "$name" ready
}

hear() {
	local line

	read -r -t "$PATIENCE" -u "${output[$1]}" line
	expect_eq "$2" "$line" "what $1 says"
}

frames() {
	echo "$2" >&"${input[$1]}"
	hear "$1" 'done'
}

# attach FILE OPTION...: leaves the recorder's PID in $recorder, and its messages in FILE.log.
attach() {
	npu record -o "$@" 2>"$1.log" &
	recorder=$!
	wait_for "$PATIENCE" grep -qs recording "$1.log"
}

detach() {
	kill -INT "$1"
	wait "$1"
}

# summary FILE VIEW JQ_FILTER
summary() {
	npu report "$1" --by "$2" --format json | jq -c "$3"
}

kill_jobs() {
	local job

	for job in $(jobs -p); do
		kill -KILL "$job" || true
	done
}

with_cleanup() {
	trap kill_jobs EXIT
	"$@"
}

attach_twice_and_agree_with_perf() {
	local events=npu/requests/,npu/busy_cycles/,npu/dram_read_bytes/,npu/macs/,npu/busy_ns/ app

	start_app near "$MODEL"
	start_app far "$OTHER_MODEL"
	frames near 2

	attach first.cap
	for app in near far; do
		hear "$app" on
		frames "$app" 3
	done
	detach "$recorder"
	for app in near far; do
		hear "$app" off
		frames "$app" 1
	done
	expect_eq '[["far/infer",3,3],["near/infer",3,3]]' \
		"$(summary first.cap range '[.rows[] | select(.count > 0) | [.name, .count, .calls]]')"

	attach second.cap
	hear near on
	hear far on
	perf stat -a -x, -o counts -e "$events" -- bash -c "echo 5 >near.in; echo 4 >far.in
		read -r -u ${output[near]}; read -r -u ${output[far]}"
	detach "$recorder"
	npu report second.cap --by step --sort order --format json >steps
	expect_eq "$(awk -F, '/npu/ { print $1 }' counts | xargs)" \
		"$(jq '.total | .requests, .busy_cycles, .dram_read_bytes, .macs, .busy_ns' steps | xargs)"
	expect_eq '7 8 9 10 11' \
		"$(jq ".rows[] | select(.pid == ${pid[near]} and .count == 1).name" steps | xargs)"
	expect_match '"near/infer/npu:wait",5' "$(summary second.cap range '[.rows[] | [.name, .calls]]')"
}

several_recorders_each_with_its_scope() {
	local group=/sys/fs/cgroup/record-test.$$ by_pid by_cgroup

	mkdir -p "$group/inner"
	start_app one "$MODEL"
	start_app two "$MODEL"
	echo "${pid[two]}" >"$group/inner/cgroup.procs"
	attach pid.cap -p "${pid[one]}"
	by_pid=$recorder
	attach cgroup.cap --cgroup "$group"
	by_cgroup=$recorder
	hear one on
	hear two on
	frames one 2
	frames two 3
	npu record -o command.cap -- bash -c "echo 1 >two.in; read -r -u ${output[two]}
		npu run '$MODEL' --device 1 --repeat 6 & wait"

	# A recorder of a process ends with it.
	kill "${pid[one]}" "${pid[two]}"
	wait "$by_pid"
	detach "$by_cgroup"
	wait
	rmdir "$group/inner" "$group"
	expect_eq "[[${pid[one]},2]]" "$(summary pid.cap process '[.rows[] | [.pid, .count]]')"
	expect_eq "[[\"/${group##*/}/inner\",4]]" "$(summary cgroup.cap cgroup '[.rows[] | [.name, .count]]')"
	expect_eq '[["accel1",6]]' "$(summary command.cap device '[.rows[] | [.name, .count]]')"
}

captured_plus_lost_is_submitted() {
	local size

	size=$(<"$LOG_SIZE")
	attach slow.cap
	kill -STOP "$recorder"
	echo 64 >"$LOG_SIZE"
	npu run "$MODEL" --repeat 100 --depth 8 || true
	kill -CONT "$recorder"
	detach "$recorder" || true
	echo "$size" >"$LOG_SIZE"
	expect_eq '[100,true,true,0]' "$(summary slow.cap layer '[.total.requests + .lost, .lost > 0,
		.total.requests > 0, (.rows[] | select(.id == -1).total)]')"
	expect_match 'lost [1-9]' "$(<slow.cap.log)"
}

has_requests() {
	[[ $(summary "$1" model .total.requests) == "$2" ]]
}

killed_recorder_leaves_its_chunks() {
	attach killed.cap --max-size 64K
	npu run "$MODEL" --repeat 5
	wait_for "$PATIENCE" has_requests killed.cap 5
	kill -KILL "$recorder"
	wait "$recorder" || true
	expect_status 0 npu report killed.cap --by layer
	expect_match 'incomplete.* 5 requests' "$stderr"
}

full_disk_leaves_its_chunks() {
	mkdir small
	busybox mount -t tmpfs -o size=4k tmpfs small
	(
		trap 'busybox umount -l small' EXIT
		start_app app "$MODEL"
		npu record -o small/full.cap 2>log &
		recorder=$!
		hear app on
		frames app 1
		wait_for "$PATIENCE" has_requests small/full.cap 1
		echo 100 >&"${input[app]}"
		! wait "$recorder" || fail "the recorder did not fail"
		kill "${pid[app]}"
		expect_match 'No space left' "$(<log)"
		expect_status 0 npu report small/full.cap --by model
		expect_match 'incomplete.* [1-9][0-9]* requests' "$stderr"
	)
}

delay_and_duration() {
	npu record -o late.cap --delay 1h -- npu run "$MODEL"
	has_requests late.cap 0
	npu record -o short.cap --delay 0.1 --duration 0.3 -- sleep 1000
	expect_eq true "$(summary short.cap model '.complete and .duration_ns >= 3e8')"
}

failures_are_named() {
	echo precious >old.cap
	expect_status 1 npu record -o old.cap -- touch ran
	expect_match 'exists.*--force' "$stderr"
	expect_eq precious "$(<old.cap)"
	[[ ! -e ran ]]
	expect_status 1 npu record -f -o old.cap -- false
	expect_match 'exited with status 1' "$stderr"
	expect_status 1 npu record -o new.cap -- no-such-command
	expect_match 'cannot run' "$stderr"
	expect_status 1 npu record -o new.cap --cgroup /tmp
	expect_match 'not a cgroup' "$stderr"
	expect_status 1 as_user user1 npu record -o new.cap -p 1
	expect_match CAP_PERFMON "$stderr"
	[[ ! -e new.cap ]]
}

an_old_file_stays_until_the_command_has_started() {
	echo precious >old.cap
	chmod 644 old.cap
	expect_status 1 npu record -f -o old.cap -- ./typo
	expect_eq 'old.cap precious' "$(ls -A) $(<old.cap)"
	npu record -f -o old.cap -- npu run "$MODEL"
	expect_eq 'old.cap 600' "$(ls -A) $(stat -c %a old.cap)"
	has_requests old.cap 1
}

a_dash_is_standard_output() {
	npu record -o - -- npu run "$MODEL" --repeat 3 2>log | cat >piped.cap
	has_requests piped.cap 3
	expect_match '^Model ' "$(<log)"
	npu record -o - --max-size 64K -- npu run "$MODEL" >limited.cap
	has_requests limited.cap 1

	expect_status 1 bash -o pipefail -c 'npu record -o - --max-size 64K -- true | cat'
	expect_match 'needs a regular file' "$stderr"
	expect_status 1 sh -c 'npu record -o - -- true >>piped.cap'
	expect_match 'is not empty' "$stderr"
	has_requests piped.cap 3
	[[ ! -e - ]]
}

one_device_can_be_chosen() {
	local both="npu run '$MODEL' --device 0 --repeat 2; npu run '$MODEL' --device 1 --repeat 3"

	npu record -o one.cap --device 1 -- sh -c "$both; $both"
	expect_eq '[["accel1",6]]' "$(summary one.cap device '[.rows[] | [.name, .count]]')"
	expect_eq '[0,0,0]' "$(npu requests --device accel0 --last 3 --format json | jq -c '[.requests[].device]')"
	expect_eq '[]' "$(npu requests --device 200 --format json | jq -c .requests)"
	expect_status 1 npu record -o none.cap --device 200 -- true
	expect_match 'no device 200' "$stderr"
}

user_records_only_their_own() {
	chmod 777 .
	start_app mine "$MODEL" setpriv --reuid user1 --regid user1 --init-groups
	start_app roots "$MODEL"
	mkfifo -m 666 stop
	as_user user1 npu record -o own.cap --all -- cat stop &
	hear mine on
	frames roots 2
	frames mine 3
	echo >stop
	wait $!
	expect_eq '[3,["mine"]]' \
		"$(summary own.cap range '[.total.requests, (.rows | map(.name[:4]) | unique)]')"
}

npu compile "$TOP/selftests/models/sample_dscnn/model.tflite" -o "$MODEL" >/dev/null
npu compile "$TOP/selftests/models/sample_resnet/model.tflite" -o "$OTHER_MODEL" >/dev/null

tap_test "attach, detach, attach again, and agree with perf" with_cleanup attach_twice_and_agree_with_perf
tap_test "recorders of a process, a cgroup and a command at once" with_cleanup several_recorders_each_with_its_scope
tap_test "captured plus lost equals submitted" with_cleanup captured_plus_lost_is_submitted
tap_test "a killed recorder leaves its chunks" with_cleanup killed_recorder_leaves_its_chunks
tap_test "a full disk leaves the complete chunks" full_disk_leaves_its_chunks
tap_test "--delay and --duration" delay_and_duration
tap_test "failures are named and nothing is overwritten" failures_are_named
tap_test "an old file stays until the command has started" an_old_file_stays_until_the_command_has_started
tap_test "-o - is standard output" a_dash_is_standard_output
tap_test "one device can be chosen" one_device_can_be_chosen
tap_test "a user switches on and records only their own" with_cleanup user_records_only_their_own
tap_done
