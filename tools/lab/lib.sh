# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the lab's host-side scripts share: where things are, and how to enter the build root.
#
# Inside the root, and in the guest, the cache is /lab and the checkout is /lab/checkout. With
# those paths fixed, all clones share one compiler cache, and Kbuild never meets a space.

LAB=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
TOP=${LAB%/tools/lab}
CACHE=$(realpath -m "${NPU_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/npu-lab}")
JOBS=${NPU_LAB_JOBS:-$(nproc)}
# shellcheck disable=SC2034 # for enter and setup
LAB_MOUNTS=(--bind "$CACHE" /lab --bind "$TOP" /lab/checkout --setenv NPU_LAB_INSIDE 1
	--setenv NPU_LAB_JOBS "$JOBS")

say() {
	[[ ! -t 2 ]] || printf '\r\e[K' >&2
	printf 'lab: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Shows the latest line of its input on a terminal, or one line every half minute in a log.
show_progress() {
	local line shown=$SECONDS

	while IFS= read -r line; do
		if [[ -t 2 ]]; then
			printf '\r\e[K  %.70s' "${line//[[:cntrl:]]/ }" >&2
		elif ((SECONDS - shown >= 30)); then
			printf '  %.96s\n' "$line" >&2
			shown=$SECONDS
		fi
	done
	[[ ! -t 2 ]] || printf '\r\e[K' >&2
}

# with_progress LOG CMD...: runs CMD behind a line of progress, and ends the script if it fails.
with_progress() {
	local log=$1 status
	shift

	set +e
	(set -e; "$@") </dev/null 2>&1 | tee "$log" | show_progress
	status=${PIPESTATUS[0]}
	set -e
	((status)) || return 0
	tail -n 25 "$log" >&2
	die "that failed; the whole log is $log. The same command resumes."
}

# Runs a command in the background until finish_aside. It gets a process group, so that all of it
# ends if this script does.
start_aside() {
	set -m
	"$@" </dev/null &
	aside=$!
	set +m
	trap 'kill -- "-$aside" 2>/dev/null' EXIT
}

finish_aside() {
	local status=0

	[[ -n ${aside:-} ]] || return 0
	wait "$aside" || status=$?
	trap - EXIT
	return "$status"
}

# Prints a short hash of standard input.
digest() {
	sha256sum | cut -c1-16
}

# Sets the array "sandbox" to the bwrap arguments that every way into the root uses.
sandbox_basics() {
	local name

	sandbox=(--dev /dev --proc /proc --clearenv --setenv LANG C.UTF-8)
	for name in http_proxy https_proxy no_proxy; do
		[[ -z ${!name:-} ]] || sandbox+=(--setenv "$name" "${!name}")
	done
}

# administer ROOT [BWRAP ARGUMENT]... -- CMD...
# Runs CMD as the administrator of a writable root, with the network.
# For an ordinary user that is a user namespace of one ID, and fakeroot hides that from dpkg.
administer() {
	local root=$1 sandbox pretend=() namespace=()
	shift

	sandbox_basics
	while [[ $1 != -- ]]; do
		sandbox+=("$1")
		shift
	done
	shift
	if ((EUID)); then
		namespace=(--unshare-user --uid 0 --gid 0)
		pretend=(env FAKEROOTDONTTRYCHOWN=1 fakeroot)
	fi
	bwrap "${namespace[@]}" --bind "$root" / "${sandbox[@]}" --tmpfs /tmp --chdir /tmp \
		--ro-bind-try /etc/resolv.conf /etc/resolv.conf --ro-bind-try /etc/hosts /etc/hosts \
		--setenv PATH /usr/sbin:/usr/bin --setenv HOME /tmp \
		--setenv DEBIAN_FRONTEND noninteractive --die-with-parent --unshare-pid \
		"${pretend[@]}" "$@"
}

# Sets NPU_TEST_MODELS to an absolute path, so that it means the same in every folder.
resolve_test_models() {
	[[ -n ${NPU_TEST_MODELS:-} ]] || return 0
	[[ -d $NPU_TEST_MODELS ]] || die "NPU_TEST_MODELS names no folder: $NPU_TEST_MODELS"
	NPU_TEST_MODELS=$(realpath "$NPU_TEST_MODELS")
}

# Adds up a file of results from selftests/lib/run-programs, and fails if a test did.
summarise_tests() {
	awk '
		{ passed += $1; failed += $2; skipped += $3 }
		$2 { $1 = $2 = $3 = ""; sub(/^ +/, ""); print "failed: " $0 }
		END {
			if (skipped)
				printf "%d skipped\n", skipped
			printf "%d passed, %d failed\n", passed, failed
			exit failed > 0
		}' "$1"
}
