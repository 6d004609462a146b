#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example of a runtime with no libnpu, built as two_layers.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

computes_and_appears_by_layer() {
	local profile

	# By hand: W1 * x is 10 -10 6 5, and relu() drops the -10.
	expect_status 0 as_user user1 two_layers
	expect_match '^y = 10 12 15 -21$' "$stdout"
	expect_eq "" "$(ldd "$(command -v two_layers)" | grep libnpu)"

	# A layer has 4 x 4 MACs and 52 bytes of constants, and the input and output 4 bytes each.
	profile=$(as_user user1 npu profile "${stdout##* }" --format json)
	expect_eq two_layers "$(jq -r .model <<<"$profile")"
	expect_eq '[["hidden",3,16,56,0],["output",3,16,52,4],["Unknown",0,0,0,0]]' \
		"$(jq -c '.layers | map([.name, .tasks, .macs, .dram_read_bytes, .dram_write_bytes])' \
			<<<"$profile")"
}

tap_test "the example computes, and npu profile shows its layers" computes_and_appears_by_layer
tap_done
