# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# TAP for shell tests.
#
#	. "$(dirname "$0")/../lib/tap.sh"
#
#	refuses_a_folder() {
#		expect_status 1 npu run /
#		expect_match 'directory' "$stderr"
#	}
#
#	tap_test "a folder is refused" refuses_a_folder
#	tap_done
#
# A test runs in a subshell under "set -e -o pipefail", in an empty folder of its own. Its output
# is shown only if it fails. $TOP is the checkout.

# shellcheck disable=SC2034 # for the tests
TOP=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
TAP_SKIP=77
tap_count=0
tap_failures=0
tap_dir=$(mktemp -d)
chmod 755 "$tap_dir"
trap 'rm -rf "$tap_dir"' EXIT
echo "TAP version 13"

# tap_test NAME CMD...; never call it as a condition, which would turn "set -e" off.
tap_test() {
	local name=$1 dir status
	shift

	dir=$tap_dir/$((++tap_count))
	mkdir "$dir"
	set +e
	(
		set -eE -o pipefail
		trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
		cd "$dir"
		"$@"
	) >"$dir.log" 2>&1
	status=$?
	if ((status == 0)); then
		echo "ok $tap_count $name"
	elif ((status == TAP_SKIP)); then
		echo "ok $tap_count $name # SKIP $(tail -n 1 "$dir.log")"
	else
		sed 's/^/# /' "$dir.log"
		echo "not ok $tap_count $name"
		tap_failures=$((tap_failures + 1))
	fi
}

tap_done() {
	echo "1..$tap_count"
	exit $((tap_failures > 0))
}

# The rest is for use inside a test.

skip() {
	echo "$*"
	exit "$TAP_SKIP"
}

fail() {
	echo "$*" >&2
	exit 1
}

need_models() {
	[[ -d ${NPU_TEST_MODELS:-} ]] || skip "NPU_TEST_MODELS is not set"
}

# expect_eq EXPECTED ACTUAL [WHAT]
expect_eq() {
	[[ $1 == "$2" ]] || fail "${3:-value}: expected '$1', got '$2'"
}

# expect_match EXTENDED_REGEX TEXT
expect_match() {
	grep -qE -e "$1" <<<"$2" || fail "nothing matches '$1' in: $2"
}

# expect_status STATUS CMD...: leaves CMD's output in $stdout and $stderr.
expect_status() {
	local expected=$1 status=0
	shift

	"$@" >"$tap_dir/stdout" 2>"$tap_dir/stderr" || status=$?
	stdout=$(tr -d '\0' <"$tap_dir/stdout")
	stderr=$(<"$tap_dir/stderr")
	((status == expected)) || fail "'$*' exited with $status, not $expected: $stdout $stderr"
}

# wait_for SECONDS CMD...: waits until CMD succeeds.
wait_for() {
	local deadline=$((SECONDS + $1))
	shift

	until "$@"; do
		((SECONDS < deadline)) || fail "timed out waiting for: $*"
		sleep 0.1
	done
}

# Ends what a test has left in the background.
end_jobs() {
	local job

	for job in $(jobs -p); do
		kill "$job" 2>/dev/null || true
	done
	wait
}

# as_user NAME CMD...: in the guest, user1 and user2 are in the render group and user3 is not.
as_user() {
	setpriv --reuid "$1" --regid "$1" --init-groups -- "${@:2}"
}
