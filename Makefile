# SPDX-License-Identifier: MIT
# The project's front door. Most targets run in the lab: see docs/guides/lab.md. For those that do
# not, see docs/guides/install.md.

KDIR ?= /lib/modules/$(shell uname -r)/build

# This file exists if "make native" ran more recently than "make".
NATIVE := build/native/chosen

KERNEL_OPTION := $(KERNEL:%=--kernel %)
TEST_OPTIONS = $(QEMU:%=--qemu %) $(T:%='%') $(if $(ARGS),-- $(ARGS))

.NOTPARALLEL:
.PHONY: all help demo shell test test-host test-guest test-debug test-tflite test-arm64 \
	test-package stress fuzz coverage bench lint format modules package native native-npu install uninstall clean

all: ## build the tools, QEMU and the module [KERNEL=]
	@rm -f $(NATIVE)
	@tools/lab/build -k $(if $(V),V=1) installable qemu module-$(or $(KERNEL),stable)

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

demo: ## run a model under perf and bpftrace, and profile it [MODEL=]
	@tools/lab/demo $(if $(MODEL),"$$MODEL")

shell: ## a root shell in a guest with an NPU [KERNEL=]
	@tools/lab/run $(KERNEL_OPTION)

test: ## all tests, on the host and on both stock kernels [T=] [KERNEL=] [QEMU=asan|backports]
	@selftests/run $(KERNEL_OPTION) $(TEST_OPTIONS)

test-host: ## the tests that need no guest, under ASan and UBSan [T=] [ARGS=]
	@selftests/run --host $(TEST_OPTIONS)

test-guest: ## the kselftests on one kernel [T=] [ARGS=] [KERNEL=] [QEMU=]
	@selftests/run --guest $(or $(KERNEL_OPTION),--kernel stable) $(TEST_OPTIONS)

test-debug: ## the kselftests on a kernel with KASAN, lockdep and kmemleak [T=]
	@selftests/run --guest --kernel debug $(TEST_OPTIONS)

test-tflite: ## compare with TensorFlow Lite itself, and profile Mesa's Teflon [ARGS=]
	@selftests/tflite/run $(ARGS)

test-arm64: ## cross-build, and profile Debian's own drivers in arm64 guests
	@selftests/arm64/run $(ARGS)

stress: ## many clients, faults and observers at once [ARGS=]
	@selftests/stress/run $(ARGS)

fuzz: ## run the fuzzers [ARGS=]
	@selftests/fuzz/run $(ARGS)

coverage: ## line coverage of the device core and libnpu
	@selftests/coverage

bench: ## run the benchmarks [B=]
	@tools/bench/run $(B)

lint: ## static checks [FILES=]
	@tools/lab/lint $(FILES)

format: ## apply clang-format [FILES=]
	@tools/lab/lint --format $(FILES)

modules: ## plain Kbuild, without the lab, into build/module/native [KDIR=]
	@+tools/lab/build-module "$(KDIR)" build/module/native

package: ## Debian packages, into build/packages [ARCH=arm64]
ifeq ($(ARCH),arm64)
	@tools/lab/build installable
	@tools/lab/build --arm64 debs
else
	@tools/lab/build debs
endif

test-package: ## install the packages, and from source, in clean roots [T=]
	@tools/package/test $(T)

native: ## build the library and tools with this machine's compiler, without the lab
	@MAKEFLAGS= tools/package/native

native-npu: ## the same for the npu command alone, which needs no kernel headers
	@MAKEFLAGS= tools/package/native npu

# Under sudo, a lab build is copied as the user left it, since the lab is in that user's cache.
install: ## install the last build, and after "native" the module too [PREFIX=] [DESTDIR=]
ifneq ($(wildcard $(NATIVE))$(filter native,$(MAKECMDGOALS)),)
	@MAKEFLAGS= tools/package/native-install
else
	@[ -n "$$SUDO_USER" ] || tools/lab/build installable
	@tools/package/install libnpu1 libnpu-dev npu-tools npu-dkms
endif

uninstall: ## undo "make native install" [PREFIX=] [DESTDIR=]
	@MAKEFLAGS= tools/package/native-install --remove

clean: ## remove build/; the lab's cache stays
	rm -rf build
