# SPDX-License-Identifier: GPL-2.0-only
# The kselftests. "make guest-tests" in selftests/Makefile builds the archives and then runs this.

TOP := ../..
VARIANT := release
OUTPUT := $(TOP)/build/selftests/guest$(if $(filter-out release,$(VARIANT)),-$(VARIANT))
ARCHIVES := $(addprefix $(TOP)/build/obj/$(VARIANT)/,libhelpers.a libcore.a libnpu.a)
RAW_32 := $(TOP)/build/obj/m32/selftests/lib/raw.o

TEST_GEN_PROGS := $(basename $(wildcard *_test.c)) $(patsubst %.c,%_32,$(wildcard compat32_test.c))
TEST_GEN_PROGS_EXTENDED := $(basename $(filter-out %_test.c,$(wildcard *.c)))
TEST_PROGS := $(wildcard *_test.sh)

OVERRIDE_TARGETS := 1
include $(TOP)/tools/flags.mk
include $(TOP)/tools/layers.mk
include $(KSELFTEST)/lib.mk

CFLAGS += $(LANGUAGE) $(WARNINGS) $(TEST_WARNINGS) $(WERROR) -fno-omit-frame-pointer -MMD -MP \
	-isystem $(KSELFTEST) -isystem $(TFLITE_INCLUDE) \
	$(addprefix -I$(TOP)/,uapi $(TEST_USES))

$(OUTPUT)/%.o: %.c
	$(call show,CC)
	$(Q)$(CC) $(CFLAGS) -c $< -o $@

$(OUTPUT)/%_32.o: %.c
	$(call show,CC)
	$(Q)$(CC) $(CFLAGS) -m32 -c $< -o $@

$(filter-out %_32,$(TEST_GEN_PROGS)) $(TEST_GEN_PROGS_EXTENDED): %: %.o $(ARCHIVES)
	$(call show,LD)
	$(Q)rm -f $@ && $(CC) $^ $(LINK_FLAGS) -Wl,--as-needed -lpapi $(TEST_LIBS) -o $@

$(filter %_32,$(TEST_GEN_PROGS)): %: %.o $(RAW_32)
	$(call show,LD)
	$(Q)$(CC) -m32 $^ -lm -pthread -o $@

.DELETE_ON_ERROR:
-include $(wildcard $(OUTPUT)/*.d)
