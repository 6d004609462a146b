#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu info and npu coredump, on the three clients of while_hung.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

HANG_TIMEOUT=/sys/module/npu/parameters/hang_timeout_ms
saved_timeout=$(<$HANG_TIMEOUT)

lists_clients() {
	while_hung sh -c 'echo $PPID >pid; npu info --format json >json; npu info -d 0 >text
		npu info --clients --format csv >csv'
	expect_eq '["busy",2,2.048,1024]' \
		"$(jq -c '.devices[0] | [.state, .active_requests, .tops, .sram_kib]' json)"
	expect_eq '[["running",1,1,0,0],["queued",1,1,12288,4096],["idle",2,0,0,0]]' \
		"$(jq -c '.devices[0].clients | map([.state, .total_requests, .active_requests,
			.bytes_allocated, .bytes_freed])' json)"
	expect_match "^0,[0-9]+,$(<pid),while_hung,queued,1,1,12288,4096" "$(<csv)"
	expect_match "$(<pid) +while_hung +queued +1 +1 +12(\.0*)? KiB +4(\.0*)? KiB" "$(<text)"
}

hides_other_users() {
	expect_status 0 while_hung setpriv --reuid user1 --regid user1 --init-groups npu info -d 0
	expect_match 'busy, 2 active requests' "$stdout"
	expect_match 'none that you may see' "$stdout"
	expect_status 1 as_user user3 npu info
	expect_match render "$stderr"
}

prints_a_dump() {
	while npu coredump --dismiss; do sleep 0.1; done
	expect_status 1 npu coredump
	expect_match 'no NPU has a dump' "$stderr"

	while_hung timeout 20 sh -c "echo \$(ps -o ppid= \$PPID) >pid; echo 1 >$HANG_TIMEOUT
		until ls /sys/class/devcoredump/devcd*/data; do sleep 0.1; done"
	expect_status 1 as_user user1 npu coredump
	expect_match 'as root' "$stderr"

	expect_status 0 npu coredump -o dump --dismiss
	expect_match 'Cause.* hang: ' "$stdout"
	expect_match "Process.* while_hung, PID $(<pid)," "$stdout"
	expect_match 'Progress.* 4 of 20 tasks, 400,000 cycles' "$stdout"
	expect_match '^ *4 +pool_max' "$stdout"
	expect_eq '["hang","long",2,4]' "$(npu coredump dump --format json |
		jq -c '[.status, .model, .active_requests, .next_tasks[0].index]')"
	wait_for 20 test ! -e /sys/class/devcoredump/devcd*/data

	head -c 100 dump >short
	expect_status 1 npu coredump short
	expect_match truncated "$stderr"
	expect_status 1 npu coredump pid
	expect_match 'not a dump' "$stderr"
}

echo 20000 >$HANG_TIMEOUT
tap_test "npu info lists each client's state, requests and memory" lists_clients
tap_test "npu info hides other users' clients, and needs the render group" hides_other_users
tap_test "npu coredump prints, saves and dismisses a hang's dump" prints_a_dump
echo "$saved_timeout" >$HANG_TIMEOUT
tap_done
