#!/bin/bash
# SPDX-License-Identifier: MIT
set -euo pipefail
. tools/bench/lib.sh

headline_models "$@"
for model in "${models[@]}"; do
	seconds=$(tools/lab/enter build/bench/inference_bench "$model")
	tools/lab/run -- build/bench/inference_bench "$model" "$seconds"
done
