# SPDX-License-Identifier: GPL-2.0-only
# Host tests, fuzzers and benchmarks, and the archives that guest tests link. Included after
# tools/Makefile by tools/lab/build.mk.

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS_asan := -O1 -g $(SANITIZE)
FLAGS_fuzz := -O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link -Wno-error
FLAGS_coverage := -Og -g --coverage -Wno-error
FLAGS_m32 := -m32 -O2 -g
$(foreach v,asan coverage m32,$(eval $(call variant,$(v),gcc,$$(FLAGS_$(v)))))
$(eval $(call variant,fuzz,clang,$$(FLAGS_fuzz)))

# Tests link archives, so that each takes only the objects that it uses.

CORE_SOURCES := $(wildcard qemu-device/core/*.c qemu-device/core/kernels/*.c)
HELPER_SOURCES := $(filter-out %/leak_check.c,$(wildcard selftests/lib/*.c))
archives = $(addprefix $(O)/obj/$(1)/,libhelpers.a libcore.a libnpu.a)

define archive
$(call show,AR)
$(Q)rm -f $@ && $(AR) qcsT $@ $(inputs)
endef

$(O)/obj/%/libnpu.a: $$(call objects,$$*,$(LIB_SOURCES)) $(LIB_DIRS)
	$(archive)
$(O)/obj/%/libcore.a: $$(call objects,$$*,$(CORE_SOURCES)) qemu-device/core
	$(archive)
$(O)/obj/%/libhelpers.a: $$(call objects,$$*,$(HELPER_SOURCES)) selftests/lib
	$(archive)

# Host tests, and the npu command that their scripts run

HOST_NAMES := $(patsubst selftests/host/%.c,%,$(wildcard selftests/host/*.c))
WRAP_EXIT := -Wl,--wrap=_exit

# $(call host_programs,VARIANT,FOLDER,EXTRA SOURCES,LINK FLAGS)
define host_programs
$(HOST_NAMES:%=$(2)/%): $(2)/%: $(O)/obj/$(1)/selftests/host/%.o $(call objects,$(1),$(3)) \
		$(call archives,$(1))
	$$(call link,$$(FLAGS_$(1)) $(4) $$(TEST_LIBS))
$(2)/npu: $(call objects,$(1),$(NPU_SOURCES)) $(O)/obj/$(1)/libnpu.a
	$$(call link,$$(FLAGS_$(1)) $$(NPU_LIBS))
endef
$(eval $(call host_programs,asan,$(O)/selftests/host,selftests/lib/leak_check.c,$$(WRAP_EXIT)))
$(eval $(call host_programs,coverage,$(O)/selftests/coverage,selftests/lib/leak_check.c,\
	$$(WRAP_EXIT) -u __gcov_dump))

# Guest tests: selftests/guest/Makefile builds the programs in GUEST, or all of them.

GUEST_ARGUMENTS = -C selftests/guest KSELFTEST=$(KSELFTEST) TFLITE_INCLUDE=$(TFLITE_INCLUDE) \
	WERROR=$(WERROR)

.PHONY: guest-tests
guest-tests: $(call archives,release) $(call objects,m32,selftests/lib/raw.c)
	$(Q)$(MAKE) $(GUEST_ARGUMENTS) $(GUEST:%=../../$(O)/selftests/guest/%)

# For selftests/coverage: the host programs, and the guest tests in COVERED.

COVERAGE_EXIT := $(call objects,coverage,selftests/lib/leak_check.c)

.PHONY: coverage-programs
coverage-programs: $(addprefix $(O)/selftests/coverage/,$(HOST_NAMES) npu) $(COVERAGE_EXIT)
	$(Q)$(MAKE) $(GUEST_ARGUMENTS) VARIANT=coverage \
		LINK_FLAGS='--coverage $(WRAP_EXIT) -u __gcov_dump ../../$(COVERAGE_EXIT)' \
		$(COVERED:%=../../$(O)/selftests/guest-coverage/%)

# Fuzzers: NAME_fuzz.c is a libFuzzer target, and any other source there a plain program.

FUZZ_NAMES := $(patsubst selftests/fuzz/%.c,%,$(wildcard selftests/fuzz/*.c))
FUZZERS := $(patsubst %,$(O)/selftests/fuzz/%,$(filter %_fuzz,$(FUZZ_NAMES)))
FUZZ_TOOLS := $(patsubst %,$(O)/selftests/fuzz/%,$(filter-out %_fuzz,$(FUZZ_NAMES)))

.PHONY: fuzzers
fuzzers: $(FUZZERS) $(FUZZ_TOOLS)

$(FUZZERS): private CC := clang
$(FUZZERS): $(O)/selftests/fuzz/%: $(O)/obj/fuzz/selftests/fuzz/%.o $(call archives,fuzz)
	$(call link,$(SANITIZE) -fsanitize=fuzzer $(TEST_LIBS))

$(FUZZ_TOOLS): $(O)/%: $(O)/obj/release/%.o $(call archives,release)
	$(call link,$(TEST_LIBS))

# The stress program is all of selftests/stress/*.c.

STRESS_SOURCES := $(wildcard selftests/stress/*.c)

.PHONY: stress-program
stress-program: $(if $(STRESS_SOURCES),$(O)/selftests/guest/npu_stress)

$(O)/selftests/guest/npu_stress: $(call objects,release,$(STRESS_SOURCES)) $(call archives,release)
	$(call link,$(TEST_LIBS))

# Upstream drivers: stock-KERNEL-DRIVER builds one, and stock-load gives it jobs.

STOCK_LOAD := $(O)/selftests/guest/stock-load

.PHONY: stock-load
stock-load: $(STOCK_LOAD)

$(STOCK_LOAD): $(call objects,release,$(wildcard selftests/stock/load/*.c))
	$(call link)

# The patched driver calls npu.ko, so it needs that module's symbols.
stock_kernel = $(firstword $(subst -, ,$*))
stock-%: $(STOCK_LOAD) $$(if $$(findstring patched,$$*),module-$$(stock_kernel))
	$(Q)selftests/stock/build $(stock_kernel) $(patsubst $(stock_kernel)-%,%,$*)

# Benchmarks: NAME_bench.c is a program, and the other sources serve them all.

BENCH_PROGRAMS := $(patsubst tools/%.c,$(O)/%,$(wildcard tools/bench/*_bench.c))
BENCH_SHARED := $(filter-out %_bench.c,$(wildcard tools/bench/*.c))

bench-programs: $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(O)/%: $(O)/obj/release/tools/%.o $(call objects,release,$(BENCH_SHARED)) \
		$(call archives,release)
	$(call link,$(TEST_LIBS))
