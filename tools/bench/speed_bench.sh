#!/bin/bash
# SPDX-License-Identifier: MIT
# The models that were given, and then a transformer, an LSTM and one with 16-bit activations.
set -euo pipefail
[[ -n ${NPU_LAB_INSIDE:-} ]] || exec tools/lab/enter "$0" "$@"

PYTHON=/lab/tensorflow-2.19.1/bin/python

# TensorFlow's libraries ask for an executable stack.
export GLIBC_TUNABLES=glibc.rtld.execstack=2 TF_CPP_MIN_LOG_LEVEL=3
[[ -x $PYTHON ]] || exec build/bench/speed_bench "" "$@"

made=build/bench/models
[[ $made -nt tools/bench/speed_models.py ]] ||
	PYTHONPATH=selftests/tflite "$PYTHON" -B tools/bench/speed_models.py "$made" &>"$made.log"
exec build/bench/speed_bench "$PYTHON" "$@" -- "$made"/*.tflite
