#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# One short round of the stress test. "make stress" passes the options of a long run.
set -eu

cd "$(dirname "$0")/.."
(($#)) || set -- --seconds 8
exec npu_stress "$@" models/*/ tflite/cases/*/
