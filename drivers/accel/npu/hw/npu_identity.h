/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_IDENTITY_H
#define NPU_IDENTITY_H

#include <linux/types.h>

#include "npu_counters.h"

struct device;

/**
 * struct npu_identity - What the device says that it is.
 * @hw_version: Major << 16 | minor.
 * @isa_version: The instruction set that it runs.
 * @target: Its array, clock, SRAM and bandwidth.
 */
struct npu_identity {
	u32 hw_version;
	u32 isa_version;
	struct npu_target target;
};

int npu_identity_read(struct npu_identity *id, struct device *dev, void __iomem *regs);

#endif /* NPU_IDENTITY_H */
