#!/bin/bash
# SPDX-License-Identifier: MIT
# What each way of profiling adds to a request, against profile_level=request with no listener.
# Under --icount the guest has one CPU, which the collector shares, and an instruction takes 1 ns.
#
# NPU_BENCH_MODES is a pattern for the modes to measure, NPU_BENCH_ROUNDS how often, and
# NPU_BENCH_WINDOW for how many seconds of the guest's time.
set -euo pipefail
. tools/bench/lib.sh

if [[ -z ${NPU_VM_ICOUNT:-} ]]; then
	exec tools/lab/run --icount --timeout 7200 -- bash "$0" "$@"
fi

WINDOW_SECONDS=${NPU_BENCH_WINDOW:-0.2}
EVENTS=npu/requests/,npu/busy_cycles/,npu/busy_ns/,npu/macs/,npu/mac_cycles/,npu/stall_cycles/
EVENTS+=,npu/dram_read_bytes/,npu/dram_write_bytes/

SOFTWARE_EVENTS=context-switches,cpu-migrations,cgroup-switches,page-faults,minor-faults
SOFTWARE_EVENTS+=,major-faults,alignment-faults,emulation-faults
PARAMETERS=/sys/module/npu/parameters

# The mode, then the most that it may add to ic_resnet8 and to mobilenet_v2, in percent of the time
# and in instructions.
MODES=(
	'perf stat -a|0.5||0.1|'
	'task records|1||0.2|6300'
	'npu record|4|8650|0.2|'
	'npuflame|15||2|'
	'perf record -g|6||0.3|'
	'perf stat of software events||||'
	'perf stat||||'
)

empty_log() {
	local size

	size=$(<$PARAMETERS/log_size_kib)
	echo 64 >$PARAMETERS/log_size_kib
	echo "$size" >$PARAMETERS/log_size_kib
}

# measure MODE: prints the time and the instructions of a request.
measure() {
	local level=request collector=() tasks=()

	case $1 in
	'perf stat -a') collector=(perf stat -a -e "$EVENTS" -o /tmp/out --) ;;
	'task records') level=task tasks=(tasks) ;;
	'npu record') collector=(npu record -o /tmp/out --) tasks=(tasks) ;;
	'perf stat') collector=(perf stat -e "$EVENTS" -o /tmp/out --) ;;
	'perf stat of software events') collector=(perf stat -e "$SOFTWARE_EVENTS" -o /tmp/out --) ;;
	'perf record -g') collector=(perf record -q -B -N -g -e npu/busy_cycles/ -o /tmp/out --) ;;
	npuflame) collector=(npuflame --) tasks=(tasks) ;;
	esac
	echo "$level" >$PARAMETERS/profile_level
	empty_log
	rm -f /tmp/out
	"${collector[@]}" /tmp/overhead_bench /tmp/model.npu "$WINDOW_SECONDS" "${tasks[@]}" |
		sed -n 's/^per request: //p' | grep .
}

calculate() {
	awk "BEGIN { print $* }"
}

measure_round() {
	local name=$1 entry mode limits result base_ns base_work ns work software_ns=

	result=$(measure nobody)
	read -r base_ns base_work <<<"$result"
	bench_sample "$(calculate "$base_ns / 1000")" us '' "$name: a request"
	bench_sample "$base_work" instructions '' "$name: a request's work"
	for entry in "${MODES[@]}"; do
		IFS='|' read -ra limits <<<"$entry"
		mode=${limits[0]}
		[[ $mode =~ ${NPU_BENCH_MODES:-.} ]] || continue
		case $name in
		ic_resnet8) limits=("${limits[@]:1:2}") ;;
		mobilenet_v2) limits=("${limits[@]:3:2}") ;;
		*) limits=() ;;
		esac
		result=$(measure "$mode")
		read -r ns work <<<"$result"
		bench_sample "$(calculate "100 * ($ns / $base_ns - 1)")" % "${limits[0]:+<=${limits[0]}}" \
			"$name: $mode, added time"
		bench_sample "$(calculate "$work - $base_work")" instructions \
			"${limits[1]:+<=${limits[1]}}" "$name: $mode, added work"
		[[ $mode != *software* ]] || software_ns=$ns
		[[ $mode != 'perf stat' || -z $software_ns ]] ||
			bench_sample "$(calculate "($ns - $base_ns) / ($software_ns - $base_ns)")" x '<=1.1' \
				"$name: $mode, added time / that of software events"
	done
}

# Reads from the host complete at times that the guest's clock does not count well.
cp build/bench/overhead_bench /tmp
headline_models "$@"
for model in "${models[@]}"; do
	npu compile "$model" -o /tmp/model.npu >/dev/null
	for ((round = 0; round < ${NPU_BENCH_ROUNDS:-3}; round++)); do
		measure_round "$(model_name "$model")"
	done
done
