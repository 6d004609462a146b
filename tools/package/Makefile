# SPDX-License-Identifier: MIT
# What "make install" and "make package" need built. Included after tools/Makefile.

.PHONY: installable debs

installable: tools $(O)/man/npu.1

$(O)/man/npu.1: $(O)/bin/npu $(BPF_PROGRAMS) tools/lab/boot tools/package/build-man
	$(call show,MAN)
	$(Q)tools/package/build-man $(O) $(VERSION)

debs: installable qemu
	$(Q)cp -L $(O)/qemu $(O)/qemu-system-npu
	$(Q)tools/package/build-debs
