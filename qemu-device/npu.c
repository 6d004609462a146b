/*
 * A neural processing unit that computes quantised networks and accounts for
 * every cycle and byte. This file is the PCI function, the clock and the
 * worker thread; the device itself is in core/.
 *
 * Usage: -device npu[,PROPERTY=VALUE...]
 *
 *   mac-rows, mac-cols    size of the MAC array (32 x 32)
 *   clock-mhz             clock frequency (1000)
 *   sram-kib              size of the SRAM (1024)
 *   dram-bytes-per-cycle  DRAM bandwidth (16)
 *   test-hooks            let the guest make the device misbehave (off)
 *
 * The BQL covers the core, and whichever thread touches the core also polls
 * it: a vCPU after a register write, the main loop after a timeout, the worker
 * after a task. The worker drops the BQL while it runs a task, unless that is
 * brief. So a burst of brief requests also ends in a single interrupt.
 *
 * No thread ever waits for the worker, which may need the BQL at any DMA. A
 * reset cuts the task off from memory instead, and lets it run to its end.
 *
 * Under -icount the guest's clock must stand still while the host computes,
 * so there the polling thread does the arithmetic too.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_device.h"
#include "migration/blocker.h"
#include "qapi/error.h"
#include "qemu/lockable.h"
#include "qemu/log.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/rcu.h"
#include "qemu/timer.h"

#include "compat.h"
#include "core/core.h"
#include "trace.h"

#define TYPE_NPU "npu"
OBJECT_DECLARE_SIMPLE_TYPE(NPUState, NPU)

#define NPU_PM_CAP      0x60
#define NPU_EXPRESS_CAP 0x80
#define NPU_HOOK_CAP_SIZE 8

/* How far the worker may run ahead of the guest's clock. */
#define NPU_SLICE_NS (100 * SCALE_US)

/* For how long the worker may do brief work under the BQL. */
#define NPU_BURST_NS (100 * SCALE_US)

/* A wait that is shorter than this costs less than a timer. */
#define NPU_SPIN_NS (5 * SCALE_US)

/* What is inside the core, besides register accesses. */
typedef enum NPUActivity {
    NPU_RESTING,
    NPU_POLLING,
    NPU_WORKING,
} NPUActivity;

struct NPUState {
    PCIDevice parent_obj;

    struct npu_target target;
    bool test_hooks;

    MemoryRegion mmio;
    QEMUTimer *timer;
    QemuThread worker;
    Error *migration_blocker;
    struct npu_host host;
    struct npu_core *core;

    NPUActivity activity;
    /* Wakes the worker, for NPU_WORKING or for exiting. */
    QemuCond cond;
    bool exiting;
    bool irq_pending;
    bool behind_iommu;

    /* Held around each DMA that is made without the BQL, and nothing else. */
    QemuMutex dma_lock;
    /* A reset has overtaken the current activity, so its DMA fails. */
    bool cancelled;
};

/* The core's view of the machine */

/*
 * pci_dma_rw() for RAM alone. Even with MemTxAttrs.memory, that function
 * treats a write to ROM and any access to a device's RAM as MMIO, for which it
 * takes the BQL.
 */
static bool npu_dma_ram(NPUState *s, hwaddr address, uint8_t *data, hwaddr size,
                        bool write)
{
    AddressSpace *as = pci_get_address_space(PCI_DEVICE(s));
    const MemTxAttrs attrs = { .memory = true };

    RCU_READ_LOCK_GUARD();
    while (size) {
        hwaddr offset, len = size;
        MemoryRegion *mr;
        void *ram;

        if (qatomic_read(&s->cancelled)) {
            return false;
        }
        mr = address_space_translate(as, address, &offset, &len, write, attrs);
        if (!memory_region_is_ram(mr) ||
            !memory_access_is_direct(mr, write, attrs)) {
            qemu_log_mask(LOG_GUEST_ERROR,
                          "npu: no RAM to %s at 0x%" HWADDR_PRIx "\n",
                          write ? "write" : "read", address);
            return false;
        }

        ram = qemu_map_ram_ptr(mr->ram_block, offset);
        if (write) {
            memcpy(ram, data, len);
            /* Unmapping marks the bytes dirty, and drops a reference. */
            memory_region_ref(mr);
            address_space_unmap(as, ram, len, true, len);
        } else {
            memcpy(data, ram, len);
        }
        address += len;
        data += len;
        size -= len;
    }
    return true;
}

static bool npu_dma(void *opaque, uint64_t address, void *data, size_t size,
                    bool write)
{
    NPUState *s = opaque;

    /* To translate, an IOMMU may interrupt, remap memory or read MMIO. */
    if (bql_locked() || qatomic_read(&s->behind_iommu)) {
        BQL_LOCK_GUARD();
        return npu_dma_ram(s, address, data, size, write);
    }

    QEMU_LOCK_GUARD(&s->dma_lock);
    return npu_dma_ram(s, address, data, size, write);
}

static void npu_interrupt(void *opaque)
{
    NPUState *s = opaque;

    s->irq_pending = true;
}

static void npu_log_guest_error(void *opaque, const char *what, uint32_t value)
{
    qemu_log_mask(LOG_GUEST_ERROR, "npu: %s 0x%" PRIx32 "\n", what, value);
}

static void npu_trace_start(void *opaque, unsigned int ring,
                            const struct npu_hw_request *request)
{
    trace_npu_start(opaque, ring, le32_to_cpu(request->tag),
                    le32_to_cpu(request->flags),
                    le32_to_cpu(request->nr_tasks));
}

static void npu_trace_completion(void *opaque,
                                 const struct npu_hw_completion *completion)
{
    const __le64 *counters = completion->counters;

    trace_npu_complete(opaque, le32_to_cpu(completion->tag),
                       le16_to_cpu(completion->status),
                       le16_to_cpu(completion->fault),
                       le64_to_cpu(counters[NPU_COUNTER_BUSY_CYCLES]),
                       le64_to_cpu(completion->end_ns) -
                       le64_to_cpu(completion->start_ns));
}

/* Running the core */

/* Returns whether there is work for the worker. */
static bool npu_poll(NPUState *s)
{
    bool in_worker = qemu_thread_is_self(&s->worker);
    int64_t burst_end = in_worker ? get_clock() + NPU_BURST_NS : 0;
    uint64_t wake_ns;

    while (!s->cancelled) {
        int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
        bool burst = in_worker && get_clock() < burst_end;

        switch (npu_core_poll(s->core, now, &wake_ns)) {
        case NPU_CORE_IDLE:
            return false;
        case NPU_CORE_SLEEP:
            if (burst && wake_ns - now < NPU_SPIN_NS) {
                break;
            }
            timer_mod_ns(s->timer, wake_ns);
            return false;
        case NPU_CORE_WORK:
            if (!icount_enabled() &&
                (!burst || !npu_core_work_is_brief(s->core))) {
                return true;
            }
            npu_core_work(s->core);
            break;
        }
    }
    return false;
}

/* When this returns, the device has stopped reading and writing memory. */
static void npu_stop(NPUState *s)
{
    if (s->activity != NPU_RESTING) {
        qatomic_set(&s->cancelled, true);
    }
    /* The poll's own DMA has led here, so npu_update() resets after it. */
    if (s->activity == NPU_POLLING) {
        return;
    }

    WITH_QEMU_LOCK_GUARD(&s->dma_lock) {
        npu_core_reset(s->core);
    }
    timer_del(s->timer);
    s->irq_pending = false;
    trace_npu_reset(s);
}

/* Do what is due: after a register write, a timeout or a task. */
static void npu_update(void *opaque)
{
    NPUState *s = opaque;

    if (s->activity == NPU_RESTING) {
        bool work;

        qatomic_set(&s->cancelled, false);
        s->activity = NPU_POLLING;
        work = npu_poll(s);
        s->activity = NPU_RESTING;

        if (s->cancelled) {
            npu_stop(s);
        } else if (work) {
            s->activity = NPU_WORKING;
            qemu_cond_signal(&s->cond);
        }
    }

    /* Last, since the guest can aim the message at our registers or slot. */
    if (s->irq_pending && s->activity != NPU_POLLING) {
        s->irq_pending = false;
        if (msix_enabled(PCI_DEVICE(s))) {
            trace_npu_interrupt(s);
            msix_notify(PCI_DEVICE(s), 0);
        }
    }
}

/* Holds a reference to the device, since it outlasts npu_exit(). */
static void *npu_worker(void *opaque)
{
    NPUState *s = opaque;

    rcu_register_thread();
    bql_lock();
    while (!s->exiting) {
        if (s->activity != NPU_WORKING) {
            qemu_cond_wait_bql(&s->cond);
            continue;
        }

        bql_unlock();
        npu_core_work(s->core);
        bql_lock();

        s->activity = NPU_RESTING;
        if (!s->exiting) {
            npu_update(s);
        }
    }

    timer_free(s->timer);
    qemu_cond_destroy(&s->cond);
    qemu_mutex_destroy(&s->dma_lock);
    npu_core_destroy(s->core);
    object_unref(s);
    bql_unlock();
    rcu_unregister_thread();
    return NULL;
}

/* Registers */

static uint64_t npu_mmio_read(void *opaque, hwaddr addr, unsigned size)
{
    NPUState *s = opaque;
    uint32_t value;

    value = npu_core_read(s->core, addr, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
    trace_npu_mmio_read(s, addr, value);
    return value;
}

static void npu_mmio_write(void *opaque, hwaddr addr, uint64_t value,
                           unsigned size)
{
    NPUState *s = opaque;

    trace_npu_mmio_write(s, addr, value);
    if (npu_core_write_resets(addr, value)) {
        npu_stop(s);
    } else {
        npu_core_write(s->core, addr, value);
        npu_update(s);
    }
}

static const MemoryRegionOps npu_mmio_ops = {
    .read = npu_mmio_read,
    .write = npu_mmio_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = {
        .min_access_size = 4,
        .max_access_size = 4,
    },
};

static bool npu_is_hook(NPUState *s, uint32_t addr, int len)
{
    return s->test_hooks && addr == NPU_PCI_HOOK && len == sizeof(uint32_t);
}

static uint32_t npu_config_read(PCIDevice *pdev, uint32_t addr, int len)
{
    NPUState *s = NPU(pdev);

    if (npu_is_hook(s, addr, len)) {
        return npu_core_hook(s->core);
    }
    return pci_default_read_config(pdev, addr, len);
}

static void npu_config_write(PCIDevice *pdev, uint32_t addr, uint32_t value,
                             int len)
{
    NPUState *s = NPU(pdev);

    if (npu_is_hook(s, addr, len)) {
        npu_core_set_hook(s->core, value);
        npu_update(s);
        return;
    }

    pci_default_write_config(pdev, addr, value, len);
    pcie_cap_flr_write_config(pdev, addr, value, len);
}

/* Lifetime */

static void npu_reset_hold(Object *obj, ResetType type)
{
    NPUState *s = NPU(obj);
    AddressSpace *as = pci_device_iommu_address_space(PCI_DEVICE(s));

    /* Not known at realize, since an IOMMU may be created after the device. */
    qatomic_set(&s->behind_iommu, as != &address_space_memory);
    npu_stop(s);
    npu_core_set_hook(s->core, NPU_HOOK_NONE);
}

static bool npu_check_target(const struct npu_target *target, Error **errp)
{
#define NPU_CHECK(field, name, initial, min, max)                           \
    if (target->field < (min) || target->field > (max)) {                   \
        error_setg(errp, "%s is %u, but must be from %u to %u", name,       \
                   target->field, min, max);                                \
        return false;                                                       \
    }
    NPU_TARGET_PROPERTIES(NPU_CHECK)
#undef NPU_CHECK
    return true;
}

static bool npu_init_pci(NPUState *s, Error **errp)
{
    PCIDevice *pdev = PCI_DEVICE(s);

    if (!pci_bus_is_express(pci_get_bus(pdev))) {
        error_setg(errp, "npu needs a PCI Express bus");
        error_append_hint(errp, "Use a machine with one, such as -M q35.\n");
        return false;
    }

    memory_region_init_io(&s->mmio, OBJECT(s), &npu_mmio_ops, s, "npu-regs",
                          NPU_REGS_SIZE);
    pci_register_bar(pdev, NPU_REGS_BAR,
                     PCI_BASE_ADDRESS_SPACE_MEMORY |
                     PCI_BASE_ADDRESS_MEM_TYPE_64, &s->mmio);

    if (pci_pm_init(pdev, NPU_PM_CAP, errp) < 0) {
        return false;
    }
    pci_set_word(pdev->config + NPU_PM_CAP + PCI_PM_PMC, PCI_PM_CAP_VER_1_2);
    pci_set_word(pdev->config + NPU_PM_CAP + PCI_PM_CTRL,
                 PCI_PM_CTRL_NO_SOFT_RESET);
    pci_set_word(pdev->wmask + NPU_PM_CAP + PCI_PM_CTRL,
                 PCI_PM_CTRL_STATE_MASK);

    pcie_endpoint_cap_init(pdev, NPU_EXPRESS_CAP);
    pcie_cap_flr_init(pdev);

    if (s->test_hooks) {
        pci_add_capability(pdev, PCI_CAP_ID_VNDR, NPU_PCI_HOOK_CAP,
                           NPU_HOOK_CAP_SIZE, &error_abort);
        pdev->config[NPU_PCI_HOOK_CAP + PCI_CAP_FLAGS] = NPU_HOOK_CAP_SIZE;
    }

    if (msix_init_exclusive_bar(pdev, NPU_MSIX_VECTORS, NPU_MSIX_BAR, errp)) {
        return false;
    }
    msix_vector_use(pdev, 0);
    return true;
}

static void npu_realize(PCIDevice *pdev, Error **errp)
{
    ERRP_GUARD();
    NPUState *s = NPU(pdev);
    const struct npu_core_config config = {
        .target = s->target,
        .slice_ns = icount_enabled() ? 0 : NPU_SLICE_NS,
    };

    if (!npu_check_target(&s->target, errp)) {
        return;
    }

    s->host = (struct npu_host) {
        .opaque = s,
        .dma = npu_dma,
        .interrupt = npu_interrupt,
        .guest_error = npu_log_guest_error,
        .started = npu_trace_start,
        .completed = npu_trace_completion,
    };
    s->core = npu_core_create(&config, &s->host);
    if (!s->core) {
        error_setg(errp, "cannot allocate %u KiB of SRAM; lower sram-kib",
                   s->target.sram_kib);
        return;
    }

    error_setg(&s->migration_blocker,
               "npu cannot be migrated or snapshotted, because the state of "
               "a running request is not saved; unplug the device first");
    if (migrate_add_blocker(&s->migration_blocker, errp)) {
        goto destroy_core;
    }
    if (!npu_init_pci(s, errp)) {
        goto del_blocker;
    }

    qemu_mutex_init(&s->dma_lock);
    qemu_cond_init(&s->cond);
    s->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, npu_update, s);
    qemu_thread_create(&s->worker, "npu", npu_worker, object_ref(s),
                       QEMU_THREAD_DETACHED);
    return;

del_blocker:
    migrate_del_blocker(&s->migration_blocker);
destroy_core:
    npu_core_destroy(s->core);
}

static void npu_exit(PCIDevice *pdev)
{
    NPUState *s = NPU(pdev);

    npu_stop(s);
    s->exiting = true;
    qemu_cond_signal(&s->cond);

    msix_unuse_all_vectors(pdev);
    msix_uninit_exclusive_bar(pdev);
    pcie_cap_exit(pdev);
    migrate_del_blocker(&s->migration_blocker);
}

#define NPU_PROPERTY(field, name, initial, min, max) \
    DEFINE_PROP_UINT32(name, NPUState, target.field, initial),

static const Property npu_properties[] = {
    NPU_TARGET_PROPERTIES(NPU_PROPERTY)
    DEFINE_PROP_BOOL("test-hooks", NPUState, test_hooks, false),
};

static void npu_class_init(ObjectClass *klass, NPUClassData data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);
    ResettableClass *rc = RESETTABLE_CLASS(klass);

    pc->realize = npu_realize;
    pc->exit = npu_exit;
    pc->config_read = npu_config_read;
    pc->config_write = npu_config_write;
    pc->vendor_id = NPU_PCI_VENDOR_ID;
    pc->device_id = NPU_PCI_DEVICE_ID;
    pc->class_id = NPU_PCI_CLASS;
    pc->revision = NPU_HW_VERSION_MAJOR;

    rc->phases.hold = npu_reset_hold;
    dc->desc = "Neural processing unit";
    set_bit(DEVICE_CATEGORY_MISC, dc->categories);
    device_class_set_props(dc, npu_properties);
}

static const TypeInfo npu_types[] = {
    {
        .name = TYPE_NPU,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(NPUState),
        .class_init = npu_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { },
        },
    },
};

DEFINE_TYPES(npu_types)
