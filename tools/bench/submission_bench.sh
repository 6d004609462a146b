#!/bin/bash
# SPDX-License-Identifier: MIT
exec tools/lab/run --accel tcg --nvme -- build/bench/submission_bench /dev/nvme0n1
