#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# No released ioctl, structure, event number, register or function has changed. The tracepoints'
# fields need a kernel, and are in selftests/guest/tracepoints_test.c.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

# broken_in CHECKOUT RELEASE: prints the facts of that release which no longer hold.
broken_in() {
	"$TOP/selftests/abi/list" "$1" >today
	LC_ALL=C comm -13 today "$2"
}

release_holds() {
	broken_in "$TOP" "$1" >broken
	[[ ! -s broken ]] || fail "these have changed: $(<broken)"
}

new_symbols_join_no_old_release() {
	"$TOP/selftests/abi/list" "$TOP" | grep '@@LIBNPU_1\.0$' | diff - <(grep ^symbol "$TOP/selftests/abi/1.0.txt")
}

a_change_is_noticed() {
	mkdir -p copy/{drivers/accel/npu,tools/lib}
	cp -r "$TOP/uapi" copy
	cp -r "$TOP/tools/lib/include" copy/tools/lib
	cp "$TOP/drivers/accel/npu/npu_regs.h" copy/drivers/accel/npu
	ln -s "$TOP/build" copy
	sed -i 's/NPU_COUNTER_ERRORS = 16/NPU_COUNTER_ERRORS = 17/' copy/uapi/npu_counters.h
	sed -i 's/^\tDRM_NPU_CANCEL,/\tDRM_NPU_NEW,\n&/; s/^struct drm_npu_wait {/& __u64 new;/' \
		copy/uapi/npu_accel.h

	broken_in copy "$TOP/selftests/abi/1.0.txt" >broken
	expect_match '^constant NPU_COUNTER_ERRORS 16$' "$(<broken)"
	expect_match '^constant DRM_IOCTL_NPU_CANCEL ' "$(<broken)"
	expect_match '^member drm_npu_wait __u64 deadline_ns ' "$(<broken)"
}

for release in "$TOP"/selftests/abi/*.txt; do
	tap_test "release $(basename "$release" .txt) holds" release_holds "$release"
done
tap_test "new symbols join no old release" new_symbols_join_no_old_release
tap_test "a change is noticed" a_change_is_noticed
tap_done
