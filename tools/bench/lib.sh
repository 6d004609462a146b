# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# How a benchmark script reports to tools/bench/run, from the host or from a guest.

# bench_sample VALUE UNIT TARGET NAME: see bench.h. TARGET may be empty.
bench_sample() {
	printf 'sample\t%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "$4"
}

# bench_skip NAME REASON
bench_skip() {
	printf 'skip\t%s\t%s\n' "$2" "$1"
}

# headline_models MODEL...: sets "models" to the two that have targets, or to all if neither is there.
headline_models() {
	local model

	models=()
	for model; do
		[[ ! $model =~ /(ic_resnet8|mobilenet_v2)/model.tflite$ ]] || models+=("$model")
	done
	((${#models[@]})) || models=("$@")
}

# model_name MODEL
model_name() {
	basename "${1%/model.tflite}"
}
