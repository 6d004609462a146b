/*
 * A test fixture with just enough of a Broadcom V3D for Linux's v3d driver to
 * bind and run its CPU jobs. It says what it is, has finished whatever it was
 * asked to do, and never interrupts. A job for the GPU itself would time out.
 *
 * Usage: -device v3d-fixture,addr=ADDRESS
 *
 *   addr     where the hub's registers are; core 0 is at 0x4000 from there,
 *            the bridge at 0x8000 and the GCA at 0x9000
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/module.h"

#include "compat.h"

#define TYPE_V3D "v3d-fixture"
OBJECT_DECLARE_SIMPLE_TYPE(V3DState, V3D)

REG32(IDENT1, 0x000c)
    FIELD(IDENT1, MAJOR, 0, 4)
    FIELD(IDENT1, MINOR, 4, 4)
    FIELD(IDENT1, CORES, 8, 4)
REG32(MMU_DEBUG_INFO, 0x1238)
    FIELD(MMU_DEBUG_INFO, VA_WIDTH, 4, 4)
    FIELD(MMU_DEBUG_INFO, PA_WIDTH, 8, 4)
REG32(BRIDGE_REVISION, 0x8000)
    FIELD(BRIDGE_REVISION, MAJOR, 8, 8)
REG32(GCA_SHUTDOWN_ACK, 0x90b4)

#define V3D_SIZE            0xa000
#define V3D_SHUTDOWN_ACKED  3
/* The MMU gives its address widths as bits beyond this many. */
#define V3D_BASE_WIDTH      30

struct V3DState {
    DeviceState parent_obj;

    uint64_t addr;

    MemoryRegion mmio;
};

static uint64_t v3d_read(void *opaque, hwaddr offset, unsigned int size)
{
    switch (offset) {
    case A_IDENT1:
        return 4 << R_IDENT1_MAJOR_SHIFT | 2 << R_IDENT1_MINOR_SHIFT |
               1 << R_IDENT1_CORES_SHIFT;
    case A_MMU_DEBUG_INFO:
        return (32 - V3D_BASE_WIDTH) << R_MMU_DEBUG_INFO_VA_WIDTH_SHIFT |
               (36 - V3D_BASE_WIDTH) << R_MMU_DEBUG_INFO_PA_WIDTH_SHIFT;
    case A_BRIDGE_REVISION:
        /* Read in a reset, which even a CPU job earns on a stalled host. */
        return 7 << R_BRIDGE_REVISION_MAJOR_SHIFT;
    case A_GCA_SHUTDOWN_ACK:
        return V3D_SHUTDOWN_ACKED;
    default:
        return 0;
    }
}

static void v3d_write(void *opaque, hwaddr offset, uint64_t value,
                      unsigned int size)
{
}

static const MemoryRegionOps v3d_ops = {
    .read = v3d_read,
    .write = v3d_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 4 },
};

static void v3d_realize(DeviceState *dev, Error **errp)
{
    V3DState *s = V3D(dev);

    if (!s->addr) {
        error_setg(errp, "addr must be set");
        return;
    }
    memory_region_init_io(&s->mmio, OBJECT(s), &v3d_ops, s, TYPE_V3D, V3D_SIZE);
    memory_region_add_subregion(get_system_memory(), s->addr, &s->mmio);
}

static const Property v3d_properties[] = {
    DEFINE_PROP_UINT64("addr", V3DState, addr, 0),
};

static void v3d_class_init(ObjectClass *klass, NPUClassData data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);

    dc->desc = "Test fixture for the CPU jobs of Linux's v3d driver";
    dc->realize = v3d_realize;
    dc->hotpluggable = false;
    device_class_set_props(dc, v3d_properties);
    set_bit(DEVICE_CATEGORY_MISC, dc->categories);
}

static const TypeInfo v3d_types[] = {
    {
        .name = TYPE_V3D,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(V3DState),
        .class_init = v3d_class_init,
    },
};

DEFINE_TYPES(v3d_types)
