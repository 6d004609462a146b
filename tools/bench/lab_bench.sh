#!/bin/bash
# SPDX-License-Identifier: MIT
# How long the lab keeps a developer waiting. The rebuilds happen in a copy of the sources.
set -euo pipefail
. tools/bench/lib.sh

# timed TARGET NAME CMD...
timed() {
	local start=${EPOCHREALTIME/[.,]/}

	"${@:3}" >/dev/null
	bench_sample "$((${EPOCHREALTIME/[.,]/} - start))e-6" s "$1" "$2"
}

tools/lab/run -- true
for _ in 1 2 3; do
	timed '<=20' 'a warm tools/lab/run -- true' tools/lab/run -- true
done

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R Kbuild drivers qemu-device selftests tools uapi "$copy"
cd "$copy"
tools/lab/build qemu >/dev/null
for _ in 1 2 3; do
	# Every source of the device includes this header, and no compiler cache has seen the name.
	echo "extern int changed_$RANDOM$RANDOM;" >>uapi/npu_counters.h
	timed '<60' 'a rebuild of the whole device' tools/lab/build qemu
done
