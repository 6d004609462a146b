#!/bin/bash
# SPDX-License-Identifier: MIT
# npu estimate as a whole command, with its cures, and for each target of a list.
set -euo pipefail
[[ -n ${NPU_LAB_INSIDE:-} ]] || exec tools/lab/enter "$0" "$@"
. tools/bench/lib.sh

# timed TARGET NAME COUNT ARGUMENT...
timed() {
	local start=${EPOCHREALTIME/[.,]/}

	npu estimate "${@:4}" >/dev/null
	bench_sample "$(((${EPOCHREALTIME/[.,]/} - start) / $3))e-6" s "$1" "$2"
}

for model; do
	name=$(basename "$(dirname "$model")") target=
	[[ $name != mobilenet_v2 ]] || target='<0.2'
	for _ in 1 2 3 4 5; do
		timed "$target" "$name" 1 "$model"
		timed "$target" "$name, each of 4 targets" 4 "$model" --target sram-kib=64:128:256:512
	done
done
