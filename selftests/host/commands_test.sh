#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The commands that need no device, npu compile and npu decode, and what all commands share.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

RESNET=$TOP/selftests/models/sample_resnet/model.tflite
REFUSED=$TOP/selftests/tflite/refused
HOSTILE=$'="a,b"\n<script>\e[31m\xff'

# A run of RAW_MODEL on the default device, saved by version 1.0. Every later version must read it.
RAW=$TOP/selftests/formats/profile-1.0.raw
RAW_MODEL=$TOP/selftests/formats/model-1.0.npu

export COLUMNS=80

# refuses STATUS REGEX ARGUMENT...: npu says why on stderr, and prints nothing else.
refuses() {
	expect_status "$1" npu "${@:3}"
	expect_match "$2" "$stderr"
	expect_eq '' "$stdout" stdout
}

# patch FILE OFFSET BYTES
patch() {
	printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

expect_fits() {
	local width

	width=$(LC_ALL=C.UTF-8 wc -L <<<"$1")
	((width <= COLUMNS)) || fail "a line has $width columns: $1"
}

every_command_has_help_with_examples() {
	local commands command

	expect_status 0 npu --help
	commands=$(sed -nE 's/^  ([a-z]+) .*/\1/p' <<<"$stdout")
	expect_match '^decode$' "$commands"
	for command in $commands; do
		expect_status 0 npu help "$command"
		expect_match "^Usage: npu $command" "$stdout"
		expect_match "^  .*npu $command" "$(sed '1,/^Examples:/d' <<<"$stdout")"
		refuses 2 "npu $command --help" "$command" --no-such-option
	done
}

wrong_usage_exits_with_2() {
	refuses 2 '^Usage'
	refuses 2 '"complie" is not a command' complie
	refuses 2 'name the file to write' compile "$RESNET"
	refuses 2 'sram-kib' compile "$RESNET" -o x --target sram-kib=8
	refuses 2 'text, csv or json' compile "$RESNET" -o x --format xml
	refuses 2 'name the model' run
	refuses 2 'follows --input' run "$RESNET" input.bin
	refuses 2 'repeat must be a whole number' run "$RESNET" --repeat -1
	refuses 2 'from 1 to 1024' run "$RESNET" --depth 1025
	refuses 2 'low, normal or high' run "$RESNET" --priority urgent
	refuses 2 "request's ID" profile
	refuses 2 'not "12x"' profile 12x
	refuses 2 'request, layer, task or raw' profile 1 --level op
	refuses 2 'the model and then the raw profile' decode "$RAW"
	expect_eq '' "$(ls -A)" 'files left'
}

compile_describes_the_model() {
	expect_status 0 npu compile "$RESNET" -o a.npu --target sram-kib=64,mac-rows=16 -t mac-cols=8
	expect_match '^Model +sample_resnet,' "$stdout"
	expect_match '^Target +16x8 MACs at 1000 MHz, 64 KiB SRAM' "$stdout"
	expect_match '^Input 0 .*int8 1x32x32x3' "$stdout"
	expect_fits "$stdout"

	expect_eq '["sample_resnet",12,64,"int8",[1,32,32,3],3072,0.00390625,-128]' \
		"$(npu compile a.npu -o b.npu --format json | jq -c '[.model, .layers, .sram_kib,
			(.input_tensors[] | .type, .shape, .bytes),
			(.output_tensors[] | .scale, .zero_point)]')"
	cmp a.npu b.npu
	expect_match '^other,[0-9a-f]{16},0,' \
		"$(npu compile a.npu -o b.npu --strip --name other --format csv)"
	expect_eq 12 "$(npu compile "$RESNET" -o b.npu --keep-tensors --format json | jq .outputs)"
	refuses 1 'already compiled, for another target' compile a.npu -o b.npu -t sram-kib=32
}

ordinary_mistakes_have_their_own_messages() {
	printf 'version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n' >lfs.tflite
	printf '\x08\x08\x12\x07pytorch' >net.onnx
	gzip <"$RESNET" >net.tflite.gz
	head -c 5000 "$RESNET" >cut.tflite
	: >empty.tflite
	mkdir folder

	refuses 1 'lfs.tflite: .*git lfs pull' compile lfs.tflite -o out.npu
	refuses 1 'ONNX' compile net.onnx -o out.npu
	refuses 1 'gzip' compile net.tflite.gz -o out.npu
	refuses 1 'truncated' compile cut.tflite -o out.npu
	refuses 1 'is empty' compile empty.tflite -o out.npu
	refuses 1 'folder is a directory' compile folder -o out.npu
	refuses 1 'absent.tflite: No such file' compile absent.tflite -o out.npu
	refuses 1 'a raw profile, not a model' compile "$RAW" -o out.npu
	refuses 1 'a float model' compile "$REFUSED/float.tflite" -o out.npu
	refuses 1 'unsupported operators: SIGN' compile "$REFUSED/operators.tflite" -o out.npu
	[[ ! -e out.npu ]]
}

paths_may_have_spaces_and_any_letters() {
	mkdir 'mój model 日本'
	cp "$RESNET" 'mój model 日本/model.tflite'
	expect_status 0 npu compile 'mój model 日本/model.tflite' -o 'größe 1.npu'
	expect_match '^Model +mój model 日本,' "$stdout"
	expect_eq 'mój model 日本' "$(npu compile 'größe 1.npu' -o ./-x --format json | jq -r .model)"
	npu compile /dev/stdin -o - --name 'mój model 日本' < <(cat "$RESNET") | cmp - 'größe 1.npu'
}

a_failed_write_leaves_what_was_there() {
	echo old >out.npu
	chmod 666 out.npu
	(
		ulimit -f 4
		refuses 1 'cannot write out.npu: File too large' compile "$RESNET" -o out.npu
		refuses 1 'cannot write new.npu' compile "$RESNET" -o new.npu
	)
	refuses 1 'No space left' compile "$RESNET" -o /dev/full
	refuses 1 'No such file' compile "$RESNET" -o absent/out.npu
	expect_eq out.npu "$(ls -A)"
	expect_eq old "$(<out.npu)"

	ln -s out.npu link.npu
	(umask 077 && npu compile "$RESNET" -o link.npu)
	expect_eq '666 NPUMODEL' "$(stat -c %a out.npu) $(head -c 8 out.npu)"
	refuses 1 'would destroy the input' compile out.npu -o link.npu
	expect_status 1 sh -c 'npu compile out.npu -o copy.npu >/dev/full'
	expect_match 'cannot write the output' "$stderr"
}

the_raw_profile_of_version_1_0_decodes() {
	npu decode "$RAW_MODEL" "$RAW" --format json >layers.json
	expect_eq '[1,"npu","keras_image_classifier","ok",662,10112]' \
		"$(jq -c '[.id, .comm, .model, .status, .total.busy_cycles, .total.macs]' layers.json)"
	expect_eq '[0,405,26,98,12,0,0,0,0,94,27,0,0]' "$(jq -c '[.layers[].busy_cycles]' layers.json)"
	expect_eq '[12,662]' "$(npu decode "$RAW_MODEL" "$RAW" --level task --format json |
		jq -c '.tasks | [length, (map(.busy_cycles) | add)]')"
	expect_match '^Format +raw profile 1.0$' "$(npu decode "$RAW_MODEL" "$RAW" --level raw)"

	npu decode "$RAW_MODEL" "$RAW" --level raw -o copy.raw
	cmp "$RAW" copy.raw
	npu decode "$RAW_MODEL" "$RAW" --level raw -o - | cmp "$RAW" -
	echo first >log
	npu decode "$RAW_MODEL" "$RAW" --format json -o /dev/stdout >>log
	expect_eq "first"$'\n'"$(<layers.json)" "$(<log)"
}

each_bad_raw_profile_has_its_own_message() {
	cp "$RAW" newer.raw
	patch newer.raw 8 '\x02'
	cp "$RAW" damaged.raw
	patch damaged.raw 100 '\xaa'
	head -c -1 "$RAW" >cut.raw
	npu decode "$RAW_MODEL" "$RAW" --level raw >text.raw

	refuses 1 'version 2.0, which is newer.*upgrade' decode "$RAW_MODEL" newer.raw
	refuses 1 'cut.raw: .*truncated' decode "$RAW_MODEL" cut.raw
	refuses 1 'damaged: its checksum' decode "$RAW_MODEL" damaged.raw
	refuses 1 'not a raw profile.*--level raw -o FILE' decode "$RAW_MODEL" text.raw
	refuses 1 'arguments are swapped' decode "$RAW" "$RAW_MODEL"
	refuses 1 'wrong model.*keras_image_classifier.*sample_resnet' decode "$RESNET" "$RAW"
	refuses 1 'would destroy the input' decode "$RAW_MODEL" cut.raw -o cut.raw
}

text_fits_the_terminal_and_is_sorted_by_cost() {
	local level

	for COLUMNS in 60 80 200; do
		for level in request layer task raw; do
			expect_fits "$(npu decode "$RAW_MODEL" "$RAW" --level "$level" --all)"
		done
	done
	COLUMNS=80
	forge_profile m.npu m.raw a b c
	expect_eq '2 c 1 b 0 a -1 Unknown' "$(npu decode m.npu m.raw | awk '$3 ~ /^(CUSTOM|UNKNOWN)$/ {
		print $1, $2 }' | xargs)"
	expect_match '^ 2  c .* 3,000 +50.0% +0 B +0 B +executed +compute +25.0%' "$(COLUMNS=100 npu decode m.npu m.raw)"
	expect_eq 'id 2 1 0 -1' "$(npu decode m.npu m.raw --sort cost --format csv | cut -d, -f1 | xargs)"
}

long_names_keep_the_part_that_differs() {
	local names=() block

	for block in 1 2 3 4; do
		names+=("inverted_$block/expansion/relu6/Relu6;joined/$block")
		names+=("inverted_$block/projection/batch_norm/FusedBatchNormV3")
	done
	forge_profile m.npu m.raw first "${names[@]/#/network/}"
	expect_status 0 npu decode m.npu m.raw
	for block in 1 2 3 4; do
		expect_match "^ $((2 * block - 1))  inverted_$block/expansion " "$stdout"
		expect_match "^ $((2 * block))  inverted_$block/projection " "$stdout"
	done
	expect_match '^ 2  inverted_1/projection ' "$(COLUMNS=200 npu decode m.npu m.raw)"
	expect_match '^ +2 .* inverted_1/projection$' "$(npu decode m.npu m.raw --level task --all)"
	expect_eq inverted_1/projection "$(npu decode m.npu m.raw --format json | jq -r '.layers[2].label')"
	expect_eq "network/${names[0]}" "$(npu decode m.npu m.raw --format json | jq -r .layers[1].name)"
	expect_match "^1,network/${names[0]}," "$(npu decode m.npu m.raw --format csv)"
}

names_stay_text() {
	local level

	forge_profile m.npu m.raw "$HOSTILE" "$(printf '長%.0s' {1..40})" // ';'
	for level in request layer task; do
		expect_status 0 npu decode m.npu m.raw --level "$level" --all
		[[ $stdout != *[$'\e\xff']* ]]
		expect_match '\\n<script>\\x1b\[31m\\xff' "$stdout"
		expect_fits "$stdout"
	done
	expect_eq "${HOSTILE%?}"$'\xef\xbf\xbd' \
		"$(npu decode m.npu m.raw --format json | jq -r .layers[0].name)"
	expect_match "^0,\"'=\"\"a,b\"\"\$" "$(npu decode m.npu m.raw --format csv)"
}

# shellcheck disable=SC2016 # the backquotes are Markdown
the_manual_follows_the_code() {
	local name

	sed -n '/^```c$/,/^```$/ { /^```$/q; /^```/!p }' "$TOP/docs/guides/runtime.md" |
		grep -o 'npu_[a-z_]*(' | while read -r name; do
		grep -qF "$name" "$TOP/tools/package/examples/classify.c" || fail "classify.c lacks $name)"
	done
	for name in $(npu --help | sed -nE 's/^  ([a-z]+) .*/\1/p'); do
		grep -qF "\`$name\`" "$TOP/docs/reference/commands.md" || fail "commands.md lacks npu $name"
	done
	grep -ohE '\bDRM_NPU_MAX_\w+' "$TOP"/uapi/*.h | while read -r name; do
		grep -qw "$name" "$TOP/docs/reference/limits.md" || fail "limits.md lacks $name"
	done
}

tap_test "every command has help with examples" every_command_has_help_with_examples
tap_test "wrong usage exits with 2" wrong_usage_exits_with_2
tap_test "compile describes the model" compile_describes_the_model
tap_test "ordinary mistakes have their own messages" ordinary_mistakes_have_their_own_messages
tap_test "paths may have spaces and any letters" paths_may_have_spaces_and_any_letters
tap_test "a failed write leaves what was there" a_failed_write_leaves_what_was_there
tap_test "the raw profile of version 1.0 decodes" the_raw_profile_of_version_1_0_decodes
tap_test "each bad raw profile has its own message" each_bad_raw_profile_has_its_own_message
tap_test "text fits the terminal and is sorted by cost" text_fits_the_terminal_and_is_sorted_by_cost
tap_test "long names keep the part that differs" long_names_keep_the_part_that_differs
tap_test "names stay text" names_stay_text
tap_test "the manual follows the code" the_manual_follows_the_code
tap_done
