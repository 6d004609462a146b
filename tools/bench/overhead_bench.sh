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

# The mode, then the most that it may add, in percent, to ic_resnet8 and to mobilenet_v2.
MODES=(
	'perf stat -a|2|0.5'
	'task records|3|1'
	'npu record|10|3'
	'perf stat||'
	'perf record -g||'
	'npuflame||'
)

# measure MODE: prints the time and the instructions of a request.
measure() {
	local level=request collector=()

	case $1 in
	'perf stat -a') collector=(perf stat -a -e "$EVENTS" -o /tmp/out --) ;;
	'task records') level=task ;;
	'npu record') collector=(npu record -o /tmp/out --) ;;
	'perf stat') collector=(perf stat -e "$EVENTS" -o /tmp/out --) ;;
	'perf record -g') collector=(perf record -q -B -N -g -e npu/busy_cycles/ -o /tmp/out --) ;;
	npuflame) collector=(npuflame --) ;;
	esac
	echo "$level" >/sys/module/npu/parameters/profile_level
	rm -f /tmp/out
	"${collector[@]}" /tmp/overhead_bench /tmp/model.npu "$WINDOW_SECONDS" |
		sed -n 's/^per request: //p' | grep .
}

calculate() {
	awk "BEGIN { print $* }"
}

measure_round() {
	local name=$1 entry mode small large limit result base_ns base_work ns work

	result=$(measure nobody)
	read -r base_ns base_work <<<"$result"
	bench_sample "$(calculate "$base_ns / 1000")" us '' "$name: a request"
	bench_sample "$base_work" instructions '' "$name: a request's work"
	for entry in "${MODES[@]}"; do
		IFS='|' read -r mode small large <<<"$entry"
		[[ $mode =~ ${NPU_BENCH_MODES:-.} ]] || continue
		case $name in
		ic_resnet8) limit=$small ;;
		mobilenet_v2) limit=$large ;;
		*) limit= ;;
		esac
		result=$(measure "$mode")
		read -r ns work <<<"$result"
		bench_sample "$(calculate "100 * ($ns / $base_ns - 1)")" % "${limit:+<=$limit}" \
			"$name: $mode, added time"
		bench_sample "$(calculate "$work - $base_work")" instructions '' \
			"$name: $mode, added work"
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
