# SPDX-License-Identifier: MIT
# What "make install" and "make package" need built. Included after tools/Makefile.

.PHONY: installable debs

installable: tools $(O)/man/npu.1

ifeq ($(LAB_ARCH),arm64)
# The pages come from running the programs, so they are those of the build for amd64.
$(O)/man/npu.1: build/man/npu.1
	$(Q)mkdir -p $(O) && cp -RT $(<D) $(@D)

debs: installable
	$(Q)tools/package/build-debs arm64
else
$(O)/man/npu.1: $(O)/bin/npu $(BPF_PROGRAMS) tools/lab/boot tools/package/build-man
	$(call show,MAN)
	$(Q)tools/package/build-man $(O) $(VERSION)

debs: installable qemu
	$(Q)cp -L $(O)/qemu $(O)/qemu-system-npu
	$(Q)tools/package/build-debs amd64
endif
