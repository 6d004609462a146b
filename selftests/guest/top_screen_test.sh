#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# npu top in tmux.
#
# lab: --only stable

# shellcheck source=selftests/lib/tap.sh
. "$(dirname "$0")/../lib/tap.sh"

screen() {
	tmux -S tmux.sock "$@"
}

shows() {
	screen capture-pane -p >screen.txt
	grep -qE "$1" screen.txt
}

see() {
	(wait_for 30 shows "$1") || fail "$(<screen.txt)"
}

the_screen_fits_resizes_and_shows_layers() {
	local pid costliest

	npu run "$TOP/selftests/models/sample_dscnn/model.tflite" --device 0 --repeat 1000000 >/dev/null &
	pid=$!
	# shellcheck disable=SC2064 # the PID is known now
	trap "kill $pid 2>/dev/null || true; screen kill-server" EXIT
	export LC_ALL=C.UTF-8
	screen -f /dev/null new-session -d -x 80 -y 24 'npu top --period 500ms; echo "status $?"; sleep 60'
	see "^ +$pid npu +0 +[0-9.]+% +[0-9.]+ .*iB norm sam[^ ]+ +/$"
	shows 'PID COMMAND +DEV +SHARE REQ/s +QUEUE +P99 +MEMORY PRIO MODEL +CGROUP'
	shows '^  util +\[ +(▁|▂|▃|▄|▅|▆|▇|█)+\]$'

	screen send-keys g
	see '^ +1 +0 +[0-9.]+% .*iB +100 +- /$'
	screen send-keys g
	see '^ +1 +0 +[0-9.]+% .*iB +- +- root$'
	screen send-keys g

	screen resize-window -x 10 -y 3
	see '^Up/Down se$'
	screen resize-window -x 120 -y 40
	see '^  DRAM +\[.{110}\]$'
	screen send-keys Enter
	see "Layers of process $pid"
	kill "$pid"
	wait "$pid" || true

	costliest=$(npu profile "$(npu requests --pid "$pid" --format json | jq '.requests[-3].id')" --format json |
		jq '.layers | max_by(.busy_cycles).id')
	expect_eq "$costliest" "$(awk 'found { print $1; exit } /ID +LAYER/ { found = 1 }' screen.txt)" "the first layer"
	screen send-keys Enter
	see 'No process is using'
	screen send-keys q
	see '^status 0$'
}

tap_test "the screen fits 80x24, resizes and shows layers" the_screen_fits_resizes_and_shows_layers
tap_done
