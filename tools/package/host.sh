# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What "make native" and "make install" need to know about this machine's kernels.

# shellcheck disable=SC2034 # for the scripts that read this file
VERSION=$(sed -n 's/^VERSION := //p' tools/flags.mk)
OLDEST_KERNEL=$(sed -n 's/^BUILD_EXCLUSIVE_KERNEL_MIN="\(.*\)"/\1/p' tools/package/dkms.conf.in)
PATH+=:/usr/sbin:/sbin

is_new_enough() {
	printf '%s\n' "$OLDEST_KERNEL" "$1" | sort -CV
}

has_kernel_headers() {
	[[ -f /lib/modules/$1/build/Makefile ]]
}

# Prints the installed kernels that can load the module, the newest last.
usable_kernels() {
	local dir

	for dir in /lib/modules/*; do
		if [[ -f $dir/modules.builtin ]] && is_new_enough "${dir##*/}"; then
			echo "${dir##*/}"
		fi
	done | sort -V
}

# Prints the running kernel if it can load the module, else the newest one that can, else nothing.
target_kernel() {
	local kernels

	kernels=$(usable_kernels)
	grep -xF "$(uname -r)" <<<"$kernels" || tail -n 1 <<<"$kernels"
}

# Prints the packages of a kernel that is new enough, on the systems for which we know them.
kernel_packages() {
	local system

	system=$(sed -n 's/^\(ID\|VERSION_ID\)=//p' /etc/os-release 2>/dev/null | tr -d '"' | sort | xargs)
	case $system in
	"12 debian") echo linux-{image,headers}-6.12-"$(dpkg --print-architecture)" ;;
	"13 debian") echo linux-{image,headers}-"$(dpkg --print-architecture)" ;;
	esac
}

advise_on_kernel() {
	local running target packages

	running=$(uname -r)
	target=$(target_kernel)
	[[ $target != "$running" ]] || return 0
	if is_new_enough "$running"; then
		echo "The running Linux $running is not installed in /lib/modules, so it gets no module."
	else
		echo "The running Linux $running is too old: the module needs $OLDEST_KERNEL or later."
	fi
	if [[ -n $target ]]; then
		echo "Reboot into Linux $target, which is installed."
		return
	fi
	packages=$(kernel_packages)
	echo "Install such a kernel with its headers, and reboot. DKMS builds the module for it."
	[[ -z $packages ]] || echo "    sudo apt install $packages"
}

# The variable's first four bytes are its attributes, and the fifth is its value.
secure_boot_is_on() {
	local variable=/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c

	[[ $(od -An -tu1 -j4 -N1 "$variable" 2>/dev/null) == *\ 1 ]]
}

advise_on_secure_boot() {
	local key=/var/lib/dkms/mok.pub

	secure_boot_is_on || return 0
	[[ ! -f /var/lib/shim-signed/mok/MOK.der ]] || key=/var/lib/shim-signed/mok/MOK.der # Ubuntu
	[[ $(mokutil --test-key "$key" 2>&1) != *"already enrolled"* ]] || return 0
	echo "Secure Boot is on, so the kernel loads the module only once it trusts DKMS's key:"
	command -v mokutil >/dev/null || echo "    sudo apt install mokutil"
	echo "    sudo mokutil --import $key"
	echo "Choose a password, reboot, and give it to \"Enroll MOK\" in the menu that appears."
}
