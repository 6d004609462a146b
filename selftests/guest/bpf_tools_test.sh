#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The bpftrace scripts, npuflame and npuslower, against the totals that applications report.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/observers.sh
. "$TOP/selftests/lib/observers.sh"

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

detach() {
	local name

	for name; do
		kill -INT "${pid[$name]}"
	done
	for name; do
		wait "${pid[$name]}" || fail "$name failed: $(<"$name.log")"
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

scripts_add_up() {
	local scripts=(npusnoop npulat npulayers npumem) cycles

	start_gated app two_callers "$MODEL" 5 gated
	export __BPFTRACE_NOTIFY_PROBES_ATTACHED=1
	attach npusnoop npusnoop.bt "${pid[app]}"
	attach npulat npulat.bt
	attach npulayers npulayers.bt 100
	attach npumem npumem.bt
	await_tracing PROBES_ATTACHED "${scripts[@]}"
	npu run "$OTHER_MODEL" --repeat 30 --depth 2 --format json >other &
	pid[other]=$!
	release app
	wait "${pid[other]}"
	detach "${scripts[@]}"
	tail -n 30 "${scripts[@]}"

	cycles=$(total busy_cycles app.out)
	expect_eq "20 $cycles" "$(awk '/^[0-9]/ { n++; sum += $10 } END { print n, sum }' npusnoop)"
	expect_match " 0 +${pid[app]} +two_callers +sample_dscnn +ok " "$(<npusnoop)"

	expect_eq 20 "$(histogram_count '@queue_us[sample_dscnn]' npulat)"
	expect_eq 30 "$(histogram_count '@run_us[sample_resnet]' npulat)"

	expect_eq "$cycles" "$(sum_of '^@cycles\[sample_dscnn, ' npulayers)"
	expect_eq "$(total busy_cycles app.out other)" "$(sum_of '^@total_cycles' npulayers)"
	expect_match '^@cycles\[sample_dscnn, 0, CONV_2D, dscnn_1/stem_1/Relu' "$(<npulayers)"

	expect_eq "$(total dram_read_bytes app.out)" \
		"$(sum_of "^@read_bytes\[two_callers, ${pid[app]}\]" npumem)"
	expect_eq "$(total dram_write_bytes app.out other)" "$(sum_of '^@write_bytes' npumem)"
}

# expect_three_to_one TOTAL FILE
expect_three_to_one() {
	expect_eq "$1" "$(sum_of . "$2")" "the sum of the stacks"
	expect_eq $(($1 * 3 / 4)) "$(sum_of '^two_callers;main;heavy_caller;' "$2")" heavy_caller
	expect_eq $(($1 / 4)) "$(sum_of '^two_callers;main;light_caller;' "$2")" light_caller
}

flame_joins_submitters_with_layers() {
	local stem

	start_hammer
	npuflame -o folded -- sh -c "two_callers $MODEL 2 async >a; two_callers $MODEL 3 >b
		npu run $MODEL --format json >c"
	cat folded
	expect_eq "$(total busy_cycles a b c)" "$(sum_of . folded)" "the sum of the stacks"
	grep -v '^npu;' folded >callers
	expect_three_to_one "$(total busy_cycles a b)" callers
	# This one has libnpu as a shared library.
	expect_eq "$(total busy_cycles c)" "$(sum_of '^npu;main;.*;npu_request_submit' folded)"

	stem=$(npu profile "$(jq .first_id c)" --format json |
		jq '.layers[] | select(.id == 0).busy_cycles')
	expect_eq $((21 * stem)) "$(sum_of ';sample_dscnn;dscnn_1/stem_1/Relu ' folded)" "the first layer"
}

filters_pick_a_process_or_a_cgroup() {
	local tools=(flame_pid flame_cgroup slower_pid slower_cgroup)

	make_cgroups pod/a
	start_hammer
	start_gated inside in_cgroup pod/a two_callers "$MODEL" 2 gated
	start_gated outside two_callers "$MODEL" 3 async gated
	attach flame_pid npuflame -p "${pid[outside]}" -e dram_read_bytes
	attach flame_cgroup npuflame --cgroup "$CGROUPS/pod"
	attach slower_pid npuslower 0 -p "${pid[outside]}" --format csv
	attach slower_cgroup npuslower 0 --cgroup "${CGROUPS##*/}/pod" --format json
	await_tracing tracing "${tools[@]}"
	release inside
	release outside
	# These two end with their process.
	wait "${pid[flame_pid]}"
	wait "${pid[slower_pid]}"
	detach flame_cgroup slower_cgroup

	expect_three_to_one "$(total dram_read_bytes outside.out)" flame_pid
	expect_three_to_one "$(total busy_cycles inside.out)" flame_cgroup
	expect_eq "12 $(total busy_ns outside.out) $(total queue_ns outside.out)" \
		"$(awk -F, 'NR > 1 { run += $14; queue += $13 } END { print NR - 1, run, queue }' slower_pid)"
	expect_eq "[8,$(total busy_ns inside.out),[${pid[inside]}]]" \
		"$(jq -sc '[length, (map(.run_ns) | add), (map(.pid) | unique)]' slower_cgroup)"
}

flame_reads_a_deleted_program_and_keeps_names_text() {
	local name='odd\?\?\[1m' leaf='a\?b\?\?;Unknown ' cycles

	objcopy --redefine-sym heavy_caller=_ZN3app5heavyEi --strip-symbol light_caller \
		"$(command -v two_callers)" $'odd;\e[1m'
	npu compile "$TOP/selftests/models/sample_dscnn/model.tflite" --strip --name $'a;b\n\xff' \
		-o stripped.npu
	start_gated app $'./odd;\e[1m' stripped.npu 50 gated
	rm $'odd;\e[1m'
	attach folded npuflame
	await_tracing tracing folded
	release app
	detach folded
	cat folded

	cycles=$(total busy_cycles app.out)
	expect_eq $((cycles * 3 / 4)) "$(sum_of "^$name;main;app::heavy\(int\);.*;$leaf" folded)"
	expect_eq $((cycles / 4)) "$(sum_of "^$name;main;\[$name\];.*;$leaf" folded)"
}

slower_names_the_process_in_the_way() {
	local name=$'=hog"\e' slow

	attach json npuslower 20ms --format json
	attach text npuslower 20
	await_tracing tracing json text
	start_gated victim two_callers "$MODEL" 1 gated
	start_gated hog hold_device 0 1000000 2 0 "$name"
	# Behind a higher priority, each request gets its turn after 100 ms.
	release victim
	release hog
	detach json text

	cat json
	slow=$(jq -sc "map(select(.pid == ${pid[victim]}))" json)
	expect_eq "[4,$(total queue_ns victim.out),$(total busy_ns victim.out)]" \
		"$(jq -c '[length, (map(.queue_ns) | add), (map(.run_ns) | add)]' <<<"$slow")"
	expect_eq "[[${pid[hog]},\"=hog\\\"?\",true]]" \
		"$(jq -c 'map(.held_by[0] | [.pid, .comm, .ns > 20000000]) | unique' <<<"$slow")"
	jq -se 'all(.total_ns >= 20000000 and
		.total_ns == .submit_ns + .queue_ns + .run_ns + .preempted_ns and
		.queue_ns + .preempted_ns == .idle_ns + .unknown_ns + (.held_by | map(.ns) | add // 0))' json
	expect_match "two_callers +sample_dscnn +ok .* =hog\"\?\[${pid[hog]}\]:[0-9.]+ .*idle:" "$(<text)"
}

drops_are_counted() {
	local dropped

	attach slower npuslower 0 --buffer 4 --format json
	await_tracing tracing slower
	kill -STOP "${pid[slower]}"
	npuflame --entries 3 -o folded -- two_callers "$MODEL" 25 >app 2>log
	kill -CONT "${pid[slower]}"
	detach slower
	cat log slower.log

	dropped=$(sed -n 's/.*dropped \([0-9]*\) busy_cycles .*--entries/\1/p' log)
	expect_eq "$(total busy_cycles app)" $((dropped + $(sum_of . folded)))
	expect_eq 3 "$(wc -l <folded)" lines
	dropped=$(sed -n 's/.*dropped \([0-9]*\) slow requests.*/\1/p' slower.log)
	((dropped > 0)) || fail "npuslower reported no drops"
	expect_eq 100 $((dropped + $(wc -l <slower)))
}

# refuses STATUS MESSAGE CMD...
refuses() {
	expect_status "$1" "${@:3}"
	expect_match "$2" "$stderr"
}

mistakes_are_explained() {
	refuses 2 'give a THRESHOLD' npuslower
	refuses 2 'must be a time .*"5x"' npuslower 5x
	refuses 2 'must be text, csv or json' npuslower 5 --format xml
	refuses 2 'use one of busy_cycles' npuflame -e requests
	refuses 2 'must be a whole number .*"-1"' npuflame -p -1
	refuses 2 'a command goes after --' npuflame ./app
	refuses 1 'no process 4194303' npuflame -p 4194303
	refuses 1 '"/tmp" is not a cgroup' npuflame --cgroup /tmp
	refuses 1 "host's PIDs" unshare --pid --fork npuflame -- true
	refuses 1 'as root' as_user user1 npuslower 5
	refuses 1 'cannot write /no/such' npuslower 5 -o /no/such
	refuses 1 'cannot write /dev/full: No space' npuslower 5 -o /dev/full
	refuses 1 'cannot run ./missing' npuslower 5 -- ./missing
	refuses 1 'false exited with status 1' npuslower 5 -- false
	refuses 0 'no request' npuflame 0.1
}

tap_test "the four scripts add up" scripts_add_up
tap_test "npuflame joins submitters with layers" flame_joins_submitters_with_layers
tap_test "both tools filter by PID and cgroup" filters_pick_a_process_or_a_cgroup
tap_test "npuflame reads a deleted program, and keeps names text" \
	flame_reads_a_deleted_program_and_keeps_names_text
tap_test "npuslower names the process in the way" slower_names_the_process_in_the_way
tap_test "both tools count what they drop" drops_are_counted
tap_test "mistakes are explained" mistakes_are_explained
remove_cgroups
tap_done
