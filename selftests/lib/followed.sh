# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For the tests of followed devices. Source it after tap.sh.

# shellcheck disable=SC2034 # for the tests
FOLLOW=/sys/module/npu/parameters/follow
RECORD=(perf record -q --no-bpf-event --no-buildid --no-buildid-cache -m 256)

# index_of DRIVER: the number of its device.
index_of() {
	npu info --format json | jq -e ".devices[] | select(.driver == \"$1\").device"
}

# total_of DRIVER KEY: what npu info says of its device, such as .total.requests.
total_of() {
	npu info --format json | jq -r ".devices[] | select(.driver == \"$1\") | $2"
}

has_total() {
	[[ $(total_of "$1" "$2") == true ]]
}

# start_rival DRIVER: another process, $rival, gives it jobs until the test ends.
start_rival() {
	local before

	before=$(total_of "$1" .total.requests)
	trap end_jobs EXIT
	stock-load --pause 3 "$1" 1000000 2 >rival &
	rival=$!
	wait_for 120 has_total "$1" ".total.requests > $before"
}

# stat_of ARGUMENT...: perf stat, of which "counted EVENT" then prints a count.
stat_of() {
	perf stat -x, -o stat "$@"
}

counted() {
	awk -F, -v event="npu/$1/" 'index($3, event) == 1 { print $1 }' stat
}

# requests_of PID FILTER: jq on the array of that process's requests.
requests_of() {
	npu requests --pid "$1" --last 1000 --format json | jq -cr ".requests | $2"
}

# expect_near EXPECTED ACTUAL PERCENT WHAT
expect_near() {
	(($2 * 100 >= $1 * (100 - $3) && $2 * 100 <= $1 * (100 + $3))) ||
		fail "$4: $2 is not within $3% of $1"
}

task_gets_its_own_jobs() {
	start_rival "$1"
	chmod 777 .
	as_user user1 perf stat -x, -o stat -e npu/requests/,npu/busy_ns/,npu/errors/ -- \
		stock-load "$1" 40 3
	expect_eq "40 0" "$(counted requests) $(counted errors)" "requests and errors"
	(($(counted busy_ns) > 0)) || fail "no busy time"
}

samples_have_the_submitters_stack() {
	start_rival "$1"
	"${RECORD[@]}" -g -c 1 -e npu/requests/ -- stock-load "$1" 40 2
	perf script -F ip,sym >stacks
	head -n 20 stacks
	expect_eq "30 10" "$(grep -cw heavy_caller stacks) $(grep -cw light_caller stacks)" \
		"samples under the heavy and the light caller"
}
