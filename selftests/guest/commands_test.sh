#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# lab: --only latest --devices 3 --device-opt 1:sram-kib=16 --device-opt 2:sram-kib=64 --device-opt 2:mac-rows=16 --device-opt 2:mac-cols=16
# npu run, requests, profile and decode, as a user types them.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

SAMPLE=$TOP/selftests/models/sample_resnet
SAMPLE_MACS=8831296
MODEL=$tap_dir/resnet.npu
PARAMETERS=/sys/module/npu/parameters
TASK_COUNTERS='"busy_cycles", "tasks", "macs", "mac_cycles", "vector_cycles", "stall_cycles",
	"dram_read_bytes", "dram_write_bytes", "sram_read_bytes", "sram_write_bytes", "dma_cycles"'
COUNTERS=$TASK_COUNTERS', "requests", "busy_ns", "queue_ns", "preemptions", "preempt_cycles", "errors"'

export COLUMNS=80

# refuses REGEX CMD...
refuses() {
	expect_status 1 "${@:2}"
	expect_match "$1" "$stderr"
}

an_estimate_is_what_each_device_gives() {
	local device target level filter='[.causes, .layers, .tasks, .peak_sram_bytes, .input_bytes,
		(.total | del(.busy_ns, .queue_ns))]'

	for device in 1 2; do
		target=$(npu run "$SAMPLE/model.tflite" --device "$device" --format json |
			jq -r '.target | to_entries | map("\(.key | gsub("_"; "-"))=\(.value)") | join(",")')
		for level in layer task; do
			expect_eq "$(npu profile last -l "$level" --format json | jq -c "$filter")" \
				"$(npu estimate "$SAMPLE/model.tflite" -t "$target" -l "$level" --format json | jq -c "$filter")"
		done
	done
}

run_warms_up_and_gives_latencies() {
	npu run "$SAMPLE/model.tflite" --warmup 3 --repeat 5 --format json >run.json
	expect_eq "$(jq -c '[.total.requests, .latency_min_ns, .latency_max_ns]' run.json)" \
		"$(npu requests --last 8 --format json | jq -c --argjson id "$(jq .model_id run.json)" '.requests |
			map(select(.model_id == $id))[3:] |
			map(.latency_submit_ns + .latency_queue_ns + .latency_run_ns) | [length, min, max]')"
	npu run "$SAMPLE/model.tflite" --duration 200ms --depth 2 --format json | jq -e '.elapsed_ns >= 2e8 and
		.latency_min_ns <= .latency_p50_ns and .latency_p50_ns <= .latency_p99_ns and
		.latency_p99_ns <= .latency_max_ns'
}

# expect_json EXPECTED JQ_FILTER CMD...
expect_json() {
	expect_status 0 "${@:3}" --format json
	expect_eq "$1" "$(jq -c "$2" <<<"$stdout")" "$2"
}

# Sets $id to the last request of the npu run whose JSON is in $stdout.
note_id() {
	[[ $stdout =~ \"last_id\":\ ([0-9]+) ]] || fail "no request in: $stdout"
	id=${BASH_REMATCH[1]}
}

run() {
	expect_status 0 npu run "$@" --format json
	note_id
}

expect_fits() {
	(($(wc -L <<<"$1") <= COLUMNS)) || fail "a line is too long: $1"
}

run_writes_the_reference_output() {
	mkdir 'mój model'
	cp "$SAMPLE/model.tflite" 'mój model'
	expect_json "[\"mój model\",4,5,$((5 * SAMPLE_MACS)),[]]" \
		"[.model, .last_id - .first_id, .total.requests, .total.macs,
		  [$COUNTERS] - (.total | keys)]" \
		npu run 'mój model/model.tflite' --input "$SAMPLE/input1.bin" --repeat 5 --depth 3 \
		--output-dir 'new/größe 1' --device 1
	cmp "$SAMPLE/output1.bin" 'new/größe 1/output0.bin'

	expect_status 0 npu run "$MODEL" --input - --output-dir . <"$SAMPLE/input2.bin"
	cmp "$SAMPLE/output2.bin" output0.bin
	expect_match '^macs +8,831,296 ' "$stdout"
	expect_fits "$stdout"
}

kept_tensors_are_written_in_operator_order() {
	npu compile "$SAMPLE/model.tflite" -o kept.npu --keep-tensors
	run kept.npu --input "$SAMPLE/input0.bin" --output-dir .
	awk -F '\t' 'NR > 1 { print $6 "  output" $1 ".bin" }' "$SAMPLE/layers0.tsv" | sha256sum -c
}

seeded_inputs_repeat() {
	run "$MODEL" -o a
	run "$MODEL" -o b --seed 0
	run "$MODEL" -o c --seed 1
	cmp a/output0.bin b/output0.bin
	expect_status 1 cmp a/output0.bin c/output0.bin
}

wrong_inputs_are_named() {
	head -c $((4 * 3072)) /dev/zero >floats.bin
	printf '\x89PNG\r\n' >cat.png
	refuses 'has 12288 bytes.*int8 1x32x32x3\) needs 3072.*float32' npu run "$MODEL" -i floats.bin
	refuses 'PNG picture' npu run "$MODEL" -i cat.png
	refuses 'has 1 input, but --input was given 2 times' npu run "$MODEL" -i cat.png -i cat.png
	refuses 'cannot make the directory cat.png' npu run "$MODEL" -o cat.png
}

a_model_runs_only_where_it_fits() {
	refuses 'does not fit accel1' npu run "$MODEL" --device 1
	expect_match "model's target: .*sram-kib=1024" "$stderr"
	expect_match 'device: .*sram-kib=16' "$stderr"

	# An open file makes the only device that fits the busiest.
	expect_json 0 .device npu run "$MODEL" --device any 3</dev/accel/accel0
	expect_json '[16,64]' '[.mac_rows, .sram_kib]' \
		npu compile "$SAMPLE/model.tflite" -o small.npu --device 2
	refuses 'no NPU at /dev/accel/accel7' npu run small.npu --device 7
}

another_target_is_named() {
	local target=sram-kib=64,mac-rows=16,mac-cols=16

	npu compile "$SAMPLE/model.tflite" -o narrow.npu --target "$target"
	expect_json '[32,16]' '[.target.mac_rows, .compiled_for.mac_rows]' npu run narrow.npu
	expect_match "cycles and times here are accel0's, not that target's" "$stderr"
	expect_match "model's target: mac-rows=16,mac-cols=16" "$stderr"
	expect_match 'device: +mac-rows=32,mac-cols=32' "$stderr"
	expect_status 0 npu run narrow.npu --device 2
	expect_eq '' "$stderr"

	# With SRAM to spare, the figures are those of the target.
	npu compile "$SAMPLE/model.tflite" -o small.npu --target sram-kib=16
	expect_json "$(npu run small.npu --device 1 --format json | jq .counters.busy_cycles)" \
		.counters.busy_cycles npu run small.npu
	expect_eq '' "$stderr"
}

interrupted_run_prints_its_sum() {
	local status=0 pid

	npu run "$MODEL" --name endless --repeat 1000000000 --depth 2 --format json >sum 2>errors &
	pid=$!
	wait_for 60 sh -c "npu requests --pid $pid --last 1 | grep -q endless"
	kill -TERM "$pid"
	wait "$pid" || status=$?
	expect_eq 1 "$status" 'exit status'
	expect_match "interrupted after $(jq .total.requests sum) of 1000000000" "$(<errors)"
}

requests_are_listed() {
	local group=/sys/fs/cgroup/a-rather-long-name.scope pid

	mkdir "$group"
	sh -c 'echo $$ >"$1/cgroup.procs" && exec npu run "$2" -n 3 -p low' - "$group" "$MODEL" &
	pid=$!
	wait "$pid"
	rmdir "$group"
	run "$MODEL" --name last

	expect_json "[3,[[0,$pid,\"npu\",\"/${group##*/}\",\"sample_resnet\",\"low\",\"ok\"]]]" \
		'.requests | [length, (map([.device, .pid, .comm, .cgroup, .model, .priority, .status])
		 | unique)]' npu requests --pid "$pid"
	expect_eq "id $((id - 1)) $id" "$(npu requests --last 2 --format csv | cut -d, -f1 | xargs)"
	expect_status 0 npu requests --last 2
	expect_match "^ *$id +0 +[0-9]+ +npu +last +normal +ok +[0-9.]+ .?s +[0-9.]+ .?s$" "$stdout"
	expect_match '^--all shows' "$stdout"
	expect_fits "$stdout"
	expect_match 'a-rath.*scope' "$(npu requests --last 2 --all)"
}

every_level_adds_up_and_decodes_to_the_same() {
	local level sums=".total as \$total | (.layers // .tasks) as \$rows |
		[($TASK_COUNTERS) as \$name | (\$rows | map(.[\$name]) | add) - \$total[\$name]] | unique"

	run "$SAMPLE/model.tflite" --device 2
	npu profile "$id" --level raw -o saved.raw
	for level in layer task; do
		expect_json '[0]' "$sums" npu profile "$id" --level "$level"
		echo "$stdout" >"$level.json"
		npu decode "$SAMPLE/model.tflite" saved.raw --level "$level" --format json |
			cmp - "$level.json"
	done
	expect_eq "[$id,\"npu\",\"sample_resnet\",\"ok\",true,[],-1,\"Unknown\"]" "$(jq -c "
		[.id, .comm, .model, .status, .pid > 1,
		 [\"id\", \"name\", \"op\", \"status\", $COUNTERS] - (.layers[0] | keys),
		 (.layers[-1] | .id, .name)]" layer.json)"
	expect_fits "$(npu profile "$id")"
}

a_stripped_model_gets_its_layers_back() {
	npu compile "$MODEL" -o stripped.npu --strip
	expect_status 1 grep -q block1_conv1 stripped.npu
	run stripped.npu
	expect_json "[[-1,$SAMPLE_MACS]]" '.layers | map([.id, .macs])' npu profile "$id"
	expect_match 'all of the cost is Unknown' "$stderr"
	expect_json '[13,442368,0]' '.layers | [length, first.macs, last.busy_cycles]' \
		npu profile "$id" --model "$MODEL"
	refuses 'wrong model' npu profile "$id" --model "$TOP/selftests/formats/model-1.0.npu"
}

a_failed_request_is_explained() {
	# The first transfer from task 4 on fails.
	setpci -s "$(basename "$(realpath /sys/class/accel/accel0/device)")" e4.l=0x0403
	refuses 'faulted in task [0-9]+: a DMA transfer failed' npu run "$MODEL" -o out --format json
	note_id
	expect_eq '' "$(ls out)" outputs
	expect_json '["fault","bus",1,"executed","not_run"]' \
		'[.status, .fault.name, .total.errors, .layers[0, -2].status]' npu profile "$id"
	expect_match '^Failure .*a DMA transfer failed' "$(npu profile "$id")"
}

missing_profiles_have_their_own_messages() {
	local size

	size=$(<"$PARAMETERS/log_size_kib")
	# shellcheck disable=SC2064 # the size as it is now
	trap "echo task >$PARAMETERS/profile_level; echo $size >$PARAMETERS/log_size_kib" EXIT
	echo request >"$PARAMETERS/profile_level"
	run "$MODEL"
	refuses 'recorded without tasks' npu profile "$id"
	expect_match "^Request +$id on accel0" "$(npu profile "$id" --level request)"
	refuses 'never existed' npu profile $((id + 1))
	refuses 'is not yours' as_user user1 npu profile "$id"

	echo task >"$PARAMETERS/profile_level"
	echo 64 >"$PARAMETERS/log_size_kib"
	npu run "$MODEL" --repeat 50
	refuses 'aged out' npu profile "$id"
}

no_permission_and_no_driver_are_named() {
	refuses 'no permission to open /dev/accel/accel0.*render' as_user user3 npu run "$MODEL"

	# As in a container that was not given the device.
	trap 'mv /dev/hidden /dev/accel' EXIT
	mv /dev/accel /dev/hidden
	refuses 'driver is loaded, but /dev/accel has no device' npu run "$MODEL"
	expect_match '^Driver +npu' "$(npu info)"
	mv /dev/hidden /dev/accel

	trap 'modprobe npu' EXIT
	rmmod npu
	refuses 'driver is not loaded.*modprobe npu' npu run "$MODEL"
	npu compile "$SAMPLE/model.tflite" -o - | cmp - "$MODEL"
}

npu compile "$SAMPLE/model.tflite" -o "$MODEL" >/dev/null
tap_test "run writes the reference output" run_writes_the_reference_output
tap_test "kept tensors are written in operator order" kept_tensors_are_written_in_operator_order
tap_test "seeded inputs repeat" seeded_inputs_repeat
tap_test "wrong inputs are named" wrong_inputs_are_named
tap_test "a model runs only where it fits" a_model_runs_only_where_it_fits
tap_test "a model for another target says whose cycles these are" another_target_is_named
tap_test "an interrupted run prints its sum" interrupted_run_prints_its_sum
tap_test "requests are listed" requests_are_listed
tap_test "every level adds up and decodes to the same" every_level_adds_up_and_decodes_to_the_same
tap_test "a stripped model gets its layers back" a_stripped_model_gets_its_layers_back
tap_test "a failed request is explained" a_failed_request_is_explained
tap_test "missing profiles have their own messages" missing_profiles_have_their_own_messages
tap_test "no permission and no driver are named" no_permission_and_no_driver_are_named
tap_test "an estimate is what each device gives" an_estimate_is_what_each_device_gives
tap_test "run warms up, lasts a time and gives latencies" run_warms_up_and_gives_latencies
tap_done
