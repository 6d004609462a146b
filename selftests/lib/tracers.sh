# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Starts and stops the BPF tools, and reads their output. Source it after observers.sh.

# shellcheck disable=SC2154 # "pid" is observers.sh's

# attach NAME CMD...: a tracer, whose output goes to NAME and its messages to NAME.log.
attach() {
	trap end_jobs EXIT
	"${@:2}" >"$1" 2>"$1.log" &
	pid[$1]=$!
}

# await_tracing TEXT NAME...
await_tracing() {
	local name

	for name in "${@:2}"; do
		await "$name" "$1" "$name" "$name.log"
	done
}

# await_lines COUNT PATTERN FILE: bpftrace drops what it has not printed when it is stopped.
await_lines() {
	# shellcheck disable=SC2016 # awk's own
	wait_for "$PATIENCE" awk -v least="$1" -v pattern="$2" \
		'$0 ~ pattern { count++ } END { exit count < least }' "$3"
}

detach() {
	local name

	for name; do
		kill -INT "${pid[$name]}"
	done
	for name; do
		wait "${pid[$name]}" || fail "$name failed: $(<"$name.log")"
		! grep -A 2 'WARNING: ' "$name.log" || fail "$name has a warning"
	done
}

# sum_of PATTERN FILE: the sum of the last words of the matching lines.
sum_of() {
	local line sum=0

	while IFS= read -r line; do
		[[ ! $line =~ $1 ]] || sum=$((sum + ${line##* }))
	done <"$2"
	echo "$sum"
}

histogram_count() {
	awk -F' +[|]' -v name="$1:" '$0 == name { on = 1 } !NF { on = 0 }
		on && NF > 1 { sub(/.* /, "", $1); sum += $1 } END { print sum }' "$2"
}
