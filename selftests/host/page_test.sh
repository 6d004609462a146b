#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The HTML report and the flame graph in Chromium. contended.cap has the sample models at three
# priorities on one device, from tools/lab/run --icount.
exec python3 "$(dirname "$0")/page.py" "$(dirname "$0")/contended.cap"
