// SPDX-License-Identifier: GPL-2.0-only
/*
 * Describes the v3d fixture to an x86 guest. The driver asks for its registers by name, which a
 * device tree can give and ACPI cannot. The numbers match selftests/stock/lab.sh.
 */

#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/sizes.h>

#define V3D_BOARD_BASE	0xfed70000
#define V3D_BOARD_IRQ	7

static const struct resource v3d_board_resources[] = {
	DEFINE_RES_MEM_NAMED(V3D_BOARD_BASE, SZ_16K, "hub"),
	DEFINE_RES_MEM_NAMED(V3D_BOARD_BASE + 0x4000, SZ_16K, "core0"),
	DEFINE_RES_MEM_NAMED(V3D_BOARD_BASE + 0x8000, SZ_4K, "bridge"),
	DEFINE_RES_MEM_NAMED(V3D_BOARD_BASE + 0x9000, SZ_4K, "gca"),
	DEFINE_RES_IRQ(V3D_BOARD_IRQ),
};

static struct platform_device *v3d_board_device;

static int __init v3d_board_init(void)
{
	const struct platform_device_info info = {
		.name = "v3d",
		.id = PLATFORM_DEVID_NONE,
		.res = v3d_board_resources,
		.num_res = ARRAY_SIZE(v3d_board_resources),
		.dma_mask = DMA_BIT_MASK(32),
	};

	v3d_board_device = platform_device_register_full(&info);
	return PTR_ERR_OR_ZERO(v3d_board_device);
}
module_init(v3d_board_init);

static void __exit v3d_board_exit(void)
{
	platform_device_unregister(v3d_board_device);
}
module_exit(v3d_board_exit);

MODULE_DESCRIPTION("Platform device for the v3d test fixture");
MODULE_LICENSE("GPL");
