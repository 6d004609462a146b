# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # shares its variables with tools/lab/boot
# The host's end of npu-vm-control. The guest never reaches QEMU's monitor itself: it sends one of
# a few verbs over a virtio port, and gets a line that begins with "ok" or "error".

add_control() {
	mkfifo "$run"/{control,qmp}.{in,out}
	args+=(-chardev "pipe,id=control,path=$run/control"
		-device "virtserialport,chardev=control,nr=1"
		-chardev "pipe,id=qmp,path=$run/qmp" -qmp chardev:qmp
		-pidfile "$run/pid")
}

# qmp COMMAND [ARGUMENTS]: sets reply, and fails if QEMU refuses.
qmp() {
	echo "{\"execute\": \"$1\", \"arguments\": {${2:-}}}" >&5
	while read -r reply <&6; do
		case $reply in
		'{"return"'*) return 0 ;;
		'{"error"'*) reply=${reply#*\"desc\": \"} && reply=${reply%\"*} && return 1 ;;
		esac
	done
	return 1
}

# QMP's device_add wants typed properties, and the human monitor's takes strings.
control_plug() {
	local device option

	device=$(npu_device "$1")
	for option in "${@:2}"; do
		device+=",$option"
	done
	qmp human-monitor-command "\"command-line\": \"device_add $device\"" || return 1
	reply=${reply#*: \"}
	reply=${reply%\"*}
	[[ -z $reply ]]
}

control_reset() {
	qmp set-action '"reboot": "reset"' && qmp system_reset && sleep 0.5 &&
		qmp set-action '"reboot": "shutdown"'
}

# Unlike QMP's stop, this lets the guest's clock run on, as when the host sleeps or is overloaded.
control_freeze() {
	local pid

	pid=$(<"$run/pid")
	reply=
	kill -STOP "$pid" && sleep "$1" && kill -CONT "$pid"
}

# The guest's RAM, which is QEMU's only large mapping, and the translated code fill up by design.
control_rss() {
	reply=$(awk '$1 !~ /:$/ { code = $2 ~ /x/ }
		$1 == "Size:" { small = $2 < 256 * 1024 }
		$1 == "Anonymous:" && small && !code { kib += $2 }
		END { print kib }' "/proc/$(<"$run/pid")/smaps")
}

# Answers the request in $1, leaving the text in reply.
control() {
	local words

	read -ra words <<<"$1"
	if [[ $1 =~ ^plug\ [0-9]{1,2}(\ [a-z-]+=[a-z0-9]+)*$ ]]; then
		control_plug "${words[@]:1}"
	elif [[ $1 =~ ^unplug\ [0-9]{1,2}$ ]]; then
		qmp device_del "\"id\": \"npu${words[1]}\"" && reply=
	elif [[ $1 == reset ]]; then
		control_reset
	elif [[ $1 =~ ^freeze\ [0-9]{1,3}$ ]]; then
		control_freeze "${words[1]}"
	elif [[ $1 == migration ]]; then
		qmp query-migrate
	elif [[ $1 == rss ]]; then
		control_rss
	else
		reply="unknown request"
		return 1
	fi
}

serve_control() {
	local request reply

	trap - EXIT TERM HUP
	exec </dev/null >/dev/null 2>&1
	exec 3<>"$run/control.out" 4<>"$run/control.in" 5<>"$run/qmp.in" 6<>"$run/qmp.out"
	qmp qmp_capabilities
	while read -r request <&3; do
		if ! control "$request"; then
			echo "error $reply" >&4
		elif [[ $request != reset ]]; then
			echo "ok $reply" >&4
		fi
	done
}
