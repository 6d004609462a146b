#!/bin/bash
# SPDX-License-Identifier: MIT
exec tools/lab/run --icount --timeout 1800 -- build/bench/scaling_bench
