# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For the tests of the exporter. Source it after tap.sh.

PORT=9847

# shellcheck disable=SC2120 # options are optional
scrape() {
	curl --silent --fail --noproxy '*' "$@" "http://127.0.0.1:$PORT/metrics"
}

# Leaves its PID in $exporter.
# shellcheck disable=SC2120
start_exporter() {
	trap end_jobs EXIT
	npu metrics --listen "$PORT" "$@" &
	# shellcheck disable=SC2034 # for the tests
	exporter=$!
	wait_for 60 scrape --head -o /dev/null
}
