#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# QEMU is reset under a hung and a busy device. The guest boots again, and this test with it.
# lab: --alone

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

SAMPLE=$TOP/selftests/models/sample_resnet

is_busy() {
	npu info -d "$1" | grep -q 'State.*busy'
}

reset_under_load() {
	echo 600000 >/sys/module/npu/parameters/hang_timeout_ms
	npu run "$SAMPLE/model.tflite" --device 1 --repeat 1000000 --depth 16 &
	wait_for 60 is_busy 1
	while_hung npu-vm-control reset
	fail "the machine was not reset"
}

devices_are_as_new() {
	local device

	expect_eq 2 "$NPU_VM_BOOT" "the boot"
	for device in 0 1; do
		npu run "$SAMPLE/model.tflite" --device "$device" --input "$SAMPLE/input0.bin" \
			--output-dir "$device"
		cmp "$device/output0.bin" "$SAMPLE/output0.bin"
	done
	expect_eq '[0,0]' "$(npu info --format json | jq -c '[.devices[].resets]')"
}

migration_is_blocked() {
	expect_match 'npu cannot be migrated.*unplug the device first' "$(npu-vm-control migration)"
}

((NPU_VM_BOOT > 1)) || tap_test "the machine resets" reset_under_load
tap_test "after a reset of the machine, the devices are as new" devices_are_as_new
tap_test "migration is blocked, with the reason" migration_is_blocked
tap_done
