# SPDX-License-Identifier: MIT
# Everything that the build root builds. tools/lab/build runs this from the top of the checkout.

WERROR := -Werror
TFLITE_INCLUDE := /lab/include
KSELFTEST := /lab/linux/src/tools/testing/selftests
KERNELS := /lab/kernels/

ifeq ($(LAB_ARCH),arm64)
O := build/arm64
CC := aarch64-linux-gnu-gcc
AR := aarch64-linux-gnu-ar
KERNELS := /lab/kernels/arm64-
MODULE_ARGUMENTS := ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
endif

include tools/Makefile
include selftests/Makefile
include tools/package/Makefile
include tools/lab/lint.mk

MODULE_SOURCES := Kbuild $(shell find drivers uapi)

QEMUS := qemu qemu-stock qemu-asan qemu-backports qemu-arm64
.PHONY: $(QEMUS)
$(QEMUS):
	$(Q)tools/lab/build-qemu $@

module-%: $(O)/module/%/npu.ko ;

.PRECIOUS: $(O)/module/%/npu.ko
$(O)/module/%/npu.ko: $(MODULE_SOURCES) $(KERNELS)%/vmlinuz
	$(call show,MODULE)
	$(Q)+tools/lab/build-module $(KERNELS)$*/build $(@D) -s $(MODULE_ARGUMENTS) KCFLAGS=$(WERROR)
