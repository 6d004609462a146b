#!/bin/bash
# SPDX-License-Identifier: MIT
# The instructions that the followers add to a job, against the same jobs with follow=none. Under
# --icount an instruction takes 1 ns, and the jobs are too short to let the one CPU idle.
set -euo pipefail
. tools/bench/lib.sh

if [[ -z ${NPU_VM_ICOUNT:-} ]]; then
	for kernel in stable latest; do
		tools/lab/run --kernel "$kernel" --icount --devices 0 --stock mock --stock vgem \
			--timeout 3600 -- bash "$0"
	done
	exit
fi

JOBS=5000

# work_of FOLLOW DRIVER: the instructions of all jobs.
work_of() {
	echo "$1" >/sys/module/npu/parameters/follow
	# What that has left for later is not the jobs' work.
	sleep 1
	[[ $(/tmp/stock-load "$2" "$JOBS" 1 --length 1 --time) =~ elapsed_ns\":\ ([0-9]+) ]]
	echo "${BASH_REMATCH[1]}"
}

# measure NAME TARGET FOLLOW DRIVER [PARTS]: a job has that many PARTS.
measure() {
	local base

	# The log is full from then on, so each record costs an old one's removal too.
	work_of "$3" "$4" >/dev/null
	for _ in 1 2 3 4 5; do
		base=$(work_of none "$4")
		bench_sample $((($(work_of "$3" "$4") - base) / JOBS / ${5:-1})) instructions "$2" \
			"$NPU_KERNEL: $1"
	done
}

# Reads from the host complete at times that the guest's clock does not count well.
cp build/selftests/guest/stock-load /tmp
echo 1024 >/sys/module/npu/parameters/log_size_kib
measure 'a followed job of drm_sched' '<=5000' accel mock_queue
measure 'a followed fence' '<=5000' vgem vgem
measure 'a job that is not followed' '<100' accel mock_gpu
# A job of drm_sched has three fences: scheduled, finished and the hardware's.
measure 'a fence that is not followed' '<100' vgem mock_gpu 3
