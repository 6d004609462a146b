#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What QEMU says about the device before any guest runs.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

# qemu STATUS ARGUMENT...: starts a stopped machine, and quits it.
qemu() {
	[[ -e /lab/stamps/qemu ]] || skip "QEMU is not built yet"
	"$TOP/tools/lab/build" qemu
	expect_status "$1" "$TOP/build/qemu" -nodefaults -display none -M q35 -S -monitor stdio \
		-L /usr/share/seabios -L /usr/share/qemu "${@:2}" <<<$'info qtree\nsystem_reset\nquit'
}

properties_have_their_defaults() {
	local property

	qemu 0 -device npu
	for property in "mac-rows = 32" "mac-cols = 32" "clock-mhz = 1000" "sram-kib = 1024" \
		"dram-bytes-per-cycle = 16" "test-hooks = false"; do
		expect_match " $property\b" "$stdout"
	done
}

a_property_out_of_range_is_refused() {
	qemu 1 -device npu,sram-kib=8
	expect_match 'sram-kib is 8, but must be from 16 to 65536' "$stderr"
	qemu 1 -device npu,mac-rows=257
	expect_match 'mac-rows is 257, but must be from 1 to 256' "$stderr"
}

only_migratable_refuses_it() {
	qemu 1 -only-migratable -device npu
	expect_match 'npu cannot be migrated.*unplug' "$stderr"
}

tap_test "the properties have their defaults" properties_have_their_defaults
tap_test "a property out of range is refused" a_property_out_of_range_is_refused
tap_test "a machine that must migrate refuses the device" only_migratable_refuses_it
tap_done
