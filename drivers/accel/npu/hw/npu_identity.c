// SPDX-License-Identifier: GPL-2.0-only
/* The read-only registers that describe the device. */

#include <linux/device.h>
#include <linux/io.h>
#include <linux/minmax.h>

#include "npu_identity.h"
#include "npu_regs.h"

#define NPU_TARGET_IN_RANGE(field, name, fallback, least, most) \
	in_range(target->field, least, (most) - (least) + 1) &&

int npu_identity_read(struct npu_identity *id, struct device *dev, void __iomem *regs)
{
	struct npu_target *target = &id->target;

	id->hw_version = readl(regs + NPU_REG_VERSION);
	id->isa_version = readl(regs + NPU_REG_ISA_VERSION);
	if (id->hw_version >> 16 != NPU_HW_VERSION_MAJOR)
		return dev_err_probe(dev, -ENODEV, "unsupported version %#x\n", id->hw_version);

	target->mac_rows = readl(regs + NPU_REG_MAC_ROWS);
	target->mac_cols = readl(regs + NPU_REG_MAC_COLS);
	target->clock_mhz = readl(regs + NPU_REG_CLOCK_MHZ);
	target->sram_kib = readl(regs + NPU_REG_SRAM_KIB);
	target->dram_bytes_per_cycle = readl(regs + NPU_REG_DRAM_BYTES_PER_CYCLE);
	if (!(NPU_TARGET_PROPERTIES(NPU_TARGET_IN_RANGE) true))
		return dev_err_probe(dev, -ENODEV, "a property is out of range\n");

	return 0;
}
