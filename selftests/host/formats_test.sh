#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The samples of version 1.1, which a guest wrote. report_test and commands_test open those of 1.0.
#
# The capture has 3 runs of model-1.0.npu, 4 jobs of patched ethosu and annotated_jobs, beside a
# process that was not recorded. The figures are those that npu run and stock-load printed.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

FORMATS=$TOP/selftests/formats

report() {
	npu report "$FORMATS/capture-1.1.cap" --format json "${@:2}" | jq -c "$1"
}

capture_opens_whole() {
	expect_eq '[true,17,0,0]' "$(report '[.complete, .total.requests, .lost, .damaged]')"
	expect_eq '[["npu",3,1986,30336,6186],["mock_queue",10,null,null,null],["ethosu",4,2000000,null,14080000]]' \
		"$(report '[.sources[] | [.driver, (.total | .requests, .busy_cycles, .macs, .dram_read_bytes)]]')"
	expect_eq '[6,3]' "$(report '[.rows[] | select(.name == ("detect", "track")).requests]' --by range)"
	expect_eq '[false,true,false]' "$(report '[.devices[].others_ns > 0]')"
}

raw_profile_opens_whole() {
	local decode=(npu decode "$FORMATS/model-1.0.npu" "$FORMATS/profile-1.1.raw")

	expect_match '^Format +raw profile 1.1$' "$("${decode[@]}" --level raw)"
	expect_eq '[0,405,26,98,12,0,0,0,0,94,27,0,0]' \
		"$("${decode[@]}" --format json | jq -c '[.layers[].busy_cycles]')"
}

tap_test "the capture of version 1.1 opens whole" capture_opens_whole
tap_test "the raw profile of version 1.1 opens whole" raw_profile_opens_whole
tap_done
