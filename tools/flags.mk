# SPDX-License-Identifier: MIT
# The compiler flags of all user-space code: the tools, the device core and the tests.

VERSION := 1.1.0
SOVERSION := 1

LANGUAGE := -std=gnu17 -D_GNU_SOURCE= -D_FILE_OFFSET_BITS=64 -pthread
WARNINGS := -Wall -Wextra -Wmissing-prototypes -Wstrict-prototypes -Wno-unused-parameter \
	-Wno-sign-compare -Wno-missing-field-initializers
TEST_WARNINGS := -Wno-missing-prototypes # the kselftest harness has none

# Profilers walk our stacks by their frame pointers.
CODEGEN := -fPIC -fvisibility=hidden -fno-semantic-interposition -fno-omit-frame-pointer \
	-mno-omit-leaf-frame-pointer
CFLAGS ?= -O2 -g

LIB_LIBS := -lzstd -lxxhash -lm -pthread
NPU_LIBS := -lncursesw -ltinfo $(LIB_LIBS)
TEST_LIBS := -lcap -lcrypto -luring $(LIB_LIBS)

Q := $(if $(V),,@)
show = @$(if $(V),,printf '  %-7s %s\n' $(1) $(patsubst ../../%,%,$@);) mkdir -p $(@D)
