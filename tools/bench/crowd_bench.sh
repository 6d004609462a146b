#!/bin/bash
# SPDX-License-Identifier: MIT
# What npu record loses, with its defaults, when 640 clients keep both of the guest's CPUs busy.
set -euo pipefail
. tools/bench/lib.sh

DEVICES=16

[[ -n ${NPU_VM_ACCEL:-} ]] || exec tools/lab/run --devices "$DEVICES" --cpus 2 -- bash "$0"

cp build/bench/crowd_bench /tmp
ran=$(npu record -o /tmp/crowd.cap -- /tmp/crowd_bench selftests/models/sample_dscnn/model.tflite \
	640 "$DEVICES" 30)
npu report /tmp/crowd.cap --format json >/tmp/report
captured=$(jq .total.requests /tmp/report)
bench_sample "$ran" requests '' "640 clients: run"
bench_sample "$((ran - captured))" requests '<=0' "640 clients: missing from the capture"
bench_sample "$(jq .lost_annotations /tmp/report)" annotations '<=0' "640 clients: lost annotations"
