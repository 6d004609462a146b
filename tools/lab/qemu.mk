# SPDX-License-Identifier: MIT
# The device's objects and QEMU's final link, for build-qemu. The glue gets QEMU's own flags.

include tools/flags.mk
include tools/layers.mk

DEVICE := $(CURDIR)/qemu-device
OUT := $(CURDIR)/$(OBJ)
EXTRA := -g -Werror -fno-omit-frame-pointer -MMD -MP $(SANITIZE) -I$(CURDIR)/uapi
INCLUDES = $(addprefix -I$(CURDIR)/,$(uses.$(patsubst $(CURDIR)/%,%,$(<D))))
QEMU_CC = cd $(BASE) && $(subst -iquote . ,-iquote $(OUT) -iquote . ,$(file <$(BASE)/compile-command))
TRACETOOL = python3 -B $(BASE)/../src/scripts/tracetool.py --backend=log --group=npu

EVENTS := $(wildcard $(DEVICE)/trace-events)
GLUE := $(patsubst $(DEVICE)/%.c,$(OUT)/%.o,$(wildcard $(DEVICE)/*.c))
CORE := $(patsubst $(DEVICE)/%.c,$(OUT)/%.o,$(wildcard $(DEVICE)/core/*.c $(DEVICE)/core/*/*.c))
FIXTURES := $(patsubst selftests/stock/qemu/%.c,$(OUT)/%.o,$(filter %.c,$(FIXTURE_SOURCES)))
OBJECTS := $(GLUE) $(FIXTURES) $(if $(GLUE),$(CORE)) $(if $(EVENTS),$(OUT)/trace-npu.o)

$(BINARY): $(OBJECTS)
	cd $(BASE) && sh link-command $(OBJECTS) $(SANITIZE) -lm -o $@

$(GLUE): $(OUT)/%.o: $(DEVICE)/%.c $(if $(EVENTS),$(OUT)/trace.h) | $(OUT)/core/kernels
	$(QEMU_CC) $(EXTRA) $(INCLUDES) -c $< -o $@

$(FIXTURES): $(OUT)/%.o: $(CURDIR)/selftests/stock/qemu/%.c | $(OUT)/core/kernels
	$(QEMU_CC) $(EXTRA) -iquote $(DEVICE) -c $< -o $@

$(CORE): $(OUT)/%.o: $(DEVICE)/%.c tools/flags.mk | $(OUT)/core/kernels
	gcc $(LANGUAGE) $(WARNINGS) -O3 -fPIE $(EXTRA) $(INCLUDES) -c $< -o $@

$(OUT)/trace-npu.o: $(OUT)/trace-npu.c $(OUT)/trace.h
	$(QEMU_CC) -c $< -o $@

$(OUT)/trace-npu.c $(OUT)/trace-npu.h: $(OUT)/trace-npu.%: $(EVENTS) | $(OUT)/core/kernels
	$(TRACETOOL) --format=$* $< $@

$(OUT)/trace.h: $(OUT)/trace-npu.h
	echo '#include "trace-npu.h"' >$@

$(OUT)/core/kernels:
	mkdir -p $@

.DELETE_ON_ERROR:
-include $(OBJECTS:.o=.d)
