#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu limit, the exporter, and tenants in the other commands.
# lab: --only latest,debug

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"
# shellcheck source=selftests/lib/observers.sh
. "$TOP/selftests/lib/observers.sh"
# shellcheck source=selftests/lib/exporter.sh
. "$TOP/selftests/lib/exporter.sh"

ROOT=${CGROUPS#/sys/fs/cgroup}

# job CGROUP USER N
job() (
	make_cgroups "$1"
	in_cgroup "$1" setpriv --reuid "$2" --regid "$2" --init-groups \
		npu run "$MODEL" --device 0 --repeat "$3" >/dev/null
)

requests_in() {
	sed -n "s,^npu_cgroup_requests_total{.*cgroup=\"$ROOT/$1\".* ,,p"
}

limits_are_set_listed_and_reset() {
	make_cgroups a
	npu limit --cgroup "$CGROUPS/a" --weight 250
	expect_match "^$ROOT/a +250 +12.5%$" "$(npu limit --cgroup "${ROOT#/}/a/" --max 12.5%)"
	expect_eq "[[\"$ROOT/a\",250,12.5]]" \
		"$(as_user user1 npu limit --format json | jq -c '.limits | map(select(.cgroup | test("observers")) | [.cgroup, .weight, .max_percent])')"
	expect_status 1 as_user user1 npu limit --cgroup "$ROOT/a" --reset
	expect_match CAP_SYS_ADMIN "$stderr"
	expect_match "^$ROOT/a,[0-9]+,100,$" "$(npu limit --cgroup "$ROOT/a" --reset --format csv | tr -d '\r')"
	expect_status 1 npu limit --cgroup "$ROOT/absent" --max 5
	expect_match 'not a cgroup' "$stderr"
}

# 40 ms of work at 10% takes 300 ms once the 10 ms that are saved up have gone.
time_under_a_cap_is_shown_everywhere() {
	local ns

	make_cgroups capped
	npu limit --cgroup "$ROOT/capped" --max 10
	npu record -o capped.cap -- npuslower 0 --format json -o slow.json -- \
		sh -c "echo 0 >$CGROUPS/capped/cgroup.procs && echo | sharing_app 40000"
	npu requests --cgroup "$ROOT/capped" --format json | jq '.requests[0]' >request.json
	ns=$(jq .latency_throttled_ns request.json)
	((ns > 100000000)) || fail "it was held back for only $ns ns"
	expect_eq "$ns" "$(jq .throttled_ns slow.json)" "npuslower"
	expect_eq "$(jq -c '[.throttled_ns, .latency_queue_ns, .latency_preempted_ns]' request.json)" \
		"$(npu report capped.cap --format json | jq -c '.slowest[0] | [.throttled_ns, .queue_ns, .preempted_ns]')"
	expect_match 'throttled [0-9.]+ m?s' "$(COLUMNS=200 npu profile "$(jq .id request.json)" --level request)"
}

top_and_report_go_by_tenant() {
	local watchers=() by

	trap end_jobs EXIT
	make_cgroups web/{1,2} batch
	npu limit --cgroup "$ROOT/web" --max 90
	npu limit --cgroup "$ROOT/web/1" --weight 7
	for by in cgroup user; do
		npu top --by "$by" --format json --period 500ms >"$by.json" &
		watchers+=($!)
	done
	setpriv --reuid user1 --regid user1 --init-groups npu metrics --cgroup "$ROOT/web" --device 0 \
		--format json --period 500ms >own.json 2>own.err &
	watchers+=($!)
	wait_for 60 test -s cgroup.json -a -s user.json -a -s own.json
	export -f job make_cgroups in_cgroup
	CGROUPS=$CGROUPS MODEL=$MODEL npu record -o all.cap -- \
		bash -c 'job web/1 user1 1; job web/1 user2 2; job web/2 user1 4; job batch user1 8'
	kill "${watchers[@]}"
	wait "${watchers[@]}"
	rmdir "$CGROUPS/web/2"

	expect_eq '[[8,100,null],[3,7,90],[4,100,90]]' "$(jq -cs '[.[].cgroups[] | select(.latency_p99_ns > 0)] |
		group_by(.cgroup) | map([(map(.requests) | add), .[0].weight, .[0].max_percent])' cgroup.json)"
	expect_eq '[["user1",13],["user2",2]]' "$(jq -cs '[.[].users[] | select(.requests > 0)] |
		group_by(.uid) | map([.[0].user, (map(.requests) | add)])' user.json)"
	expect_eq 5 "$(jq -s 'map(.requests) | add' own.json)" "the user's own requests"
	expect_match 'only your own' "$(<own.err)"
	expect_eq '[["user1",5],["user2",2]]' \
		"$(npu report all.cap --cgroup "$CGROUPS/web/" --by user --format json | jq -c '.rows | map([.name, .count])')"
	expect_eq 4 "$(npu requests --cgroup "$ROOT/web/2" --format json | jq '.requests | length')"
	expect_status 0 npu requests --cgroup "$ROOT/we" --format csv
	expect_match 'not a cgroup' "$stderr"
}

each_scraper_first_sees_a_series_at_zero() {
	job old root 2
	start_exporter
	scrape -A second >/dev/null
	job new root 3
	rmdir "$CGROUPS/new"
	scrape >first
	expect_eq '2 0' "$(requests_in old <first) $(requests_in new <first)"
	expect_eq 3 "$(scrape | requests_in new)"
	expect_eq '0 3' "$(scrape -A second | requests_in new) $(scrape -A second | requests_in new)"

	expect_match "^127.0.0.1:$PORT$" "$(ss -Hltn "sport = :$PORT" | awk '{ print $4 }')"
	expect_status 22 scrape -X POST
	expect_status 22 scrape --request-target /
	expect_status 1 npu metrics --listen "$PORT"
	expect_match 'already in use' "$stderr"
}

paths_give_labels() {
	local id pod=0a1b2c3d-1111-2222-3333-444455556666 path
	local -A labels

	printf -v id 'c%063d' 7
	labels=(
		[system.slice/camera.service/worker]='unit="camera.service"'
		[docker/$id]="container=\"$id\""
		[kubepods/burstable/pod$pod/$id]="container=\"$id\",pod=\"$pod\""
		[kubepods.slice/kubepods-pod${pod//-/_}.slice/crio-$id.scope]="unit=\"crio-$id.scope\",container=\"$id\",pod=\"$pod\""
		[lxc.payload.box/init.scope]='unit="init.scope",container="box"'
	)
	for path in "${!labels[@]}"; do
		job "$path" root 1
	done
	npu metrics --prometheus - --period 1ms --count 1 >all.prom
	for path in "${!labels[@]}"; do
		grep -F "npu_cgroup_requests_total{device=\"accel0\",cgroup=\"$ROOT/$path\",${labels[$path]}} 1" all.prom
	done
}

the_file_survives_a_full_disk_and_a_stop() {
	local exporter

	trap 'end_jobs; umount disk' EXIT
	mkdir disk
	mount -t tmpfs -o size=8M none disk
	npu metrics --prometheus disk/npu.prom --period 200ms 2>errors &
	exporter=$!
	wait_for 60 grep -qs '^npu_device_up.* 1$' disk/npu.prom
	until grep -q 'No space' errors; do
		cat /dev/zero >>disk/filler 2>/dev/null || kill -0 "$exporter"
	done
	job during root 6
	rm disk/filler
	wait_for 60 grep -q "^npu_cgroup_requests_total.*/during.* 6$" disk/npu.prom
	grep '^npu_exporter_failed_writes_total [1-9]' disk/npu.prom

	kill -HUP "$exporter"
	wait "$exporter"
	expect_eq 6 "$(requests_in during <disk/npu.prom)"
	expect_eq '' "$(grep -E '^npu_device_(up|utilization)' disk/npu.prom || true)"
}

tap_test "limits are set, listed and reset" limits_are_set_listed_and_reset
tap_test "time under a cap is shown everywhere" time_under_a_cap_is_shown_everywhere
tap_test "top and report go by cgroup and by user" top_and_report_go_by_tenant
tap_test "each scraper first sees a series at zero" each_scraper_first_sees_a_series_at_zero
tap_test "paths give the unit, container and pod" paths_give_labels
tap_test "the file survives a full disk, and a stop leaves no gauges" the_file_survives_a_full_disk_and_a_stop
remove_cgroups
tap_done
