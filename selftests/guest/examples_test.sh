#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Runs the manual's examples, each as the user whose prompt it has. What an example leaves to its
# reader is filled in: files, an application, a PID, a cgroup and a request's ID.
#
# lab: --alone --only stable

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/observers.sh
. "$TOP/selftests/lib/observers.sh"

# What is run in a guest. The other examples build, install or boot.
PROGRAMS='npu|perf|bpftrace|npuflame|npuslower|npu[a-z]+[.]bt|grep|cd|for|[.]/app'

# Examples that cannot be run, or that show a refusal. The test named covers each.
NOT_RUN=(
	'^cd /usr/share/npu' # tools/package/test-installed
	'tflite/refused/'     # commands_test
)

# Examples that go on until they are interrupted, unless they also match BOUNDED.
ENDLESS='^(npu (top|metrics|record)|npuflame|npuslower|perf top)( |$)'
BOUNDED=' (-- |--count|-n |--duration|--list|--once)'

FILES=$tap_dir/files
SAMPLE=$TOP/selftests/models/sample_resnet

make_files() {
	local name

	mkdir -p "$FILES" /sys/fs/cgroup/{system.slice/camera,batch}.service
	cd "$FILES"
	cp "$SAMPLE/model.tflite" "$MODEL" .
	cp model.tflite resnet.tflite
	cp "$SAMPLE/input0.bin" image.bin
	npu compile resnet.tflite -o resnet.npu >/dev/null
	printf '#!/bin/sh\nexec npu run resnet.npu --repeat 5\n' >app
	chmod +x app
	cp app my-app
	npu record -o app.cap -- ./app >/dev/null
	for name in main branch; do
		cp app.cap "$name".cap
	done
}

# Whether the process $1 has caught or blocked SIGTERM, or has ended.
takes_sigterm() {
	local key mask

	[[ -e /proc/$1/status ]] || return 0
	[[ $(<"/proc/$1/comm") == @(npu*|perf) ]] || return 1
	while read -r key mask; do
		[[ $key != Sig@(Cgt|Blk): ]] || ((!(0x$mask >> 14 & 1))) || return 0
	done <"/proc/$1/status"
	return 1
}

# run_example PROMPT COMMAND
run_example() {
	local command=$2 become=() job

	[[ $1 == '#' ]] || become=(setpriv --reuid user1 --regid user1 --init-groups --)
	if [[ $command == 'cd '* ]]; then
		$command
	elif [[ $command == npu+([a-z]).bt* ]]; then
		"${become[@]}" bash -c "$command -c '$(command -v npu) run resnet.npu'"
	elif [[ $command =~ $ENDLESS && ! $command =~ $BOUNDED ]]; then
		"${become[@]}" bash -c "exec $command" &
		job=$!
		wait_for "$PATIENCE" takes_sigterm "$job"
		kill "$job" || true
		wait "$job"
	else
		"${become[@]}" bash -o pipefail -c "$command"
	fi
}

# fill_in COMMAND REQUEST
fill_in() {
	sed -E -e "s/(npu profile) ([0-9]+|ID)/\1 $2/" \
		-e "s/( -p| --pid) ([0-9]+|PID)/\1 ${pid[app]}/" \
		-e 's/--duration [0-9a-z]+/--duration 0.5/' \
		-e 's/python3 classify.py/.\/app/' \
		-e "s|(npu run) dscnn.npu|\1 $MODEL|" <<<"$1"
}

examples_of() {
	awk -v programs="$PROGRAMS" -f "$TOP/selftests/lib/examples.awk" "$1"
}

page_works() {
	local line prompt command pattern request log=$PWD.out failures=0

	cp -r "$FILES/." .
	# An example that records a capture must not find it there already.
	for command in $(grep -oP 'npu record .*-o \K[\w.]+' "$1" || true); do
		rm -f "$command"
	done
	chown -R user1 .
	request=$(as_user user1 npu run resnet.npu --format json | jq .last_id)
	start_gated app setpriv --reuid user1 --regid user1 --init-groups two_callers "$MODEL" 1 gated

	while read -r -u 3 line prompt command; do
		for pattern in "${NOT_RUN[@]}"; do
			[[ ! $command =~ $pattern ]] || continue 2
		done
		command=$(fill_in "$command" "$request")
		if ! run_example "$prompt" "$command" >"$log" 2>&1 </dev/null ||
			grep -q '<not supported>' "$log"; then
			echo "${1#"$TOP"/}:$line: $prompt $command"
			tail -n 12 "$log"
			failures=$((failures + 1))
		fi
	done 3< <(examples_of "$1")
	release app
	((failures == 0))
}

the_pages_have_examples() {
	local page

	for page in tutorial perf bpf; do
		(($(examples_of "$TOP/docs/guides/$page.md" | wc -l) >= 4)) ||
			fail "too few examples were found in $page.md"
	done
}

tap_test "the examples are found" the_pages_have_examples
tap_test "the files that they name are made" make_files
for page in "$TOP"/README.md "$TOP"/docs/{guides,internals,reference}/*.md; do
	[[ -z $(examples_of "$page") ]] || tap_test "${page#"$TOP"/}" page_works "$page"
done
tap_done
