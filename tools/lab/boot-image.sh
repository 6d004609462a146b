# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with tools/lab/boot
# What tools/lab/boot starts a guest from: the kernel, the module, the initramfs, the accelerator.

VM_CACHE=${NPU_VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/npu-vm}
QEMU_BASICS=(-nodefaults -no-user-config -display none -no-reboot
	-L /usr/share/seabios -L /usr/share/qemu)
KERNEL_BASICS="console=ttyS0 loglevel=5 panic=-1 oops=panic mitigations=off no_timer_check"
KERNEL_BASICS+=" tsc=reliable nokaslr cryptomgr.notests sysctl.kernel.perf_event_paranoid=2"
# Time that the host takes from a vCPU is charged to its task, which then waits many times as long.
KERNEL_BASICS+=" rcupdate.rcu_cpu_stall_timeout=120"
BOOT_MODULES=(virtio_pci virtio_console 9pnet_virtio 9p overlay)
TRIAL_SECONDS=10

cpu_model() {
	if [[ $1 == kvm ]]; then
		echo host
	elif [[ $arch == arm64 ]]; then
		echo cortex-a72
	else
		# Emulated vector instructions are slower than the scalar code that they replace.
		echo qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand,+smep,+smap
	fi
}

# Sets kernel, by default to the newest one installed, and arch and release to match.
find_kernel() {
	local offset

	if [[ -z $kernel ]]; then
		kernel=$(printf '%s\n' "$root"/boot/vmlinuz-* | sort -V | tail -n 1)
	fi
	[[ -f $kernel && -r $kernel ]] || fail 2 "cannot read the kernel $kernel; see --kernel-image"

	# An arm64 image has no release in its header, so that comes from the file's name.
	if [[ -n $root && -d $root/usr/lib/aarch64-linux-gnu ]]; then
		arch=arm64 release=$(realpath "$kernel")
		release=${release##*/vmlinuz-}
		return
	fi
	[[ $(od -An -tx4 -j 514 -N4 "$kernel" 2>/dev/null) == *53726448 ]] ||
		fail 2 "$kernel is not an x86 bzImage"
	offset=$(od -An -tu2 -j 526 -N2 "$kernel")
	read -r release _ < <(od -An -v -S4 -j $((offset + 512)) -N256 "$kernel")
}

find_module() {
	[[ -n $module ]] ||
		module=$(PATH=$PATH:/usr/sbin modinfo -b "$root/" -k "$release" -n npu 2>/dev/null) ||
		fail 2 "Linux $release has no npu module: install npu-dkms and that kernel's headers," \
			"or give --module or --no-module"
	[[ $module == none || ${module##*/} =~ ^[^.]+\.ko(\.xz|\.zst)?$ && -f $module ]] ||
		fail 2 "$module is not a kernel module"
}

# add_modules TREE NAME...: copies modules and what they need, and lists them in load order.
add_modules() {
	local tree=$1 verb file name
	shift

	while read -r verb file _; do
		[[ $verb == insmod ]] || continue
		name=${file##*/}
		name=${name%.ko*}.ko
		[[ ! -e $tree/modules/$name ]] || continue
		case $file in
		*.xz) xz -dc "$file" ;;
		*.zst) zstd -qdc "$file" ;;
		*) cat "$file" ;;
		esac >"$tree/modules/$name"
		echo "$name"
	done < <(PATH=$PATH:/usr/sbin modprobe -d "$root/" -S "$release" -a --show-depends "$@" \
		2>/dev/null) >"$tree/modules/order"
}

# The initramfs holds busybox and the few modules that the guest needs, uncompressed.
build_initramfs() {
	local tree=$run/initramfs needs=() key file

	for file in "$module" "${extra_modules[@]}"; do
		[[ $file == none ]] || mapfile -t -O "${#needs[@]}" needs \
			< <(PATH=$PATH:/usr/sbin modinfo -F depends "$file" | grep -o '[^,]\+')
	done
	key=$({ stat -Lc '%s %Y' "$kernel" "$root/bin/busybox" && echo "${needs[*]} $nvme" &&
		cat "$HERE/guest/init" "$HERE/boot-image.sh"; } | sha256sum | cut -c1-16)
	initramfs=$VM_CACHE/initramfs-$release-$key
	if [[ ! -f $initramfs ]]; then
		mkdir -p "$VM_CACHE" "$tree"/{bin,modules}
		find "$VM_CACHE" -type f -mtime +7 -delete
		cp "$root/bin/busybox" "$tree/bin"
		cp "$HERE/guest/init" "$tree"
		add_modules "$tree" "${BOOT_MODULES[@]}" gpu_sched drm_shmem_helper udmabuf \
			"${needs[@]}" ${nvme:+nvme}
		(cd "$tree" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$initramfs.$$"
		mv "$initramfs.$$" "$initramfs"
	fi
	touch "$initramfs"
}

# /dev/kvm can open and still not run a guest, so try it, once for each boot of the host.
kvm_works() {
	local verdict

	[[ -r /dev/kvm && -w /dev/kvm ]] || return 1
	verdict=$VM_CACHE/kvm-$(</proc/sys/kernel/random/boot_id)
	if [[ ! -s $verdict ]]; then
		timeout -k 1 "$TRIAL_SECONDS" "$qemu" "${QEMU_BASICS[@]}" -machine q35 -accel kvm \
			-cpu host -smp 2 -m 512 -kernel "$kernel" -initrd "$initramfs" \
			-append "$KERNEL_BASICS rdinit=/bin/busybox -- poweroff -f" \
			-serial "file:$run/trial" </dev/null &>/dev/null || true
		if grep -qs 'Power down' "$run/trial"; then echo yes; else echo no; fi >"$verdict"
	fi
	[[ $(<"$verdict") == yes ]]
}

choose_accel() {
	[[ $accel == auto ]] || return 0
	accel=tcg
	if [[ -z $icount && $arch == amd64 ]] && kvm_works; then
		accel=kvm
	fi
}
