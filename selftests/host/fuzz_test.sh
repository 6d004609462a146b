#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A quick seeded pass of each fuzzer that needs no guest. "make fuzz" runs them at length.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

finds_nothing() {
	[[ $1 != qemu || -e /lab/stamps/qemu ]] || skip "QEMU is not built yet"
	expect_status 0 "$TOP/selftests/fuzz/run" --quick "$1"
	expect_match "^ok +$1 +Done [1-9]" "$stdout"
}

for file in "$TOP"/selftests/fuzz/*_fuzz.c qemu; do
	name=$(basename "$file" _fuzz.c)
	tap_test "the $name fuzzer finds nothing" finds_nothing "$name"
done
tap_done
