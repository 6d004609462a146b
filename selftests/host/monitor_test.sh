#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu top on made-up proc trees, and what it and npu metrics do without a device.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

# process PID COMM CGROUP
process() {
	mkdir -p "proc/$1/fd" "proc/$1/fdinfo"
	printf '%s\n' "$2" >"proc/$1/comm"
	printf '1:cpu:/old\n0::%s\n' "$3" >"proc/$1/cgroup"
}

# descriptor PID FD TARGET [KEY=VALUE...]: the keys get their "drm-".
descriptor() {
	local pair

	{
		printf 'pos:\t0\nflags:\t02100002\n'
		for pair in "${@:4}"; do
			printf 'drm-%s:\t%s\n' "${pair%%=*}" "${pair#*=}"
		done
	} >fdinfo.new
	mv fdinfo.new "proc/$1/fdinfo/$2"
	[[ -L proc/$1/fd/$2 ]] || ln -s "$3" "proc/$1/fd/$2"
}

# watch: starts npu top on the tree, and waits for its first frame.
watch() {
	npu top --proc proc --format json --period 50ms >frames.json &
	top=$!
	trap 'kill "$top" 2>/dev/null || true' EXIT
	wait_for 60 test -s frames.json
}

# Lets npu top see the tree as it is now, for a whole frame.
settle() {
	wait_for 60 awk -v least=$(($(wc -l <frames.json) + 2)) 'END { exit NR < least }' frames.json
}

# over FILTER: jq on all frames. "held" is a process's time in ms.
over() {
	# shellcheck disable=SC2016 # jq's variable
	jq -cs 'def held($pid): [.[].processes[] | select(.pid == $pid).held_ns] | add / 1e6 | round;'"$1" frames.json
}

stop() {
	settle
	kill "$top"
	wait "$top"
}

once() {
	npu top --proc proc --period 10ms --count 1 "$@"
}

clients_of_other_drivers_are_listed_once() {
	process 10 camera /system.slice/camera.service
	descriptor 10 3 /dev/accel/accel40 driver=intel_vpu client-id=7 engine-npu='5 ns' \
		total-memory='2 MiB' resident-memory='1 MiB' total-local='3 KiB' total-cycles-npu=99 memory-local='3 KiB'
	cp -P proc/10/fd/3 proc/10/fd/4
	cp proc/10/fdinfo/3 proc/10/fdinfo/4
	descriptor 10 5 /dev/accel/accel40 driver=intel_vpu client-id=8 total-memory=100
	cp -a proc/10 proc/11
	process 12 desktop /
	descriptor 12 3 /dev/dri/renderD128 driver=i915 client-id=9 engine-render='5 ns'
	process 13 old /
	descriptor 13 3 /dev/accel/accel41 driver=amdxdna client-id=10 engine-x='1 ns' memory-gtt='4 KiB'
	process 14 silent /
	descriptor 14 3 /dev/accel/accel42

	once --format json --sort pid >frames.json
	expect_eq '[[40,"intel_vpu",0],[41,"amdxdna",0],[42,"unknown",null]]' "$(over '.[0].devices | map([.device, .driver, .utilization])')"
	expect_eq '[[10,"camera","/system.slice/camera.service",2100324,0],[13,"old","/",4096,0],[14,"silent","/",null,null]]' \
		"$(over '.[0].processes | map([.pid, .comm, .cgroup, .memory_bytes, .share])')"
	expect_eq '[null]' "$(over '.[0].processes | map(.requests, .request_rate) | unique')" "what fdinfo does not tell"
	expect_eq '[13]' "$(once --format json --device 41 | jq -c '.processes | map(.pid)')"
}

# busy PID KEY=VALUE...: a process with a client and a device of its own.
busy() {
	process "$1" "app$1" /
	descriptor "$1" 3 "/dev/accel/accel$1" driver=other "client-id=$1" "${@:2}"
}

# The keys are those that amdxdna_show_fdinfo() prints.
amdxdnas_memory_counts_once() {
	process 10 llm /
	descriptor 10 3 /dev/accel/accel40 driver=amdxdna_accel_driver client-id=1 total-memory='76 MiB'
	printf 'amdxdna_accel_driver-%s-alloc:\t%s MiB\n' heap 10 internal 64 external 2 >>proc/10/fdinfo/3

	once --format json >frames.json
	expect_eq "[$((66 << 20))]" "$(over '.[0].processes | map(.memory_bytes)')"
}

engine_time_becomes_a_share() {
	busy 40 engine-a='1000000000 ns'
	cp -a proc/40 proc/50
	busy 41 engine-a='0 ns' engine-capacity-a=3 engine-b='0 ns'
	busy 42 cycles-a=0 maxfreq-a='500 MHz'
	busy 43 cycles-a=1000 total-cycles-a=5000
	busy 44 engine-a='1000000000 ns'
	watch

	busy 40 engine-a='1007000000 ns'
	busy 41 engine-a='9000000 ns' engine-capacity-a=3 engine-b='3000000 ns'
	busy 42 cycles-a=2000000 maxfreq-a='500 MHz'
	busy 43 cycles-a=1250 total-cycles-a=6000
	busy 44 engine-a='5 ns'
	settle
	busy 44 engine-a='1002000000 ns'
	busy 45 engine-a='6000000 ns'
	stop

	expect_eq '[7,3,4,2,6]' "$(over '[held(40, 41, 42, 44, 45)]')"
	expect_eq 0.25 "$(over '[.[].processes[] | select(.pid == 43).share] | add')"
	expect_eq '[]' "$(over '[.[].processes[] | select(.pid == 50)]')" "the process that inherited a file"
}

a_counter_that_leaps_stays_at_100_percent() {
	local pid time

	for time in 0 900000000000; do
		for pid in 10 11; do
			process "$pid" app /
			descriptor "$pid" 3 /dev/accel/accel40 driver=other "client-id=$pid" engine-a="$time ns"
		done
		((time)) || watch
	done
	stop
	expect_eq '[1,1]' "$(over '[(map(.devices[0].utilization) | max), (map([.processes[].share] | add) | max)]')"
}

names_and_damaged_files_stay_text() {
	process 10 $'=1,"\e[2J\xff' '/a,b/日本語のとても長いコントロールグループの名前'
	descriptor 10 3 /dev/accel/accel40 $'driver=x\e[0m' client-id=1 engine-a=-5 engine-b='9 parsecs' \
		total-memory='99999999999999999 MiB' total-other=99999999999999999999999 engine-{1..40}='1 ns'
	head -c 5000 /dev/zero | tr '\0' x >>proc/10/fdinfo/3
	mkdir proc/11 proc/self
	ln -s /dev/accel/accel40 proc/10/fd/9

	COLUMNS=80 expect_status 0 once
	[[ $stdout != *$'\e'* ]] || fail "an escape reached the terminal"
	(($(LC_ALL=C.UTF-8 wc -L <<<"$stdout") <= 80)) || fail "wider than 80 columns: $stdout"
	expect_eq 'null' "$(once --format json | jq '.processes[0].memory_bytes')"
	once --format csv | python3 -c '
import csv, sys
rows = list(csv.DictReader(open(0, errors="replace")))
assert [row["kind"] for row in rows] == ["device", "process"], rows
assert rows[1]["comm"].startswith("\x27=1,\""), rows
assert rows[1]["cgroup"].startswith("/a,b/"), rows'
}

metrics_are_listed_in_every_format() {
	expect_eq '[["dma","mac","vector"],["compute","memory","scheduling","derived","latency"],31]' \
		"$(npu metrics --list --format json | jq -c '[(.engines, .groups | map(.name)), (.metrics | length)]')"
	expect_eq 'name,group,kind,unit,description
tops,derived,rate,TOPS,"10^12 operations a second, while busy"' "$(npu metrics --list --metric tops --format csv)"
	expect_status 0 npu metrics --list --group memory
	expect_match '^dram_read_bytes +memory +counter +bytes +Bytes read from DRAM$' "$stdout"
	[[ $stdout != *queue_ns* ]] || fail "another group is listed"
}

# refused STATUS MESSAGE ARGUMENT...
refused() {
	expect_status "$1" npu "${@:3}"
	expect_match "$2" "$stderr"
}

wrong_usage_names_the_fix() {
	refused 2 'choose from compute, memory' metrics --group speed
	refused 2 'choose from busy_cycles' metrics --metric tops,
	refused 2 'from 1ms to 24h' metrics --period 0
	refused 2 'one of --pid and --cgroup' metrics --pid 1 --cgroup /
	refused 2 'go only with' metrics --prometheus file --format json
	refused 2 'from 10ms to 24h' top --period 1ms
	refused 2 'share, requests, queue, memory, pid or p99' top --sort name
	refused 2 'text or json' top --layers 1 --format csv
	refused 1 'cannot list the processes in nowhere' top --proc nowhere
}

no_device_is_an_error() {
	[[ ! -e /dev/accel ]] || skip "this machine has accelerators"
	refused 1 'no NPU' top --count 1
	refused 1 'no NPU' metrics --count 1
	refused 1 'no NPU' metrics --count 1 --prometheus npu.prom
	[[ ! -e npu.prom ]] || fail "a file was written"
}

tap_test "clients of other drivers are listed, each once" clients_of_other_drivers_are_listed_once
tap_test "amdxdna's memory counts once" amdxdnas_memory_counts_once
tap_test "each way to give engine time becomes a share" engine_time_becomes_a_share
tap_test "a counter that leaps stays at 100%" a_counter_that_leaps_stays_at_100_percent
tap_test "names and damaged files stay text" names_and_damaged_files_stay_text
tap_test "metrics are listed in every format" metrics_are_listed_in_every_format
tap_test "wrong usage names the fix" wrong_usage_names_the_fix
tap_test "no device is an error" no_device_is_an_error
tap_done
