# SPDX-License-Identifier: GPL-2.0-only

npu-dir := drivers/accel/npu

obj-m := npu.o
npu-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/drivers/*/npu/npu_*.c \
						    $(src)/drivers/*/npu/*/npu_*.c)))

ccflags-y := -I$(src)/uapi -I$(src)/$(npu-dir) -I$(src)/drivers/perf/npu -I$(obj)
ccflags-y += $(addprefix -I$(src)/$(npu-dir)/,include job sched sched/include mem hw)

# Define NPU_HAVE_X for each probe NPU_PROBE_X of npu_compat.h that compiles.
quiet_cmd_npu_probes = PROBE   $@
      cmd_npu_probes = \
	for probe in $$(sed -n 's/^.*if defined(NPU_PROBE_\(.*\))$$/\1/p' $<); do \
		if $(CC) $(filter-out -Wp%,$(c_flags)) -DNPU_PROBE -DNPU_PROBE_$$probe \
			-Wno-error -Werror=implicit-function-declaration \
			-fsyntax-only -x c $< 2>/dev/null; then \
			echo "$(pound)define NPU_HAVE_$$probe"; \
		fi; \
	done > $@

$(obj)/npu_probes.h: $(src)/$(npu-dir)/include/npu_compat.h FORCE
	$(call if_changed,npu_probes)

$(addprefix $(obj)/,$(npu-y)): $(obj)/npu_probes.h

targets += npu_probes.h
