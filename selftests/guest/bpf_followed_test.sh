#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The BPF tools on an unpatched driver, whose jobs have no model, layers or cycles, beside our own.
#
# lab: --stock mock --stock vgem --stock v3d
# lab: --stock mock --stock vgem --stock ethosu

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/observers.sh
. "$TOP/selftests/lib/observers.sh"
# shellcheck source=selftests/lib/tracers.sh
. "$TOP/selftests/lib/tracers.sh"

# The busy_ns of some command's jobs, as perf has written it to the file "stat".
PERF_STAT=(perf stat '-x,' -o stat -e npu/busy_ns/)

perf_busy_ns() {
	awk -F, '/busy_ns/ { print $1 }' stat
}

scripts_show_nothing_absent_as_zero() {
	local scripts=(npusnoop npulat npulayers npumem) script device

	export __BPFTRACE_NOTIFY_PROBES_ATTACHED=1
	for script in "${scripts[@]}"; do
		attach "$script" "$script.bt"
	done
	await_tracing PROBES_ATTACHED "${scripts[@]}"
	stock-load vgem 12 3
	await_lines 12 stock-load npusnoop
	detach "${scripts[@]}"
	tail -n 30 "${scripts[@]}"

	expect_eq 12 "$(grep -cE ' stock-load +- +ok +[0-9]+ +[1-9][0-9]* +- +-$' npusnoop)"
	device=$(awk '/stock-load/ { print $3; exit }' npusnoop)
	expect_eq 12 "$(histogram_count "@run_us_on_device[$device]" npulat)"
	expect_eq "@requests_without_layers_on_device[$device]: 12" "$(grep ^@ npulayers)"
	expect_match '^@requests_without_dram_counters\[stock-load, [0-9]+\]: 12$' "$(<npumem)"
	expect_eq 1 "$(grep -c ^@ npumem)"
}

flame_weighs_by_time() {
	npuflame -o folded -- "${PERF_STAT[@]}" stock-load vgem 16 2 2>log
	cat folded log
	expect_match 'weight is busy_ns, since the device of 16 requests' "$(<log)"
	expect_eq "$(perf_busy_ns)" \
		"$(sum_of '^stock-load;main;.*(heavy|light)_caller;.*;\[device [0-9]+\] ' folded)"

	npuflame -e requests -o folded -- stock-load vgem 16 2
	expect_eq "12 4" "$(sum_of heavy_caller folded) $(sum_of light_caller folded)"
}

flame_never_adds_cycles_to_time() {
	local both="stock-load vgem 4 1; npu run $MODEL --repeat 3 --format json >app"

	npuflame -o folded -- "${PERF_STAT[@]}" sh -c "$both"
	expect_eq "$(perf_busy_ns)" "$(sum_of . folded)"
	expect_eq "$(total busy_ns app)" "$(sum_of '^npu;.*;sample_dscnn [0-9]+$' folded)"

	npuflame -e busy_cycles -o folded -- sh -c "$both" 2>log
	expect_eq "$(total busy_cycles app)" "$(sum_of . folded)"
	expect_match 'left out 4 requests, since their device has no busy_cycles' "$(<log)"
}

slower_names_those_who_share() {
	attach csv npuslower 0 --format csv
	attach text npuslower 0
	await_tracing tracing csv text
	npuslower 0 --format json -o json -- "${PERF_STAT[@]}" stock-load vgem 12 4 --length 20000
	detach csv text
	cat json csv text

	expect_eq "[12,$(perf_busy_ns),[[null,null,null]]]" "$(jq -sc '[length,
		(map(.run_ns - .shared_ns) | add), (map([.model, .preemptions, .preempted_ns]) | unique)]' json)"
	# Whatever a job was not charged, the others in flight were. Each share is rounded.
	jq -se 'any(.shared_ns > 0) and all((.held_by | map(.ns) | add // 0) >= .shared_ns * 0.99 - 100)' json
	expect_eq 12 "$(grep -c ',stock-load,,normal,ok,,' csv)"
	expect_match ' stock-load +- +ok .* - stock-load\[' "$(<text)"
}

tap_test "the scripts show nothing that is absent as zero" scripts_show_nothing_absent_as_zero
tap_test "npuflame weighs by time" flame_weighs_by_time
tap_test "npuflame never adds cycles to time" flame_never_adds_cycles_to_time
tap_test "npuslower names those who share the device" slower_names_those_who_share
tap_done
