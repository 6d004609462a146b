# SPDX-License-Identifier: MIT
# Which of FILES gets which check. tools/lab/lint-check has the checks themselves.

C_FILES := $(filter %.c %.h,$(FILES))
KERNEL_C := $(filter drivers/% uapi/% selftests/stock/kernel/%,$(C_FILES))
QEMU_C := $(filter-out qemu-device/core/%,$(filter qemu-device/% selftests/stock/qemu/%,$(C_FILES)))
USER_C := $(filter-out $(KERNEL_C) $(QEMU_C),$(C_FILES))
SHELL_FILES := $(if $(FILES),$(sort $(filter %.sh,$(FILES)) \
	$(shell grep -IlE '^#!.*[/ ](ba)?sh$$' $(FILES))))

LINT_JOBS := $(if $(KERNEL_C),sparse/Kbuild core/Kbuild) \
	$(addprefix basics/,$(FILES)) \
	$(addprefix checkpatch/,$(KERNEL_C)) \
	$(addprefix qemu/,$(QEMU_C)) \
	$(addprefix format/,$(USER_C)) \
	$(addprefix shellcheck/,$(SHELL_FILES)) \
	$(addprefix python/,$(filter %.py,$(FILES))) \
	$(if $(filter %.js,$(FILES)),javascript/.eslintrc.json) \
	$(addprefix tidy/,$(filter %.c,$(USER_C)))

lint_check = $(firstword $(subst /, ,$*))
lint_file = $(patsubst $(lint_check)/%,%,$*)
lint_flags = $(if $(filter %.bpf.c,$*),$(BPF_FLAGS),$(LANGUAGE) $(WARNINGS) \
	-DNPU_VERSION='"$(VERSION)"' $(call includes,$(lint_file)))

.PHONY: lint format $(LINT_JOBS:%=lint/%)
lint: $(LINT_JOBS:%=lint/%)

$(LINT_JOBS:%=lint/%): lint/%:
	$(Q)tools/lab/lint-check $(lint_check) $(lint_file) $(lint_flags)

$(BPF_NAMES:%=lint/tidy/tools/bpf/%.c): $(BPF_SKELETONS)

format:
	$(Q)$(if $(USER_C),clang-format -i $(USER_C))
