# SPDX-License-Identifier: MIT
# libnpu and the tools. Run from the top of the checkout: make -f tools/Makefile [O=DIR]
#
# Sources are found by wildcard. Objects go to $(O)/obj/VARIANT/, where "release" is what ships
# and selftests/Makefile adds the sanitised variants.

include tools/flags.mk
include tools/layers.mk

O ?= build
CLANG ?= clang
BPFTOOL ?= bpftool
MULTIARCH := /usr/include/$(shell $(CC) -print-multiarch)
VMLINUX_INCLUDE ?= $(MULTIARCH)/linux/bpf

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

.PHONY: tools libnpu npu bpf delegate papi bench-programs
tools: libnpu npu bpf delegate papi

# $(call objects,VARIANT,SOURCES)
objects = $(patsubst %.c,$(O)/obj/$(1)/%.o,$(2))

# $(call includes,SOURCE): each part sees only the headers that tools/layers.mk gives it.
includes = -Iuapi $(addprefix -I,$(uses.$(patsubst %/,%,$(dir $(1))))) \
	$(if $(filter selftests/% tools/bench/%,$(1)),$(TEST_INCLUDES)) \
	$(if $(filter tools/bpf/%,$(1)),-isystem $(O)/bpf) \
	$(if $(filter tools/delegate/% selftests/%,$(1)),$(addprefix -isystem ,$(TFLITE_INCLUDE)))
TEST_INCLUDES := $(TEST_WARNINGS) $(addprefix -I,$(TEST_USES)) $(addprefix -isystem ,$(KSELFTEST))

# The one source that embeds files with .incbin depends on them, which a compiler cache cannot see.
ASSETS := tools/npu/export/assets
embedded = $(if $(filter %/export_assets.c,$(1)),$(wildcard $(ASSETS)/*))

# $(call variant,NAME,COMPILER,FLAGS)
define variant
$(O)/obj/$(1)/%.o: %.c tools/flags.mk $$$$(call embedded,$$$$*.c)
	$$(call show,CC)
	$$(Q)$$(if $$(call embedded,$$<),CCACHE_DISABLE=1) $(2) $$(LANGUAGE) $$(WARNINGS) $$(WERROR) \
		$$(CODEGEN) $$(CPPFLAGS) $(3) $$(call includes,$$<) -DNPU_VERSION='"$$(VERSION)"' \
		$$(if $$(call embedded,$$<),-Wa$$(comma)-I$(ASSETS)) -MMD -MP -c $$< -o $$@
endef
comma := ,
$(eval $(call variant,release,$$(CC),$$(CFLAGS) $$(if $$(filter qemu-device/%,$$<),-O3)))

# A folder changes when a source leaves it, so it is a prerequisite of what links its objects.
inputs = $(filter %.o %.a,$^)
define link
$(call show,LD)
$(Q)$(CC) $(LDFLAGS) -o $@ $(inputs) -Wl,--as-needed $(1)
endef
USE_LIBNPU = -L$(O)/lib -lnpu $(RPATH)
RPATH ?= '-Wl,-rpath,$$ORIGIN/../lib'

# libnpu

LIB_DIRS := $(wildcard $(LIB_DIRS))
LIB_SOURCES := $(wildcard $(LIB_DIRS:=/*.c))
LIBNPU := $(O)/lib/libnpu.so

HEADERS := $(wildcard tools/lib/include/npu/*.h uapi/*.h)

libnpu: $(LIBNPU) $(O)/lib/pkgconfig/libnpu.pc

# For programs that are built against the checkout: $(O) is laid out as an installed library is.
$(O)/lib/pkgconfig/libnpu.pc: tools/package/libnpu.pc.in tools/flags.mk tools/lib/include/npu uapi
	$(call show,GEN)
	$(Q)rm -rf $(O)/include && mkdir -p $(O)/include/npu && ln -sr $(HEADERS) $(O)/include/npu
	$(Q)sed -e 's|@PREFIX@|$${pcfiledir}/../..|; s|@LIBDIR@|$${prefix}/lib|' \
		-e 's|@VERSION@|$(VERSION)|; s|-lnpu|-Wl,-rpath,$${libdir} &|' $< >$@

$(LIBNPU).$(VERSION): $(call objects,release,$(LIB_SOURCES)) tools/lib/libnpu.map $(LIB_DIRS)
	$(call link,-shared -Wl$(comma)-soname=libnpu.so.$(SOVERSION) -z defs -z nodelete \
		-Wl$(comma)--version-script=tools/lib/libnpu.map $(LIB_LIBS))

$(LIBNPU): $(LIBNPU).$(VERSION)
	$(Q)ln -sf $(<F) $@.$(SOVERSION)
	$(Q)ln -sf $(<F) $@

# The npu command

NPU_DIRS := $(wildcard tools/common tools/npu tools/npu/*/)
NPU_SOURCES := $(wildcard $(addsuffix /*.c,$(NPU_DIRS:/=))) \
	tools/lib/util/index.c tools/lib/util/distribution.c

npu: $(O)/bin/npu

$(O)/bin/npu: $(call objects,release,$(NPU_SOURCES)) $(LIBNPU) $(NPU_DIRS)
	$(call link,$(USE_LIBNPU) $(NPU_LIBS))

# BPF tools: NAME.bpf.c and NAME.c make a program, and the other sources serve them all.

BPF_NAMES := $(patsubst tools/bpf/%.bpf.c,%,$(wildcard tools/bpf/*.bpf.c))
BPF_SHARED := $(filter-out %.bpf.c $(BPF_NAMES:%=tools/bpf/%.c),$(wildcard tools/bpf/*.c)) \
	$(wildcard tools/common/*.c) tools/lib/util/index.c
BPF_PROGRAMS := $(BPF_NAMES:%=$(O)/bin/%)
BPF_SKELETONS := $(BPF_NAMES:%=$(O)/bpf/%.skel.h)
BPF_FLAGS := -target bpf -mcpu=v3 -Wall -Iuapi -isystem $(VMLINUX_INCLUDE) \
	-idirafter $(MULTIARCH)

bpf: $(BPF_PROGRAMS)

$(O)/bpf/%.bpf.o: tools/bpf/%.bpf.c
	$(call show,BPF)
	$(Q)$(CLANG) $(BPF_FLAGS) $(WERROR) -O2 -g -MMD -MP -c $< -o $@

$(O)/bpf/%.skel.h: $(O)/bpf/%.bpf.o
	$(Q)$(BPFTOOL) gen object $(@:.skel.h=.linked.o) $<
	$(Q)$(BPFTOOL) gen skeleton $(@:.skel.h=.linked.o) name $*_bpf >$@

$(BPF_NAMES:%=$(O)/obj/release/tools/bpf/%.o): $(O)/obj/release/tools/bpf/%.o: $(O)/bpf/%.skel.h

$(BPF_PROGRAMS): $(O)/bin/%: $(O)/obj/release/tools/bpf/%.o $(call objects,release,$(BPF_SHARED)) \
		$(LIBNPU)
	$(call link,$(USE_LIBNPU) -lbpf -ldw -lelf $(LIB_LIBS))

# The TensorFlow Lite delegate and the PAPI bridge

DELEGATE_SOURCES := $(wildcard tools/delegate/*.c)
PAPI_SOURCES := $(wildcard tools/papi/*.c)

delegate: $(if $(DELEGATE_SOURCES),$(O)/lib/libnpu_delegate.so)
papi: $(if $(PAPI_SOURCES),$(O)/lib/libnpu_papi.so)

$(O)/lib/libnpu_delegate.so: $(call objects,release,$(DELEGATE_SOURCES)) $(LIBNPU)
	$(call link,-shared $(USE_LIBNPU) $(LIB_LIBS))

$(O)/lib/libnpu_papi.so: $(call objects,release,$(PAPI_SOURCES)) $(LIBNPU)
	$(call link,-shared -z defs -z nodelete $(USE_LIBNPU) -lsde $(LIB_LIBS))

-include $(shell find $(O)/bpf $(O)/obj -name '*.d' -not -path '*/obj/qemu*' 2>/dev/null)
