# SPDX-License-Identifier: GPL-2.0-only

npu-core := drivers/perf/npu
npu-dir := drivers/accel/npu
npu-objects = $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(addprefix $(src)/,$1))))

obj-m := npu.o
ccflags-y := -I$(src)/uapi -I$(src)/$(npu-core)/include

# Only the core's own files see its headers. A source, be it a follower, sees those of include/.
npu-y := $(call npu-objects,$(npu-core)/*.c $(npu-core)/stock/*.c)
CFLAGS_$(npu-core)/npu_trace.o := -I$(src)/$(npu-core)

# The driver is left out where the kernel lacks what it needs, or with NPU_DRIVER=n.
NPU_DRIVER ?= $(if $(and $(CONFIG_DRM_ACCEL),$(CONFIG_DRM_SCHED),$(CONFIG_DRM_GEM_SHMEM_HELPER), \
			 $(CONFIG_PCI_MSI)),y,n)
ifeq ($(NPU_DRIVER),y)
npu-y += $(call npu-objects,$(npu-dir)/*.c $(npu-dir)/*/*.c)
ccflags-y += -DNPU_WITH_DRIVER -I$(obj)
endif

# Each folder of the driver sees its own headers, those of include/ and those of the folders
# that it uses. npu_regs.h is copied, as a path to it would open the whole top level.
npu-uses-	:= job sched/include mem hw
npu-uses-job/	:= sched/include mem hw
npu-uses-sched/	:= sched/include hw

npu-add-paths = $(foreach object,$(call npu-objects,$(npu-dir)/$1*.c), \
	$(eval CFLAGS_$(object) += $(addprefix -I$(src)/$(npu-dir)/,include $(npu-uses-$1))))
$(call npu-add-paths,)
$(foreach folder,job/ sched/ mem/ hw/,$(call npu-add-paths,$(folder)))

$(obj)/npu_regs.h: $(src)/$(npu-dir)/npu_regs.h FORCE
	$(call if_changed,copy)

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

$(addprefix $(obj)/,$(npu-y)): $(obj)/npu_probes.h $(obj)/npu_regs.h

targets += npu_probes.h npu_regs.h
