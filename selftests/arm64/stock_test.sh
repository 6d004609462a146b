#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The cross-built module and tools on arm64, with Debian's own binary of the driver $DRIVER.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/followed.sh
. "$TOP/selftests/lib/followed.sh"

CPU0=/sys/devices/system/cpu/cpu0/online
SAMPLE=$TOP/selftests/models/sample_resnet

driver_is_debians() {
	expect_eq aarch64 "$(uname -m)"
	expect_eq Y "$(modinfo -F intree "$DRIVER")" "built in the kernel's tree"
	expect_eq "" "$(<"/sys/module/$DRIVER/taint")" "its taint"
}

info_and_requests_show_the_device() {
	local index pid

	npu info
	index=$(index_of "$DRIVER")
	stock-load "$DRIVER" 7 2 &
	pid=$!
	wait "$pid"
	npu requests --last 20 --format json >requests.out
	cat requests.out
	expect_eq 7 "$(jq "[.requests[] | select(.pid == $pid and .device == $index and
		.comm == \"stock-load\" and .status == \"ok\")] | length" requests.out)"
}

top_shows_the_process() {
	start_rival "$DRIVER"
	expect_status 0 npu top --batch --count 3
	expect_match "$DRIVER" "$stdout"
	expect_match "^ *$rival .*stock-load" "$stdout"
}

report_has_the_recorded_jobs() {
	start_rival "$DRIVER"
	npu record -o jobs.capture -- stock-load "$DRIVER" 25 2
	expect_status 0 npu report jobs.capture
	expect_match stock-load "$stdout"
	npu report --format json jobs.capture >report.out
	cat report.out
	expect_eq 25 "$(jq .total.requests report.out)"
}

# x86 cannot take CPU 0 offline, and that is the CPU that has the system-wide count.
count_survives_its_cpu() {
	trap 'echo 1 >"$CPU0"' EXIT
	perf stat -a -x, -o stat -e npu/requests/ -- sh -ec "
		stock-load $DRIVER 10 2
		echo 0 >$CPU0
		stock-load $DRIVER 20 2"
	expect_eq 30 "$(counted requests)" "with CPU 0 gone by the end"

	perf stat -a -x, -o stat -e npu/requests/ -- sh -ec "
		stock-load $DRIVER 5 2
		echo 1 >$CPU0
		stock-load $DRIVER 6 2"
	expect_eq 11 "$(counted requests)" "with CPU 0 gone at the start"

	perf stat -a -x, -o stat -e npu/requests/ -- sh -ec "
		stock-load $DRIVER 1 1
		echo 0 >$CPU0
		stock-load $DRIVER 2 1
		echo 1 >$CPU0
		stock-load $DRIVER 4 1"
	expect_eq 7 "$(counted requests)" "with CPU 0 gone and back"
}

own_driver_runs_a_model() {
	local index

	index=$(index_of npu)
	perf stat -x, -o stat -e npu/requests/ -- npu run "$SAMPLE/model.tflite" --device "$index" \
		--input "$SAMPLE/input0.bin" --repeat 3 --output-dir .
	cmp output0.bin "$SAMPLE/output0.bin"
	expect_eq 3 "$(counted requests)" requests
}

own_driver_is_left_out() {
	test -c /dev/npu-profile
	test ! -e /sys/bus/pci/drivers/npu
}

tap_test "the guest is arm64, and $DRIVER is Debian's" driver_is_debians
tap_test "an ordinary user's task gets its own jobs beside a rival" task_gets_its_own_jobs "$DRIVER"
tap_test "perf record -g shows two callers at 3:1" samples_have_the_submitters_stack "$DRIVER"
tap_test "npu info and npu requests show the device and its jobs" info_and_requests_show_the_device
tap_test "npu top shows the process" top_shows_the_process
tap_test "npu report has the jobs that npu record saw" report_has_the_recorded_jobs
tap_test "perf stat -a keeps counting when CPU 0 goes offline" count_survives_its_cpu
if grep -qw accel /proc/devices || [[ -e /sys/class/accel ]]; then
	tap_test "our own driver gives the reference bytes" own_driver_runs_a_model
else
	tap_test "without DRM accel the module loads, and leaves our driver out" own_driver_is_left_out
fi
tap_done
