#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A short pass of the ioctl fuzzer. "make fuzz" runs it for longer, on the debug kernel.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

tap_test "seeded ioctls, valid and spoilt, are refused or accounted for" fuzz_ioctls 1 2
tap_done
