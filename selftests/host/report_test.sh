#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu report, export and diff. The expected figures follow from the head of forge_capture.c.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

SAMPLE=$TOP/selftests/formats/capture-1.0.cap
VIEWS=(process cgroup device model request layer op step range)
HOSTILE=$'="a,b"\n<script>\e[31m\xff;]]>&</script>'

# expect_report EXPECTED JQ_FILTER OPTION...
expect_report() {
	expect_eq "$1" "$(npu report "$SAMPLE" --format json "${@:3}" | jq -c "$2")" "$2"
}

every_view_adds_up() {
	local view

	for view in "${VIEWS[@]}"; do
		expect_report '[101,7,78420,78420,78420,483200,1]' '[.total.requests, .lost,
			.total.busy_cycles, (.rows | (map(.busy_cycles), map(.total),
			map(.dram_read_bytes) | add), .[-1].cumulative_share)]' --by "$view"
	done
}

groups_have_their_names() {
	local costs='[.rows[] | [.name, .total]]'

	expect_report '[["camera",78000],["audio",420]]' "$costs" --by process
	expect_report '[["/camera",78000],["/audio",420]]' "$costs" --by cgroup
	expect_report '[["accel0",78420]]' "$costs" --by device
	expect_report '[["detect",78000],["listen",420]]' "$costs" --by model
	expect_report '[["CONV_2D",52160],["ADD",26260],["Unknown",0]]' "$costs" --by op
	expect_report '[["layer2",36000],["layer1",26000]]' "$costs" --by layer --top 2
	expect_report '[["1",780],["2",780]]' "$costs" --by request --sort order --top 2
	expect_report '[["frame/infer",100,100,690000],["(none)",1,0,null],["frame",0,100,800000]]' \
		'[.rows[] | [.name, .count, .calls, .wall_p50_ns]]' --by range
	expect_report '[101,"1",1000000]' '.rows | [length, .[0].name, .[0].wall_ns]' --by step
}

statistics_and_filters() {
	local statistics='.rows[0] | [.count, .total, .mean, .p50, .p99, .max]'

	expect_report '[100,14950000,149500,149000,198000,199000]' "$statistics" --metric busy_ns
	expect_report '[10,1945000,194500,194000,199000,199000]' "$statistics" --metric busy_ns --skip 90
	expect_report 10 .total.requests --start 10ms --end 20ms
	expect_report 420 .total.busy_cycles --pid 200
	expect_report 420 .total.busy_cycles --model listen
	expect_report 0 .total.requests --device 1
}

engines_gaps_and_slowest() {
	expect_report '[99199000,15850000,83349000,98,900000]' \
		'.devices[0] | [.span_ns, .busy_ns, .idle_ns, .gaps, .gap_max_ns]'
	expect_report '["mac",60300,18120,3020]' \
		'.engines[1] | [.name, .cycles, .with_dma_cycles, .with_vector_cycles]'
	expect_report '[52,1208000,2000,155000,900000,151000,5000,"camera",2,301000]' '.slowest[0] |
		[.id, .latency_ns, .submit_ns, .queue_ns, .run_ns, .preempted_ns, .wakeup_ns,
		(.ahead[] | .comm, .requests, .busy_ns)]' --pid 200
	expect_status 0 npu report "$SAMPLE"
	expect_match '^ *52 +100 +camera +detect +2 +53 +301 us' "$stdout"
	expect_match 'lost 7 requests' "$stderr"
}

requests_without_tasks_are_unknown() {
	forge_capture flat.cap no-tasks
	expect_eq '["Unknown",78420,101]' "$(npu report flat.cap --by op --format json |
		jq -c '[.rows[0].name, .rows[0].total, .without_tasks]')"
	expect_status 0 npu diff flat.cap "$SAMPLE" --threshold 0
	expect_match 'no layers' "$stdout"
}

trace_has_every_track() {
	npu export "$SAMPLE" --to trace -o trace.json
	# The preemption cuts a request, a layer and two tasks in two.
	expect_eq '{"layer":303,"range":200,"request":102,"submit":101,"task":908}' "$(jq -c \
		'[.traceEvents[] | select(.ph == "X")] | group_by(.cat) |
		map({(.[0].cat): length}) | add' trace.json)"
	expect_eq '[101,101,100,201,1000030,"camera dma layers mac requests vector"]' "$(jq -c \
		'.traceEvents | [(("s", "f", "i", "b") as $ph |
		map(select(.ph == $ph and .cat != "lost")) | length),
		(map(select(.cat == "request"))[0].ts + 0),
		(map(select(.name == "thread_name" and .tid != 200).args.name) | sort | join(" "))]' \
		trace.json)"
	# 1600 bytes in the 160 ns of the first layer; and layers fill the time that was held.
	expect_eq '[10,15850]' "$(jq -c '.traceEvents | [(map(select(.ph == "C").args.read) | max + 0),
		(map(select(.cat == "layer").dur) | add | round)]' trace.json)"
}

stacks_add_up() {
	expect_status 0 npu export "$SAMPLE" --to folded
	expect_match '^camera \(100\);frame;infer;detect;layer2 36000$' "$stdout"
	expect_eq 78420 "$(awk '{ sum += $NF } END { print sum }' <<<"$stdout")"
	expect_status 0 npu export "$SAMPLE" --to flamegraph
	expect_match '<title>layer2: 36,000 cycles, 45.91%</title>' "$stdout"
}

page_data() {
	sed -n '/id="data">/,/^<\/script>/p' "$1" | sed '1d;$d'
}

page_is_self_contained() {
	npu export "$SAMPLE" --to html -o page.html
	expect_eq '[78420,101,2]' "$(page_data page.html | jq -c '[.total.busy_cycles,
		(.timeline.events | map(select(.[0] == "q")) | length), (.models | length)]')"
	expect_eq 0 "$(grep -cE 'https?:|src=|href=|@import' page.html)"
}

diff_gates() {
	forge_capture slower.cap slower
	expect_status 0 npu diff "$SAMPLE" "$SAMPLE" --threshold 0
	expect_status 0 npu diff "$SAMPLE" slower.cap
	expect_status 0 npu diff slower.cap "$SAMPLE" --threshold 0
	expect_status 0 npu diff "$SAMPLE" slower.cap --threshold 22
	expect_status 0 npu diff "$SAMPLE" slower.cap --threshold 10 --gate total
	expect_status 1 npu diff "$SAMPLE" slower.cap --threshold 9.9 --gate total
	expect_status 1 npu diff "$SAMPLE" slower.cap --threshold 21 --format json
	expect_eq '[["layer2",360,438]]' \
		"$(jq -c '[.rows[] | select(.verdict == "regressed") | [.name, .before, .after]]' <<<"$stdout")"
}

diff_joins_fused_layers() {
	forge_capture fused.cap fused
	expect_status 0 npu diff "$SAMPLE" fused.cap --threshold 0 --format json
	expect_eq '["0+1",420,420,"fusion differs"]' \
		"$(jq -c '.rows[0] | [.ids, .before, .after, .note]' <<<"$stdout")"
	expect_status 0 npu diff fused.cap fused.cap --format json
	expect_eq '["0",210,""]' "$(jq -c '.rows[0] | [.ids, .before, .note]' <<<"$stdout")"
}

expect_plain_text() {
	iconv -f UTF-8 -t UTF-8 "$1" >/dev/null || fail "$2 is not UTF-8"
	! LC_ALL=C grep -q $'\e' "$1" || fail "$2 has an escape code"
}

names_stay_text() {
	local view format

	forge_capture odd.cap named "$HOSTILE"
	for view in process cgroup layer op range; do
		for format in text csv json; do
			npu report odd.cap --by "$view" --format "$format" >out
			mv out "$format"
			expect_plain_text "$format" "$view in $format"
		done
		expect_eq 0 "$(grep -c '^<script>' text)" "lines that a name starts"
		expect_match $'^"\'=""a,b""$' "$(<csv)"
		jq -e '.rows[0].name | startswith("=\"a,b\"\n<script>")' json
	done
	npu report odd.cap >overview
	npu diff odd.cap odd.cap >compared
	for format in trace folded flamegraph html; do
		npu export odd.cap --to "$format" -o "$format"
	done
	for format in overview compared trace folded flamegraph html; do
		expect_plain_text "$format" "$format"
	done
	jq -e '.traceEvents | any(.name | contains("<script>\u001b[31m\ufffd"))' trace
	expect_eq '5 5 5 3 3' "$(awk -F';' '{ print NF }' folded | xargs)" "frames of each stack"
	expect_eq 1 "$(grep -c '<script' flamegraph)"
	expect_eq 1 "$(grep -c ']]>' flamegraph)"
	expect_eq 4 "$(grep -cE '</?script' html)"
	page_data html | jq -e '.description | endswith("</script>")'
}

cut_capture_warns() {
	head -c -150 "$SAMPLE" >cut.cap
	expect_status 0 npu report cut.cap --format json
	expect_match 'incomplete' "$stderr"
	expect_eq '[76,false]' "$(jq -c '[.total.requests, .complete]' <<<"$stdout")"
}

mistakes_are_named() {
	: >empty
	expect_status 1 npu report empty
	expect_match 'is empty' "$stderr"
	expect_status 1 npu report .
	expect_match 'is a directory' "$stderr"
	expect_status 1 npu report "$TOP/selftests/models/sample_dscnn/model.tflite"
	expect_match 'not a capture' "$stderr"
	expect_status 2 npu report "$SAMPLE" --by layer --metric queue_ns
	expect_status 2 npu export "$SAMPLE" -o out
	expect_status 2 npu diff "$SAMPLE"
	expect_status 2 npu record -o out --pid 1 --cgroup /

	cp "$SAMPLE" copy.cap
	expect_status 1 npu export copy.cap --to html -o copy.cap
	cmp copy.cap "$SAMPLE"
	echo old >out
	expect_status 1 prlimit --fsize=4096 npu export "$SAMPLE" --to trace -o out
	expect_eq 'old copy.cap empty out' "$(<out) $(find . -type f -printf '%f\n' | sort | xargs)"
}

tap_test "every view of the committed sample adds up to its total" every_view_adds_up
tap_test "groups have their names and costs" groups_have_their_names
tap_test "statistics, --skip and filters" statistics_and_filters
tap_test "engines, idle gaps and the slowest request" engines_gaps_and_slowest
tap_test "requests without tasks are Unknown" requests_without_tasks_are_unknown
tap_test "the trace has every track" trace_has_every_track
tap_test "folded stacks and the flame graph add up" stacks_add_up
tap_test "the HTML report is self-contained" page_is_self_contained
tap_test "diff exits with 1 past the threshold" diff_gates
tap_test "diff joins layers whose fusion differs" diff_joins_fused_layers
tap_test "names stay text in every output" names_stay_text
tap_test "a cut capture opens with a warning" cut_capture_warns
tap_test "mistakes are named and nothing is lost" mistakes_are_named
tap_done
