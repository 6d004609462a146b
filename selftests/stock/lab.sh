# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What "tools/lab/run --stock DRIVER" adds to a guest.

# shellcheck disable=SC2034 # for tools/lab/run
STOCK_DRIVERS='ethosu|ethosu-patched|v3d|vgem|mock'

# stock_runs_on KERNEL DRIVERS [ARCH]: ethosu is newer than the stable kernel, and the latest v3d
# learns its hardware's version from a device tree, which x86 lacks.
stock_runs_on() {
	if [[ $1 == latest ]]; then
		[[ $2 != *v3d* || ${3:-} == arm64 ]]
	else
		[[ $2 != *ethosu* ]]
	fi
}

# stock_options_amd64 KERNEL DRIVER...: prints options of tools/lab/boot, one a line.
stock_options_amd64() {
	local built follow=accel driver

	for driver in "${@:2}"; do
		built=/lab/checkout/build/stock/$1/$driver
		case $driver in
		ethosu*)
			printf -- '--qemu-arg=%s\n' -acpitable "file=$built/ethosu.aml" \
				-device ethosu-fixture,addr=0xfed60000,intc=ioapic-common,irq=6
			printf -- '--extra-module=%s\n' "$built"/{drm_dma_helper,ethosu}.ko
			# Its buffers are contiguous, and a real network's are too large for the page allocator.
			echo --append=cma=128M
			;;
		v3d)
			printf -- '--qemu-arg=%s\n' -device v3d-fixture,addr=0xfed70000
			printf -- '--extra-module=%s\n' "$built"/{v3d_board,v3d}.ko
			;;
		*) echo "--extra-module=$built/$driver.ko" ;;
		esac
		[[ $driver != v* ]] || follow+=,$driver
	done
	echo "--append=npu.follow=$follow"
}

# stock_options_arm64 KERNEL DRIVER...: the same for arm64, where Debian ships these drivers built.
stock_options_arm64() {
	local release follow=accel driver

	release=$(readlink "$CACHE/kernels/arm64-$1/vmlinuz")
	for driver in "${@:2}"; do
		case $driver in
		ethosu)
			printf -- '--qemu-arg=%s\n' -device \
				ethosu-fixture,addr=0xb000000,intc=arm_gic_common,irq=200
			;;
		v3d) printf -- '--qemu-arg=%s\n' -device v3d-fixture,addr=0xb010000 ;;
		esac
		[[ $driver == vgem ]] || echo "--device-tree=$TOP/selftests/stock/$driver.dtsi"
		find "$CACHE/arm64/guest/lib/modules/${release##*/vmlinuz-}" -name "$driver.ko.xz" \
			-printf '--extra-module=%p\n'
		[[ $driver == ethosu ]] || follow+=,$driver
	done
	echo "--append=npu.follow=$follow"
}
