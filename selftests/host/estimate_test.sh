#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu estimate, npu diff on models, and causes in stored files.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

RESNET=$TOP/selftests/models/sample_resnet/model.tflite
SMALL=sram-kib=32,dram-bytes-per-cycle=2

cycles() {
	npu estimate "$@" --format json | jq .total.busy_cycles
}

causes_add_up() {
	npu estimate "$RESNET" -t "$SMALL" --format json | jq -e '
		([.layers[] | (.causes | add) == .busy_cycles and
			.causes.wait_weights + .causes.wait_activations == .stall_cycles] | all) and
		(.causes | add) == .total.busy_cycles and .causes.other == 0 and
		([.tasks[].busy_cycles] | add) == .total.busy_cycles and
		([.layers[].causes.array_fill] | add) == .causes.array_fill'
}

a_cure_is_what_that_target_gives() {
	local setting count=0

	npu estimate "$RESNET" -t "$SMALL" --format json >small.json
	for setting in $(jq -r '.cures[].target' small.json); do
		expect_eq "$(cycles "$RESNET" -t "$SMALL,$setting")" \
			"$(jq ".cures[$count].busy_cycles" small.json)" "$setting"
		count=$((count + 1))
	done
	expect_eq 2 "$count" cures
	expect_eq '[]' "$(npu estimate "$RESNET" -t dram-bytes-per-cycle=1024 --format json | jq -c .cures)"
}

lists_give_every_combination_and_mark_the_best() {
	# The model needs 73 KiB, so 256 and 512 are equally fast.
	expect_eq '[[32,500,true],[32,1000,true],[256,500,true],[256,1000,true],[512,1000,false]]' \
		"$(npu estimate "$RESNET" -t sram-kib=32:256,clock-mhz=500:1000 -t sram-kib=512 --format json |
			jq -c '[.targets[] | [.sram_kib, .clock_mhz, .pareto]]')"
	expect_status 2 npu estimate "$RESNET" -t sram-kib=32:
	expect_match 'sram-kib must be a number' "$stderr"
	expect_status 2 npu estimate "$RESNET" -t "mac-rows=$(seq -s: 40),mac-cols=$(seq -s: 40)"
	expect_match 'limit is 1024 targets' "$stderr"
}

a_compiled_model_keeps_its_target() {
	npu compile "$RESNET" -t "$SMALL" -o small.npu --format json >compiled.json
	expect_eq "$(cycles "$RESNET" -t "$SMALL")" "$(cycles small.npu)"
	expect_eq "$(cycles small.npu)" "$(jq .busy_cycles compiled.json)"
	expect_status 1 npu estimate small.npu -t sram-kib=16
	expect_match 'has less SRAM; give its .tflite' "$stderr"
}

text_has_the_dram_columns_and_the_top() {
	COLUMNS=100 expect_status 0 npu estimate "$RESNET" --top 2
	expect_match 'SHARE +DRAM RD +DRAM WR' "$stdout"
	expect_match '11 more; --top 0' "$stdout"
	expect_match 'Loss +array_fill, ' "$stdout"
}

diff_gates_models() {
	local metric

	npu compile "$RESNET" -t "$SMALL" -o small.npu >/dev/null
	expect_status 0 npu diff "$RESNET" small.npu --threshold 0 -t "$SMALL"
	npu compile "$RESNET" -o large.npu >/dev/null
	for metric in busy_cycles modelled_ns; do
		expect_status 1 npu diff large.npu small.npu --threshold 5 --metric "$metric"
		expect_match "$metric grew" "$stderr"
	done
	expect_status 0 npu diff large.npu small.npu --threshold 0 --metric peak_sram_bytes
	expect_status 1 npu diff small.npu large.npu --threshold 5 --metric peak_sram_bytes
	expect_status 0 npu diff "$TOP/selftests/host/contended.cap" "$RESNET" --model sample_resnet --threshold 0
	expect_status 1 npu diff "$RESNET" "$TOP/README.md"
	expect_match 'is not a capture.*neither a TensorFlow Lite' "${stderr//$'\n'/ }"
}

old_files_have_other_unless_the_model_tells() {
	local formats=$TOP/selftests/formats

	npu report "$formats/capture-1.0.cap" --by layer --format json | jq -e '
		.causes.other > 0 and .causes.array_fill == 0 and .causes.useful > 0 and
		([.rows[] | (.causes | add) == .busy_cycles] | all)'
	expect_eq "$(npu estimate "$formats/model-1.0.npu" --format json | jq -c .causes)" \
		"$(npu decode "$formats/model-1.0.npu" "$formats/profile-1.0.raw" --format json | jq -c .causes)"
}

report_takes_a_range() {
	local range

	forge_capture app.cap
	for range in frame infer frame/infer; do
		expect_eq 100 "$(npu report app.cap --range "$range" --format json | jq .total.requests)" "$range"
	done
	expect_status 0 npu report app.cap --range fram
	expect_match 'leave none of the 101' "$stderr"
}

tap_test "causes add up" causes_add_up
tap_test "a cure is what that target gives" a_cure_is_what_that_target_gives
tap_test "lists give every combination, and mark the best" lists_give_every_combination_and_mark_the_best
tap_test "a compiled model keeps its target" a_compiled_model_keeps_its_target
tap_test "text has the DRAM columns, and --top" text_has_the_dram_columns_and_the_top
tap_test "diff gates models" diff_gates_models
tap_test "old files have other, unless the model tells" old_files_have_other_unless_the_model_tells
tap_test "report takes a range" report_takes_a_range
tap_done
