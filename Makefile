# SPDX-License-Identifier: MIT
# The project's front door. All but "modules" and "install" run in the lab: see docs/lab.md.

KDIR ?= /lib/modules/$(shell uname -r)/build

BUILD := tools/lab/build $(if $(V),V=1)
KERNEL_OPTION := $(KERNEL:%=--kernel %)

.PHONY: all shell test test-host test-guest test-debug lint format modules clean help

all:
	@$(BUILD) -k tools qemu module-$(or $(KERNEL),stable)

shell:
	@tools/lab/run $(KERNEL_OPTION)

test:
	@selftests/run $(KERNEL_OPTION) $(T)

test-host:
	@selftests/run --host $(T) $(if $(ARGS),-- $(ARGS))

test-guest:
	@selftests/run --guest $(or $(KERNEL_OPTION),--kernel stable) $(T) $(if $(ARGS),-- $(ARGS))

test-debug:
	@selftests/run --guest --kernel debug $(T)

lint:
	@tools/lab/lint $(FILES)

format:
	@tools/lab/lint --format $(FILES)

modules:
	@+tools/lab/build-module "$(KDIR)" build/module/native

clean:
	rm -rf build
