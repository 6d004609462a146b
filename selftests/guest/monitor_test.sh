#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu top and npu metrics on a live system. Expected counts are those that the workloads report.
# lab: --only stable,debug

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

MODEL=$tap_dir/model.npu
CGROUPS=/sys/fs/cgroup/monitor_test
PATIENCE=60

# watch FILE CMD...: starts a monitor, waits for its first output, and leaves its PID in $watcher.
watch() {
	"${@:2}" >"$1" 2>"$1.err" &
	watcher=$!
	wait_for "$PATIENCE" test -s "$1"
}

stop() {
	kill -TERM "$@"
	wait "$@"
}

# A user's command in place of this shell, so that $! is the command itself.
become() {
	exec setpriv --reuid "$1" --regid "$1" --init-groups -- "${@:2}"
}

# job N [OPTION...]: runs N requests and prints their total.
job() {
	npu run "$MODEL" --device 0 --repeat "$1" --format json "${@:2}" | jq -c .total
}

in_cgroup() (
	mkdir -p "$CGROUPS/$1"
	echo "$BASHPID" >"$CGROUPS/$1/cgroup.procs"
	"${@:2}"
)

# over FILE FILTER: jq on all lines at once. "total" adds objects of counters up, as $like has them.
over() {
	# shellcheck disable=SC2016 # jq's variables
	jq -cs 'def total($like): . as $all | $like | with_entries(.key as $k | .value = ([$all[][$k]] | add));
		def rows: [.[].processes[]];'"$2" "$1"
}

clean_up() {
	local job

	for job in $(jobs -p); do
		kill -KILL "$job" || true
	done
	wait
	[[ ! -d $CGROUPS ]] || find "$CGROUPS" -depth -type d -delete
}

with_cleanup() {
	trap clean_up EXIT
	"$@"
}

start_sharing_app() {
	coproc APP { exec sharing_app "$1"; }
	read -r -t "$PATIENCE" -u "${APP[0]}" _
}

short_jobs_stay_in_top_and_sum_to_the_device() {
	local first second

	watch top.json npu top --format json --period 1s
	first=$(in_cgroup one job 3 --priority low)
	second=$(in_cgroup two job 5)
	stop "$watcher"

	expect_eq "$first" "$(over top.json "rows | map(select(.cgroup == \"/monitor_test/one\")) | total($first)")"
	expect_eq "$second" "$(over top.json "rows | map(select(.cgroup == \"/monitor_test/two\")) | total($first)")"
	expect_eq '[["npu","net","low"],["npu","net","normal"]]' \
		"$(over top.json 'rows | map(select(.requests > 0) | [.comm, .model, .priority]) | unique')"
	expect_eq "$(over top.json "rows | total($first)")" "$(over top.json "[.[].devices[].total] | total($first)")"
	expect_eq "$(jq -n "$first.busy_ns + $second.busy_ns")" "$(over top.json 'rows | map(.held_ns) | add')"
}

a_shared_file_is_one_client_and_a_long_request_is_spread() {
	local busy

	start_sharing_app 1500000
	watch top.json npu top --format json --period 200ms
	echo >&"${APP[1]}"
	read -r -t "$PATIENCE" -u "${APP[0]}" busy
	stop "$watcher"

	expect_eq "[$APP_PID]" "$(over top.json 'rows | map(.pid | values) | unique')" "processes"
	expect_eq true "$(over top.json 'rows | map(.memory_bytes | values) | min >= 8388608 and max < 16777216')" "memory"
	expect_eq 1 "$(over top.json 'rows | map(.requests) | add')" "requests"
	expect_eq "$busy" "$(over top.json 'rows | map(.held_ns) | add')" "time"
	expect_eq true "$(over top.json 'rows | map(select(.pid and .share > 0) | .share) | length > 1 and max <= 1')" "shares"

	npu top --format json --period 10ms --count 1 >later.json
	expect_match '"state": "idle".*"priority": "normal", "cgroup": "/", "model": "[a-z]' "$(<later.json)"

	# The same client through fdinfo alone, as any driver's would be read.
	npu top --proc /proc --format json --period 10ms --count 1 >fdinfo.json
	expect_eq "$(over top.json '.[-1].processes | map([.pid, .memory_bytes])')" "$(over fdinfo.json 'rows | map([.pid, .memory_bytes])')"
}

a_hang_is_never_above_100_percent() {
	local timeout=/sys/module/npu/parameters/hang_timeout_ms before resets

	resets=$(npu info --device 0 --format json | jq '.devices[0].resets')
	start_sharing_app 1000
	watch top.json npu top --device 0 --format json --period 50ms
	before=$(<"$timeout")
	echo 300 >"$timeout"
	echo hang >&"${APP[1]}"
	read -r -t "$PATIENCE" -u "${APP[0]}" _
	echo "$before" >"$timeout"
	job 1
	stop "$watcher"

	expect_eq "[1,$((resets + 1))]" "$(over top.json '[(rows | map(.errors) | add), .[-1].devices[0].resets]')"
	expect_eq true "$(over top.json 'all(.devices[0] | .total.busy_ns <= .period_ns)')"
	expect_eq true "$(over top.json 'all((.processes | map(.held_ns) | add // 0) <= .devices[0].period_ns)')"
}

a_user_sees_their_own_and_is_told_of_the_rest() {
	local container inside

	watch container.json unshare --pid --fork --mount-proc setpriv --reuid user1 --regid user1 --init-groups \
		npu top --format json --period 300ms
	container=$watcher
	inside=$(pgrep -P "$container")
	watch top.json become user1 npu top --format json --period 300ms
	as_user user1 npu run "$MODEL" --device 0 --repeat 2
	as_user user2 npu run "$MODEL" --device 0 --repeat 5 --priority low
	stop "$watcher"
	kill "$inside"
	wait "$container"
	expect_eq '[["others"],7]' "$(over container.json 'rows | [(map(.kind) | unique), (map(.requests) | add)]')" "in a container"

	expect_eq '[2,5]' "$(over top.json 'rows | [map(select(.kind == "process")), map(select(.kind == "others"))] | map(map(.requests) | add)')"
	expect_eq '["normal"]' "$(over top.json 'rows | map(.priority | values) | unique')"
	expect_match CAP_PERFMON "$(<top.json.err)"

	expect_status 1 as_user user1 npu metrics --pid 1 --count 1
	expect_match CAP_PERFMON "$stderr"
	expect_status 0 as_user user1 npu metrics --prometheus /dev/null --period 1ms --count 1
	expect_match CAP_PERFMON "$stderr"
	for command in top metrics "metrics --prometheus /dev/null"; do
		# shellcheck disable=SC2086 # words
		expect_status 1 as_user user3 npu $command --count 1
		expect_match 'usermod -aG render' "$stderr"
		expect_eq '' "$stdout"
	done
}

each_container_gets_its_own_share() {
	local odd='b"\ é' first second device stream exporter

	mkdir -p "$CGROUPS/a"
	npu metrics --prometheus npu.prom --period 200ms &
	exporter=$!
	watch device.csv npu metrics --device 0 --group scheduling --format csv --period 100ms
	device=$watcher
	watch a.json npu metrics --cgroup monitor_test/a --format json --period 100ms
	stream=$watcher
	wait_for "$PATIENCE" test -s npu.prom
	exec {reader}<npu.prom
	cp "/dev/fd/$reader" before.prom

	first=$(in_cgroup a job 3)
	second=$(in_cgroup "$odd" job 5)
	wait_for "$PATIENCE" grep -q '^npu_cgroup_requests_total.*é.* 5$' npu.prom
	stop "$exporter" "$device" "$stream"

	expect_eq "$first" "$(over a.json "total($first)")" "the cgroup's stream"
	expect_eq 8 "$(awk -F, 'NR == 1 { while ($++c != "requests"); } NR > 1 { n += $c } END { print n }' device.csv)"
	expect_eq "npu_cgroup_macs_total{device=\"accel0\",cgroup=\"/monitor_test/a\"} $(jq .macs <<<"$first")
npu_cgroup_macs_total{device=\"accel0\",cgroup=\"/monitor_test/b\\\"\\\\ é\"} $(jq .macs <<<"$second")" \
		"$(grep '^npu_cgroup_macs_total.*/monitor_test/[ab]' npu.prom)"
	expect_eq 8 "$(awk '/^npu_device_requests_total.*accel0/ { n = $2 - n } END { print n }' before.prom npu.prom)"

	# A reader that has the file open keeps a whole one, and nothing else is left in the folder.
	cmp before.prom - <&"$reader"
	expect_eq '' "$(find . -name '.npu*')"
	expect_status 0 promtool check metrics <npu.prom
}

a_stream_of_a_process_ends_with_it() {
	local busy input

	start_sharing_app 1000
	watch stream.txt npu metrics --pid "$APP_PID" --device 0 --metric requests,busy_cycles --period 1h
	job 2
	input=${APP[1]}
	echo >&"$input"
	read -r -t "$PATIENCE" -u "${APP[0]}" busy
	exec {input}>&-
	wait "$watcher"
	expect_match '^total +0 +1 +1,000,000$' "$(<stream.txt)"
}

is_suspended() {
	[[ $(</sys/class/accel/accel0/device/power/runtime_status) == suspended ]]
}

monitors_let_an_idle_device_sleep() {
	local active=/sys/class/accel/accel0/device/power/runtime_active_time before watchers lines

	npu metrics --prometheus npu.prom --period 100ms &
	watchers=($!)
	watch stream.txt npu metrics --period 100ms
	watchers+=("$watcher")
	watch top.json npu top --format json --period 100ms --layers 1
	job 1
	wait_for "$PATIENCE" is_suspended
	before=$(<"$active")
	lines=$(wc -l <top.json)
	wait_for "$PATIENCE" awk -v least=$((lines + 3)) 'END { exit NR < least }' top.json
	stop "$watcher" "${watchers[@]}"
	expect_status 0 npu top --count 1 --period 10ms
	expect_match '^accel0 +suspended +0.0%' "$stdout"
	expect_eq "$before" "$(<"$active")" "time awake"
}

is_back() {
	tail -n 1 top.json | grep -q '"device": 1,'
}

monitors_follow_a_device_that_goes_and_returns() {
	local address stream status=0

	address=$(basename "$(realpath /sys/class/accel/accel1/device)")
	watch stream.txt npu metrics --device 1 --period 100ms
	stream=$watcher
	watch top.json npu top --format json --period 100ms
	echo "$address" >/sys/bus/pci/drivers/npu/unbind
	wait "$stream" || status=$?
	wait_for "$PATIENCE" grep -qv '"device": 1,' top.json
	echo "$address" >/sys/bus/pci/drivers/npu/bind
	wait_for "$PATIENCE" is_back
	stop "$watcher"
	expect_eq 1 "$status" "the stream's status"
	expect_match 'accel1 has been removed' "$(<stream.txt.err)"
}

npu compile "$TOP/selftests/models/sample_dscnn/model.tflite" -o "$MODEL" --name net >/dev/null

tap_test "short jobs stay in top, and processes sum to the device" with_cleanup short_jobs_stay_in_top_and_sum_to_the_device
tap_test "a duplicated and inherited file is one client" with_cleanup a_shared_file_is_one_client_and_a_long_request_is_spread
tap_test "a hang and a reset are never above 100%" with_cleanup a_hang_is_never_above_100_percent
tap_test "a user sees their own, and is told what to grant" with_cleanup a_user_sees_their_own_and_is_told_of_the_rest
tap_test "each cgroup gets its own share, in a file that promtool accepts" with_cleanup each_container_gets_its_own_share
tap_test "a stream of a process ends with it" with_cleanup a_stream_of_a_process_ends_with_it
tap_test "monitors let an idle device sleep" with_cleanup monitors_let_an_idle_device_sleep
tap_test "monitors follow a device that goes and returns" with_cleanup monitors_follow_a_device_that_goes_and_returns
tap_done
