#!/bin/bash
# SPDX-License-Identifier: MIT
# A high-priority kws_dscnn, or else the first model, behind a stream of each headline model.
set -euo pipefail
. tools/bench/lib.sh

urgent=$1
for model; do
	[[ $(model_name "$model") != kws_dscnn ]] || urgent=$model
done
headline_models "$@"
tools/lab/run --icount --timeout 1800 -- build/bench/priority_bench "$urgent" "${models[@]}"
