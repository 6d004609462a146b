#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# lab: --only latest
# npu run on models and inputs as people save them. The outputs are TensorFlow Lite's.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

CONVERTED=$TOP/selftests/tflite/converted
CHOICES=$TOP/selftests/tflite/choices

# gives FILE FOLDER OPTION...
gives() {
	rm -rf out
	expect_status 0 npu run "$2/model.tflite" -o out "${@:3}"
	cat out/* | cmp - "$1"
}

refuses() {
	expect_status 1 npu run "${@:2}"
	expect_match "$1" "$stderr"
}

inputs_go_by_name_or_in_order() {
	local case=$CONVERTED/io_order names

	mapfile -t names < <(npu compile "$case/model.tflite" -o model.npu --format json |
		jq -r '.input_tensors[].signature_name')
	cat "$case"/output0.?.bin >expected
	gives expected "$case" -i "${names[2]}=$case/input0.2.bin" -i "$case/input0.0.bin" \
		-i "${names[1]}=$case/input0.1.bin"
	expect_match '^Output 0 +[a-z_0-9]+: int8' "$stdout"
	refuses "has ${names[0]}, ${names[1]}, ${names[2]}" model.npu -i "wrong=$case/input0.0.bin" -i a -i b
}

arrays_are_checked_and_written() {
	local case=$CONVERTED/slice arrays=$CHOICES/arrays

	gives "$case/output0.bin" "$case" -i "$arrays/column_major.npy"
	gives "$arrays/output.npy" "$case" -i "$arrays/plain.npy" --output-format npy
	refuses 'holds float64 [0-9x]+, but input 0 .* is float32' "$case/model.tflite" -i "$arrays/float64.npy"
	refuses 'holds float32 [0-9x]+, but input 0' "$case/model.tflite" -i "$arrays/output.npy"
	head -c 200 "$arrays/plain.npy" >cut.npy
	refuses 'shorter than its header says' "$case/model.tflite" -i cut.npy
	head -c 40 "$arrays/plain.npy" >cut.npy
	refuses 'damaged .npy file' "$case/model.tflite" -i cut.npy
}

shapes_and_signatures_are_chosen() {
	local open=$CHOICES/open_size_same two=$CHOICES/two_signatures

	refuses ' --shape 1x\?x\?x3' "$open/model.tflite"
	gives "$open/output0.bin" "$open" --shape 1x12x12x3 -i "$open/input0.bin"
	gives "$two/output0.bin" "$two" -i "$two/input0.bin"
	gives "$two/signature_decode.bin" "$two" -i "$two/input0.bin" --signature decode
}

the_advice_for_a_tail_works() {
	local case=$CHOICES/detector options

	refuses 'add --output' "$case/model.tflite"
	options=${stderr#*there, add}
	eval "gives $case/output0.bin $case -i $case/input0.bin ${options%% . Or*}"
}

repeats_are_steps() {
	local case=$CONVERTED/streaming_variables

	gives "$case/output0.bin" "$case" -i "$case/input0.bin" --warmup 2
	gives "$CHOICES/third_step.bin" "$case" -i "$case/input0.bin" --repeat 3
	gives "$CHOICES/third_step.bin" "$case" -i "$case/input0.bin" --repeat 3 --depth 3
}

a_stored_model_of_version_2_runs() {
	local case=$TOP/selftests/tflite/converted/streaming_variables

	expect_status 0 npu run "$TOP/selftests/formats/model-2.0.npu" -i "$case/input0.bin" -n 3 -o out
	cmp out/output0.bin "$CHOICES/third_step.bin"
}

tap_test "inputs go by name or in order" inputs_go_by_name_or_in_order
tap_test ".npy files are checked and written" arrays_are_checked_and_written
tap_test "shapes and signatures are chosen" shapes_and_signatures_are_chosen
tap_test "the advice for an unsupported tail works" the_advice_for_a_tail_works
tap_test "repeats are steps of one stream" repeats_are_steps
tap_test "a stored model of version 2.0 runs" a_stored_model_of_version_2_runs
tap_done
