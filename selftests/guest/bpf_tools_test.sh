#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The bpftrace scripts, npuflame and npuslower, against the totals that applications report.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/observers.sh
. "$TOP/selftests/lib/observers.sh"
# shellcheck source=selftests/lib/tracers.sh
. "$TOP/selftests/lib/tracers.sh"

# profile_layers REQUEST TIMES: "LABEL CYCLES" for TIMES such requests, by "npu profile".
profile_layers() {
	npu profile "$1" --format json >profile.out
	jq -e 'any(.layers[]; .status == "fused" and .busy_cycles > 0)' profile.out >/dev/null ||
		echo "the model has no fused layer with a cost"
	jq -r --argjson times "$2" \
		'.layers[] | select(.busy_cycles > 0) | "\(.label) \(.busy_cycles * $times)"' profile.out | sort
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
	await_lines 20 two_callers npusnoop
	detach "${scripts[@]}"
	tail -n 30 "${scripts[@]}"

	cycles=$(total busy_cycles app.out)
	expect_eq "20 $cycles" "$(awk '/^[0-9]/ { n++; sum += $10 } END { print n, sum }' npusnoop)"
	expect_match " 0 +${pid[app]} +two_callers +sample_dscnn +ok " "$(<npusnoop)"

	expect_eq 20 "$(histogram_count '@queue_us[sample_dscnn]' npulat)"
	expect_eq 30 "$(histogram_count '@run_us[sample_resnet]' npulat)"

	expect_eq "$cycles" "$(sum_of '^@cycles\[sample_dscnn, ' npulayers)"
	expect_eq "$(total busy_cycles app.out other)" "$(sum_of '^@total_cycles' npulayers)"
	expect_eq "$(profile_layers "$(jq .first_id other)" 30)" \
		"$(sed -nE 's/^@cycles\[sample_resnet, [0-9]+, [A-Z_0-9]+, (.*)\]:/\1/p' npulayers | sort)"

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
	start_hammer
	npuflame -o folded -- sh -c "two_callers $MODEL 2 async >a; two_callers $MODEL 3 >b
		npu run $OTHER_MODEL --repeat 3 --format json >c"
	cat folded
	expect_eq "$(total busy_cycles a b c)" "$(sum_of . folded)" "the sum of the stacks"
	grep -v '^npu;' folded >callers
	expect_three_to_one "$(total busy_cycles a b)" callers
	# This one has libnpu as a shared library.
	expect_eq "$(total busy_cycles c)" "$(sum_of '^npu;main;.*;npu_request_submit' folded)"

	expect_eq "$(profile_layers "$(jq .first_id c)" 3)" \
		"$(sed -n 's/^npu;.*;sample_resnet;//p' folded | sort)" "the layers"
}

flame_counts_only_what_is_in_flight_as_unfinished() {
	local unfinished

	trap end_jobs EXIT
	npu run "$MODEL" --repeat 100000000 >/dev/null &
	npuflame -e requests -o folded 2 2>log
	cat log
	(($(sum_of '^npu;main;.*;sample_dscnn ' folded) > 0)) || fail "no request was seen"
	unfinished=$(sed -n 's/.*left out \([0-9]*\) requests.*/\1/p' log)
	((${unfinished:-0} <= 1)) || fail "$unfinished requests of a client at depth 1 are unfinished"
}

output_is_replaced_only_by_results() {
	local tool

	for tool in npuflame 'npuslower 0'; do
		echo precious >old
		# shellcheck disable=SC2086 # a tool with its argument
		expect_status 1 $tool -o old -- ./missing
		expect_eq precious "$(<old)" "the file after $tool"
		expect_eq old "$(ls -A)" "the folder after $tool"
	done

	npuflame -o - -- npu run "$MODEL" --format json >folded 2>app
	expect_eq "$(total busy_cycles app)" "$(sum_of . folded)"
	ln -s old link
	npuslower 0 --format json -o link -- npu run "$MODEL"
	expect_eq sample_dscnn "$(jq -r .model old)"
}

names_never_reach_the_terminal_raw() {
	local tools=(npusnoop npulat npulayers npumem) name=$'\e]0;x\a\xc2\x9b 12' tool

	cp "$(command -v two_callers)" "$name"
	npu compile "$TOP/selftests/models/sample_dscnn/model.tflite" --name "$name" -o odd.npu
	export __BPFTRACE_NOTIFY_PROBES_ATTACHED=1
	for tool in "${tools[@]}"; do
		attach "$tool" "$tool.bt"
	done
	attach npuflame npuflame -e busy_ns
	attach npuslower npuslower 0
	await_tracing PROBES_ATTACHED "${tools[@]}"
	await_tracing tracing npuflame npuslower
	as_user user1 "./$name" odd.npu 1 >app
	await_lines 1 '^[0-9]' npusnoop
	tools+=(npuflame npuslower)
	detach "${tools[@]}"

	for tool in "${tools[@]}"; do
		expect_match ']0[;:]x' "$(<"$tool")"
		expect_eq "$(<"$tool")" "$(cat -v "$tool")" "the output of $tool"
	done
	# A second number at the end of a line would be read as a second count.
	expect_match '_12 [0-9]+$' "$(<npuflame)"
	expect_eq "$(total busy_ns app)" "$(sum_of . npuflame)"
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
	local name='odd:\\x1b\[1m' leaf='a:b\\n\\xff;Unknown ' cycles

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
	# There is room for the layers of one of the two callers.
	npuflame --entries $(($(npu estimate "$MODEL" --format json | jq '.layers | length') + 1)) \
		-o folded -- two_callers "$MODEL" 25 >app 2>log
	kill -CONT "${pid[slower]}"
	detach slower
	cat log slower.log

	dropped=$(sed -n 's/.*dropped \([0-9]*\) busy_cycles .*--entries/\1/p' log)
	expect_eq "$(total busy_cycles app)" $((dropped + $(sum_of . folded)))
	expect_eq "$(total busy_cycles app)" $((dropped * 4 / (dropped < $(sum_of . folded) ? 1 : 3)))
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
	refuses 2 'use one of busy_cycles' npuflame -e nonsense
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
tap_test "npuflame counts only what is in flight as unfinished" \
	flame_counts_only_what_is_in_flight_as_unfinished
tap_test "an output is replaced only by results" output_is_replaced_only_by_results
tap_test "names never reach the terminal raw" names_never_reach_the_terminal_raw
tap_test "both tools filter by PID and cgroup" filters_pick_a_process_or_a_cgroup
tap_test "npuflame reads a deleted program, and keeps names text" \
	flame_reads_a_deleted_program_and_keeps_names_text
tap_test "npuslower names the process in the way" slower_names_the_process_in_the_way
tap_test "both tools count what they drop" drops_are_counted
tap_test "mistakes are explained" mistakes_are_explained
remove_cgroups
tap_done
