#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The device in QEMU with no guest: its properties, and DMA that a guest aims at the wrong place.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

QEMU=qemu${NPU_TEST_QEMU:+-$NPU_TEST_QEMU}

need_qemu() {
	[[ -e /lab/stamps/qemu ]] || skip "QEMU is not built yet"
	[[ -e $tap_dir/built ]] || "$TOP/tools/lab/build" "$QEMU"
	touch "$tap_dir/built"
}

# qemu STATUS ARGUMENT...: starts a stopped machine, and quits it.
qemu() {
	need_qemu
	expect_status "$1" "$TOP/build/$QEMU" -nodefaults -display none -M q35 -S -monitor stdio \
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

# survives CASE MACHINE...
survives() {
	local machine

	need_qemu
	for machine in "${@:2}"; do
		echo "on the $machine machine"
		stray_dma "$TOP/build/$QEMU" "$machine" "$1"
	done
}

# A source in which the fault is still there, but has moved.
a_patch_that_does_not_apply_stops_the_build() {
	mkdir -p accel/tcg
	echo 'other = iotlb_to_section(cpu, xlat);' >accel/tcg/cputlb.c
	expect_status 1 "$TOP/tools/lab/patch-qemu" . "$TOP/tools/lab/qemu-mmio.patch"
	expect_match 'needs qemu-mmio.patch, which does not apply' "$stderr"
	echo 'other = full->section;' >accel/tcg/cputlb.c
	expect_status 0 "$TOP/tools/lab/patch-qemu" . "$TOP/tools/lab/qemu-mmio.patch"
}

tap_test "a needed patch that does not apply stops the build" a_patch_that_does_not_apply_stops_the_build
tap_test "the properties have their defaults" properties_have_their_defaults
tap_test "a property out of range is refused" a_property_out_of_range_is_refused
tap_test "a machine that must migrate refuses the device" only_migratable_refuses_it
tap_test "DMA to ROM fails" survives rom plain iommu
tap_test "DMA to registers fails" survives registers plain iommu
tap_test "DMA to an empty address fails" survives nothing plain iommu
tap_test "DMA that the IOMMU refuses fails" survives unmapped iommu icount
tap_test "the IOMMU may read registers, or remap memory" survives iommu-tables iommu icount
tap_test "a reset stops a task's DMA at once" survives reset plain iommu
tap_done
