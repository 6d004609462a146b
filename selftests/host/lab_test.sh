#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The guest runner and the test runner: a failure must never come out as a pass.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

# lab STATUS ARGUMENT...
lab() {
	[[ -e /lab/stamps/qemu && -e /lab/stamps/stable ]] || skip "QEMU is not built yet"
	expect_status "$1" "$TOP/tools/lab/run" --no-module --devices 0 "${@:2}"
}

wrong_usage_is_refused() {
	local options words

	for options in "--devices many" "--devices 17" "--device-opt sram" "--kernel 5.4" --frob \
		"--share /nowhere" "--share /usr" "--icount --accel kvm" --timeout true; do
		read -ra words <<<"$options"
		expect_status 2 "$TOP/tools/lab/run" "${words[@]}"
		expect_eq "" "$stdout" "stdout of $options"
		expect_match "${words[0]#--}" "$stderr"
	done
}

streams_status_and_shares_pass_through() {
	mkdir "a, ü" here
	cd here
	lab 42 --share "../a, ü" -- sh -c \
		'seq 100000; echo "$1" >/dev/stderr; pwd >"../a, ü/pwd"; sleep 999 & exit 42' - "it's \$HOME"
	expect_eq "$(seq 100000 | cksum)" "$(cksum <<<"$stdout")" stdout
	expect_eq "it's \$HOME" "$(tail -n 1 <<<"$stderr")" stderr
	expect_eq "$PWD" "$(<"../a, ü/pwd")" "the guest's folder"
}

kernel_warning_fails_the_run() {
	lab 125 -- sh -c 'echo "<4>WARNING: CPU: 0 PID: 1 at made/up.c:1" >/dev/kmsg'
	expect_match 'made/up\.c:1' "$stderr"
}

hung_guest_times_out() {
	lab 124 --timeout 2 -- sleep 999
	expect_match 'timed out after 2 s' "$stderr"
}

# counts EXPECTED SCRIPT
counts() {
	echo "$2" >case.sh
	: >results
	NPU_TEST_TIMEOUT=1 "$TOP/selftests/lib/run-programs" ./results host case.sh --
	expect_eq "$1" "$(cut -d' ' -f1-3 results)" "passed, failed and skipped of '$2'"
}

tap_is_counted() {
	counts "1 1 1" 'echo 1..3; echo ok 1; echo not ok 2; echo "ok 3 # SKIP"; exit 1'
	counts "0 0 1" 'echo "1..0 # SKIP no device"; exit 4'
	counts "1 1 0" 'echo 1..2; echo ok 1'
	counts "1 1 0" 'echo 1..1; echo ok 1; exit 3'
	counts "1 1 0" 'echo 1..1; echo ok 1; sleep 9'
	counts "0 1 0" true
	counts "0 1 0" ". '$TOP/selftests/lib/tap.sh'; t() { false; true; }; tap_test t t; tap_done"
}

a_program_builds_against_the_checkout() {
	local flags

	read -ra flags < <(PKG_CONFIG_PATH=$TOP/build/lib/pkgconfig pkg-config --cflags --libs libnpu)
	cc -Wall -Werror "$TOP/tools/package/examples/summarise.c" "${flags[@]}" -o summarise
	cc -Wall -Werror -fsyntax-only "${flags[@]}" -xc - <<<'#include <npu/npu_isa.h>'
	expect_status 0 env -u LD_LIBRARY_PATH ./summarise "$TOP/selftests/formats/capture-1.0.cap"
}

tap_test "a program builds against the checkout with pkg-config" a_program_builds_against_the_checkout
tap_test "wrong usage is refused" wrong_usage_is_refused
tap_test "streams, status and shares pass through" streams_status_and_shares_pass_through
tap_test "a kernel warning fails the run" kernel_warning_fails_the_run
tap_test "a hung guest times out" hung_guest_times_out
tap_test "TAP is counted, and a broken program fails" tap_is_counted
tap_done
