#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu report, export and diff in hard situations. The expected figures follow from forge_scene.c.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

SAMPLE=$TOP/selftests/formats/capture-1.0.cap
SLICES='[.traceEvents[] | select(.cat == "request" and .ph == "X")]'
# How many slices begin before the previous one on their thread has ended.
OVERLAPS='[group_by(.tid)[] | sort_by(.ts) | . as $s | range(1; length) |
	select($s[.].ts < $s[. - 1].ts + $s[. - 1].dur - 0.0005)] | length'

# scene SCENE [VARIANT]: writes SCENE.cap or VARIANT.cap.
scene() {
	forge_scene "${2:-$1}.cap" "$@"
}

# expect_report EXPECTED JQ_FILTER FILE OPTION...
expect_report() {
	expect_eq "$1" "$(npu report --format json "${@:3}" | jq -c "$2")" "$2"
}

# expect_trace EXPECTED JQ_FILTER FILE
expect_trace() {
	expect_eq "$1" "$(npu export "$3" --to trace | jq -c "$2")" "$2"
}

# expect_page EXPECTED JQ_FILTER FILE
expect_page() {
	expect_eq "$1" "$(npu export "$3" --to html | sed -n '/id="data">/,/^<\/script>/p' |
		sed '1d;$d' | jq -c "$2")" "$2"
}

a_model_is_a_name_and_a_program() {
	local counts='[.rows[] | [.name, .count]]'

	scene twins
	expect_report '[["right",30],["left",10]]' "$counts" twins.cap --by model
	expect_report '[["right",25],["left",5]]' "$counts" twins.cap --by model --skip 5
	expect_report '[["right",10800],["left",3600]]' \
		'[.rows[] | select(.id == 2) | [.model, .total]]' twins.cap --by layer
	expect_page '["right","left"]' '[.model.rows[].name]' twins.cap

	scene twins rebuilt
	expect_report '[["left",30],["left",10]]' "$counts" rebuilt.cap --by model
	expect_eq 2 "$(npu export rebuilt.cap --to folded --level request | cut -d';' -f2 |
		sed 's/ [0-9]*$//' | sort -u | wc -l)" "distinct frames"
}

many_preemptions_are_drawn_apart() {
	local victim='map(select(.args.pid == 100))'

	scene preempted
	expect_trace '[0,41,1640]' "$SLICES | [($OVERLAPS), ($victim | length, (map(.dur) | add | round))]" \
		preempted.cap
	# Run N truly began at 100 N + 100 us, and the device took 1 us to switch.
	expect_trace true "$SLICES | $victim | to_entries |
		all(.value.ts - 1000100 - 100 * .key | fabs <= 1)" preempted.cap
	expect_page '[true,1640000]' '[(.loads[0] | max <= 100), (.timeline.events[] |
		select(.[0] == "q" and .[3] == 1) | .[-82:] | . as $t |
		[range(0; 82; 2) | $t[. + 1] - $t[.]] | add)]' preempted.cap
	# Each of the rival's requests is queued 8 us before it runs, and 7 of those are the victim's.
	expect_report true '[.slowest[] | select(.pid == 200).ahead[] | select(.pid == 100).busy_ns] |
		length > 0 and max <= 7000' preempted.cap --slowest 81
}

unrecorded_preemptors_leave_the_true_run_time() {
	scene preempted alone
	expect_trace '[0,1640,1004140,true]' "$SLICES | [($OVERLAPS), (map(.dur) | add | round),
		(.[-1] | (.ts + .dur | round), .args.runs_estimated)]" alone.cap
}

each_arrow_leaves_its_own_slice() {
	scene batch
	# A viewer binds an arrow to the innermost slice at its time.
	expect_trace '[1,2,3,4]' '.traceEvents | map(select(.cat == "submit")) as $slices |
		map(select(.ph == "s") | .ts as $t | $slices |
		map(select(.ts <= $t and $t < .ts + .dur)) | min_by(.dur).args.id)' batch.cap
}

no_leaf_looks_like_a_count() {
	forge_capture numbered.cap named 'net 2'
	npu export numbered.cap --to folded >stacks
	npu export numbered.cap --to folded --level request >>stacks
	expect_eq 7 "$(wc -l <stacks)"
	# flamegraph.pl takes such a line for a differential one, with two counts.
	expect_eq 0 "$(grep -cE '\s[0-9]+(\.[0-9]*)?\s+[0-9]+$' stacks)"
}

rates_say_what_time_they_are_over() {
	scene others idle
	# 200 requests read 4800 bytes each, in 780 ns each and in 2 s altogether.
	expect_report '[6153846154,480000]' \
		'[.dram_bytes_per_s_while_busy, .dram_bytes_per_s_elapsed | round]' idle.cap
	expect_report '[480000,500000000]' '[.dram_bytes_per_s_elapsed, .elapsed_ns]' idle.cap \
		--start 1 --end 1.5
	expect_status 0 npu report idle.cap
	expect_match '^DRAM +5.7[0-9]* GiB/s while busy, 46[89][.0-9]* KiB/s over the elapsed 2' "$stdout"
}

the_target_shows() {
	scene twins
	scene twins wide
	expect_status 0 npu report wide.cap
	expect_match '^Device +accel0.* 64x64 MACs' "$stdout"
	expect_report 64 '.sources[0].target.mac_rows' wide.cap
	expect_status 0 npu diff twins.cap wide.cap
	expect_match '^Before .* 32x32 MACs' "$stdout"
	expect_match '^After .* 64x64 MACs' "$stdout"
	expect_match 'target differs' "$stdout"
}

the_gate_fails_safe() {
	local verdicts='[.passed, .regressions, (.rows[] | select(.verdict != "") | .model, .verdict)]'

	scene twins
	scene twins gone
	scene twins failed
	expect_status 1 npu diff twins.cap gone.cap --threshold 50 --format json
	expect_eq '[false,1,"right","missing"]' "$(jq -c "$verdicts" <<<"$stdout")"
	expect_match '--removed' "$stderr"
	expect_status 1 npu diff twins.cap failed.cap --threshold 50 --gate total --format json
	expect_eq '[false,1,"right","failed"]' "$(jq -c "$verdicts" <<<"$stdout")"
	expect_status 1 npu diff gone.cap failed.cap --threshold 50

	expect_status 0 npu diff twins.cap gone.cap --threshold 0 --removed other --removed right
	expect_status 1 npu diff twins.cap gone.cap --threshold 0 --removed left
	expect_status 1 npu diff twins.cap failed.cap --threshold 0 --removed right
	expect_status 0 npu diff gone.cap twins.cap --threshold 0
	expect_status 0 npu diff failed.cap twins.cap --threshold 0
	expect_status 0 npu diff twins.cap gone.cap
	expect_match 'missing' "$stderr"
}

# The sanitisers cannot run under a limit on memory, so this takes the command as it ships.
stacks_of_many_processes_fit() {
	local limited=(prlimit --as=$((100 << 20)) "$NPU_BUILD/bin/npu" export 20000.cap)

	scene crowd 20000
	expect_eq "$((20000 * 64)) $((20000 * 211840))" \
		"$("${limited[@]}" --to folded | awk '{ sum += $NF } END { printf "%d %.0f", NR, sum }')"
	"${limited[@]}" --to flamegraph -o graph.svg
	grep -q '<title>all: 4,236,800,000 cycles' graph.svg
}

a_failed_export_keeps_the_old_file() {
	local format

	scene crowd 20
	for format in trace folded flamegraph html; do
		echo old >out
		expect_status 1 prlimit --fsize=4096 npu export 20.cap --to "$format" -o out
		expect_match 'cannot write out' "$stderr"
		expect_status 1 npu export missing.cap --to "$format" -o out
		expect_eq 'old 20.cap out' "$(<out) $(find . -type f -printf '%f\n' | sort | xargs)"
	done
}

others_work_shows() {
	local times='.devices[0] | [.span_ns, .busy_ns, .others_ns, .idle_ns, .utilization]'

	scene others
	expect_report '[1990400000,80000000,1910400000,0,1]' "$times" others.cap
	expect_report '[490400000,20000000,470400000,0,1]' "$times" others.cap --start 1 --end 1.5
	expect_report 4998000 '.slowest[0].unrecorded_ns' others.cap
	expect_status 0 npu report others.cap
	expect_match '^accel0 +1.99 s +80.0 ms +4.0% +1.91 s +0 ns +100.0%' "$stdout"
	expect_match '\(others\) +\(unrecorded\) .* 5.00 ms' "$stdout"
	expect_page '[4,true]' '[(.loads[0] | add / length | round),
		([.loads[0], .others_loads[0]] | transpose | all(add | . > 99.5 and . <= 100.001))]' \
		others.cap
}

an_idle_device_has_no_others() {
	local variant

	for variant in idle late; do
		scene others "$variant"
		expect_report '[0,1910400000,0]' \
			'[(.devices[0] | .others_ns, .idle_ns), .slowest[0].unrecorded_ns]' "$variant.cap"
	done
	expect_status 0 npu report idle.cap
	expect_match '^Nothing ran ahead' "$stdout"
}

an_old_capture_claims_no_idleness() {
	expect_report '[false,null,null]' \
		'[(.devices[0] | .has_totals, .others_ns), .slowest[0].unrecorded_ns]' "$SAMPLE"
	# The request of process 200 was preempted for 151 us by one that the option leaves out.
	expect_report 151000 '.devices[0].others_ns' "$SAMPLE" --pid 200
	expect_status 0 npu report "$SAMPLE"
	expect_match '^accel0 +99.2 ms +15.[89] ms +16.0% +- +- +- ' "$stdout"
	expect_match 'cannot tell idleness' "$stdout"
}

followed_jobs_are_reported_in_time() {
	local view

	scene followed
	for view in process cgroup device model request step range; do
		expect_report '["busy_ns",6000000,[null],null]' '[.metric, (.rows | (map(.total) | add),
			(map(.busy_cycles, .macs, .preemptions) | unique)), .total.busy_cycles]' \
			followed.cap --by "$view"
	done
	expect_report '[["[followed]",null]]' '[.rows[] | [.name, .hash]]' followed.cap
	expect_report '[["frame",20,20]]' '[.rows[] | [.name, .count, .calls]]' followed.cap --by range
	expect_report '[["accel1","followed","job",null],null,[],null,[null,null,null]]' \
		'[(.sources[] | [.name, .driver, .time_kind, .target]), .devices[0].modelled_ns, .engines,
		.dram_bytes_per_s_elapsed, (.slowest[0] | [.model, .preempted_ns, .wakeup_ns])]' followed.cap
	expect_report '[null,null]' '.rows[0] | [.total, .share]' followed.cap --metric macs
	expect_report 20 .total.requests followed.cap --model '[followed]'

	expect_status 0 npu report followed.cap
	expect_match '^Device +accel1, driver followed, job time' "$stdout"
	expect_eq 0 "$(grep -ciE 'cycles|unknown|DRAM' <<<"$stdout")"
	expect_status 0 npu report followed.cap --by layer
	expect_match '20 requests are in no layer.*driver reports none' "$stdout"
	expect_status 0 npu report followed.cap --by op --format csv
	expect_match 'driver reports none' "$stderr"
}

followed_jobs_are_exported() {
	scene followed
	expect_eq 'app (100);frame;[followed] 6000000' "$(npu export followed.cap --to folded)"
	expect_status 0 npu export followed.cap --to flamegraph
	expect_match '<title>\[followed\]: 6,000,000 ns' "$stdout"
	expect_trace '[20,0,["NPU accel1 (followed, job time)","app","requests"]]' "[($SLICES | length),
		(.traceEvents | (map(select(.ph == \"C\")) | length),
		(map(select(.ph == \"M\").args.name) | unique))]" followed.cap
	expect_page '["busy_ns",[],[null]]' \
		'[.metric, .models, ([.timeline.events[] | select(.[0] == "q")[8]] | unique)]' followed.cap
}

mixed_devices_share_a_report() {
	scene followed mixed
	expect_report '["busy_ns",40,[["accel1",6000000,null],["accel0",1000000,15600]]]' \
		'[.metric, .total.requests, [.rows[] | [.name, .total, .busy_cycles]]]' mixed.cap --by device
	expect_report '["busy_cycles",15600,1,20]' \
		'[.metric, (.rows | (map(.total) | add), .[-1].cumulative_share), .without_layers]' \
		mixed.cap --by layer
	expect_report '"busy_cycles"' .metric mixed.cap --device 0
	expect_status 0 npu export mixed.cap --to folded
	expect_eq $'app (100);frame;[followed] 6000000\nrival (200);net 1000000' "$stdout"
	expect_status 0 npu export mixed.cap --to folded --metric busy_cycles
	expect_match '^rival \(200\);net;layer2 7200$' "$stdout"
	expect_match '20 requests .* have no busy_cycles' "$stderr"
}

the_gate_falls_back_to_time() {
	local variant

	scene followed
	for variant in slower mixed mixed-slower; do
		scene followed "$variant"
	done
	expect_status 0 npu diff followed.cap slower.cap --threshold 11
	expect_status 1 npu diff followed.cap slower.cap --threshold 9
	expect_match '^busy_ns per request' "$stdout"
	expect_status 1 npu diff followed.cap slower.cap --threshold 9 --metric busy_cycles
	expect_match 'no model has successful requests with busy_cycles' "$stderr"
	expect_status 1 npu diff mixed.cap mixed-slower.cap --threshold 9 --format json
	expect_eq '[["net","busy_cycles",780,""],["[followed]","busy_ns",330000,"regressed"]]' \
		"$(jq -c '[.rows[] | select(.ids == "") | [.model, .metric, .after, .verdict]]' <<<"$stdout")"
	expect_status 1 npu diff mixed.cap followed.cap --threshold 9
}

overlapping_jobs_stay_within_the_device() {
	scene occupancy
	expect_report '[["app",6000000],["rival",2000000]]' '[.rows[] | [.name, .total]]' \
		occupancy.cap --by process
	expect_report '["renderD128",9800000,8000000,0,1800000]' \
		'.devices[0] | [.name, .span_ns, .busy_ns, .others_ns, .idle_ns]' occupancy.cap
	expect_report '[800000,200000,200000]' '.slowest[0] | [.run_ns, .shared_ns, .ahead[0].busy_ns]' \
		occupancy.cap
	# At any moment the device is either wholly busy or idle; 20 steps straddle an edge.
	expect_page '[100,true]' '.loads[0] | [max, (map(select(. > 0 and . < 100)) | length <= 20)]' \
		occupancy.cap
	expect_trace '[20,0,2]' "$SLICES | [length, ($OVERLAPS), (map(.tid) | unique | length)]" \
		occupancy.cap
}

the_example_summarises_and_compares() {
	cc -Wall -Werror -I"$TOP/tools/lib/include" -I"$TOP/uapi" -o summarise \
		"$TOP/tools/package/examples/summarise.c" -L"$NPU_BUILD/lib" -lnpu \
		-Wl,-rpath,"$NPU_BUILD/lib"
	forge_capture slower.cap slower
	expect_status 0 ./summarise "$SAMPLE" slower.cap
	expect_eq $'detect: 100 requests of 780 cycles\nlisten: 1 requests of 420 cycles' "$stdout"
	expect_status 1 ./summarise slower.cap "$SAMPLE"
	expect_match '^detect, layer2: from 360 to 438$' "$stdout"
	expect_status 1 ./summarise missing.cap
	expect_match '^summarise: .*missing.cap' "$stderr"
}

tap_test "a model is a name and a program" a_model_is_a_name_and_a_program
tap_test "a request with many preemptions is drawn apart from them" many_preemptions_are_drawn_apart
tap_test "unrecorded preemptors leave the true run time" unrecorded_preemptors_leave_the_true_run_time
tap_test "each arrow of a batch leaves its own slice" each_arrow_leaves_its_own_slice
tap_test "no leaf of a folded stack looks like a count" no_leaf_looks_like_a_count
tap_test "rates say what time they are over" rates_say_what_time_they_are_over
tap_test "report and diff show the target" the_target_shows
tap_test "the gate fails for a model that failed or is gone" the_gate_fails_safe
tap_test "the stacks of many processes fit in little memory" stacks_of_many_processes_fit
tap_test "a failed export keeps the old file" a_failed_export_keeps_the_old_file
tap_test "the rest of a busy device is others' work" others_work_shows
tap_test "an idle device has no others' work" an_idle_device_has_no_others
tap_test "a capture without totals claims no idleness" an_old_capture_claims_no_idleness
tap_test "followed jobs are reported in time" followed_jobs_are_reported_in_time
tap_test "followed jobs are exported" followed_jobs_are_exported
tap_test "mixed devices share a report" mixed_devices_share_a_report
tap_test "the gate falls back from cycles to time" the_gate_falls_back_to_time
tap_test "overlapping jobs stay within the device" overlapping_jobs_stay_within_the_device
tap_test "the example summarises and compares" the_example_summarises_and_compares
tap_done
