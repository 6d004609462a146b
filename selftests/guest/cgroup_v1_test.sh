#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# On a host with cgroup v1, whatever shows cgroups says that all work is charged to the root.
#
# lab: --alone

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

MODEL=$TOP/selftests/models/sample_dscnn/model.tflite
NOTE='this host uses cgroup v1'

# As systemd's hybrid layout has it.
mount_v1() {
	busybox umount /sys/fs/cgroup
	busybox mount -t tmpfs none /sys/fs/cgroup
	mkdir /sys/fs/cgroup/{systemd,unified}
	busybox mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/systemd
	busybox mount -t cgroup2 none /sys/fs/cgroup/unified
	mkdir /sys/fs/cgroup/systemd/app
}

# notes TIMES: how often each command gives the note.
notes() {
	local id command

	id=$(npu run "$MODEL" --format json | jq .last_id)
	for command in 'npu requests' "npu profile $id" 'npu top --count 1 --format json' \
		'npu metrics --count 1 --cgroup /' 'npu metrics --count 1 --prometheus out.prom' \
		'npu record -f -o out.cap --duration 0.1' 'npuflame --cgroup / 0.1' \
		'npuslower 0 0.1 --format json'; do
		# shellcheck disable=SC2086 # a command with its arguments
		expect_status 0 $command
		expect_eq "$1" "$(grep -c "$NOTE" <<<"$stderr" || true)" "notes of $command"
	done
}

v1_is_noted() {
	mount_v1
	notes 1
	expect_status 1 npu metrics --count 1 --cgroup /sys/fs/cgroup/systemd/app
	expect_match "is not a cgroup; $NOTE" "$stderr"
}

a_hybrid_host_has_its_cgroups_found() {
	mkdir /sys/fs/cgroup/unified/pod
	npu record -o pod.cap --cgroup /pod -- sh -c "npu run $MODEL
		echo 0 >/sys/fs/cgroup/unified/pod/cgroup.procs; npu run $MODEL --repeat 3" 2>log
	expect_match 'captured 3 requests' "$(<log)"
	expect_eq 0 "$(grep -c "$NOTE" log || true)" notes
}

tap_test "cgroup v2 needs no note" notes 0
tap_test "cgroup v1 is noted" v1_is_noted
tap_test "a hybrid host has its cgroups found" a_hybrid_host_has_its_cgroups_found
tap_done
