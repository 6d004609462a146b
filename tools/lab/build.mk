# SPDX-License-Identifier: MIT
# Everything that the build root builds. tools/lab/build runs this from the top of the checkout.

WERROR := -Werror
TFLITE_INCLUDE := /lab/include
KSELFTEST := /lab/linux/src/tools/testing/selftests

include tools/Makefile
include selftests/Makefile
include tools/package/Makefile
include tools/lab/lint.mk

MODULE_SOURCES := Kbuild $(shell find drivers uapi)

.PHONY: qemu qemu-stock qemu-asan
qemu qemu-stock qemu-asan:
	$(Q)tools/lab/build-qemu $@

module-%: $(O)/module/%/npu.ko ;

.PRECIOUS: $(O)/module/%/npu.ko
$(O)/module/%/npu.ko: $(MODULE_SOURCES) /lab/kernels/%/vmlinuz
	$(call show,MODULE)
	$(Q)+tools/lab/build-module /lab/kernels/$*/build $(@D) -s KCFLAGS=$(WERROR)
