# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Workloads for the tests of perf and of the BPF tools. Source it after tap.sh.
# It starts few processes, since each costs an emulated CPU a tenth of a second.

# shellcheck disable=SC2034,SC2154 # shared with the tests and with tap.sh
MODEL=$tap_dir/dscnn.npu
OTHER_MODEL=$tap_dir/resnet.npu
CGROUPS=/sys/fs/cgroup/observers.$$
PATIENCE=200
[[ ${NPU_KERNEL:-} != debug ]] || PATIENCE=600

npu compile "$TOP/selftests/models/sample_dscnn/model.tflite" -o "$MODEL" >/dev/null
npu compile "$TOP/selftests/models/sample_resnet/model.tflite" -o "$OTHER_MODEL" >/dev/null

declare -A gate pid

mkfifo "$tap_dir/silent"
exec {silent}<>"$tap_dir/silent"

# await NAME TEXT FILE...: until one of the files has TEXT, which the job NAME will write.
await() {
	local deadline=$((SECONDS + PATIENCE)) file text

	while ((SECONDS < deadline)); do
		for file in "${@:3}"; do
			[[ -f $file ]] || continue
			IFS= read -r -d '' text <"$file" || true
			[[ $text != *"$2"* ]] || return 0
		done
		kill -0 "${pid[$1]}" || break
		read -r -t 0.2 -u "$silent" _ || true
	done
	fail "$1 did not say '$2': $(cat "${@:3}")"
}

# A neighbour on the first device until the test ends. It pauses, to leave the CPUs to the tools.
start_hammer() {
	start_gated hammer hold_device 0 100 1 10
}

# start_gated NAME CMD...: CMD says "ready" and waits for release. Its output goes to NAME.out.
start_gated() {
	local fd

	trap end_jobs EXIT
	mkfifo "$1.in"
	"${@:2}" <"$1.in" >"$1.out" &
	pid[$1]=$!
	exec {fd}>"$1.in"
	gate[$1]=$fd
	await "$1" ready "$1.out"
}

# release NAME...: lets them run, and waits for their end.
release() {
	local name

	for name; do
		echo >&"${gate[$name]}"
	done
	for name; do
		wait "${pid[$name]}"
	done
}

# total COUNTER FILE...: the sum of the totals that two_callers and "npu run" have printed.
total() {
	local pattern="\"total\": *\\{[^}]*\"$1\": *([0-9]+)" sum=0 file text

	for file in "${@:2}"; do
		IFS= read -r -d '' text <"$file" || true
		[[ $text =~ $pattern ]] || fail "$file has no total of $1: $text"
		sum=$((sum + BASH_REMATCH[1]))
	done
	((sum)) || fail "the total of $1 is 0"
	echo "$sum"
}

# make_cgroups NAME...: below $CGROUPS, until remove_cgroups.
make_cgroups() {
	mkdir -p "${@/#/$CGROUPS/}"
}

remove_cgroups() {
	[[ ! -d $CGROUPS ]] || find "$CGROUPS" -depth -type d -delete
}

# in_cgroup NAME CMD...: takes the place of the calling shell.
in_cgroup() {
	echo 0 >"$CGROUPS/$1/cgroup.procs"
	exec "${@:2}"
}
