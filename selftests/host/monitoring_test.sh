#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What ships for operators, as far as it can be checked without a device.

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

the_unit_is_valid_and_hardened() {
	sed "s,@PREFIX@,$NPU_BUILD," "$TOP/tools/package/npu-exporter.service.in" >npu-exporter.service
	expect_status 0 systemd-analyze verify --man=no ./npu-exporter.service
	expect_eq '' "$stderr"
	systemd-analyze security --offline=true --threshold=20 ./npu-exporter.service
}

wrong_usage_is_named() {
	local option

	for option in '--weight 0' '--weight 10001' '--max 0' '--max 101' '--max much'; do
		# shellcheck disable=SC2086 # words
		expect_status 2 npu limit --cgroup a $option
		expect_match "${option% *}" "$stderr"
	done
	expect_status 2 npu limit --max 10%
	expect_match 'name the cgroup' "$stderr"
	for option in 0 65536 :80 127.0.0.1: '[::1]' port; do
		expect_status 2 npu metrics --listen "$option"
		expect_match 'ADDRESS:]PORT' "$stderr"
	done
}

tap_test "the alerts fire when they should" promtool test rules "$TOP/selftests/host/alerts.yml"
tap_test "the exporter's unit is valid and hardened" the_unit_is_valid_and_hardened
tap_test "wrong usage is named" wrong_usage_is_named
tap_done
