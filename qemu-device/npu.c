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
 * Whichever thread touches the core also polls it: a vCPU after a register
 * write, the main loop after a timeout, the worker after a task. Only the
 * arithmetic is left to the worker, which never takes the BQL, so a thread
 * that holds the BQL may wait for it. The order is BQL, then NPUState.lock.
 *
 * Under -icount the guest's clock must stand still while the host computes,
 * so there the polling thread does the arithmetic too.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_device.h"
#include "hw/qdev-properties.h"
#include "migration/blocker.h"
#include "qapi/error.h"
#include "qemu/lockable.h"
#include "qemu/log.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/rcu.h"
#include "qemu/timer.h"
#include "system/cpu-timers.h"

#include "core/core.h"
#include "trace.h"

#define TYPE_NPU "npu"
OBJECT_DECLARE_SIMPLE_TYPE(NPUState, NPU)

#define NPU_PM_CAP      0x60
#define NPU_EXPRESS_CAP 0x80
#define NPU_HOOK_CAP_SIZE 8

/* How far the worker may run ahead of the guest's clock. */
#define NPU_SLICE_NS (100 * SCALE_US)

struct NPUState {
    PCIDevice parent_obj;

    struct npu_target target;
    bool test_hooks;

    MemoryRegion mmio;
    QEMUTimer *timer;
    QEMUBH *irq_bh;
    QemuThread worker;
    Error *migration_blocker;
    struct npu_host host;

    /* Covers the core and the flags below; cond announces their changes. */
    QemuMutex lock;
    QemuCond cond;
    struct npu_core *core;
    /* The core has work, which the worker is doing or is about to do. */
    bool working;
    /* The worker is to take on no more. */
    bool stopping;
    bool exiting;
    bool irq_pending;
};

/* The core's view of the machine */

static bool npu_dma(void *opaque, uint64_t address, void *data, size_t size,
                    bool write)
{
    /* RAM only: another device's registers would need the BQL. */
    const MemTxAttrs attrs = { .memory = true };

    return pci_dma_rw(opaque, address, data, size,
                      write ? DMA_DIRECTION_FROM_DEVICE
                            : DMA_DIRECTION_TO_DEVICE,
                      attrs) == MEMTX_OK;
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
    trace_npu_start(opaque, ring, request->tag, request->flags,
                    request->nr_tasks);
}

static void npu_trace_completion(void *opaque,
                                 const struct npu_hw_completion *completion)
{
    trace_npu_complete(opaque, completion->tag, completion->status,
                       completion->fault,
                       completion->counters[NPU_COUNTER_BUSY_CYCLES],
                       completion->end_ns - completion->start_ns);
}

/* Running the core */

/* Called with the lock held. */
static void npu_poll(NPUState *s)
{
    uint64_t wake_ns;

    while (!s->working) {
        switch (npu_core_poll(s->core, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL),
                              &wake_ns)) {
        case NPU_CORE_IDLE:
            return;
        case NPU_CORE_SLEEP:
            timer_mod_ns(s->timer, wake_ns);
            return;
        case NPU_CORE_WORK:
            if (icount_enabled()) {
                npu_core_work(s->core);
            } else {
                s->working = true;
                qemu_cond_broadcast(&s->cond);
            }
            break;
        }
    }
}

/* Called with the BQL held. Serves as the timer's and the bottom half's. */
static void npu_update(void *opaque)
{
    NPUState *s = opaque;
    bool irq;

    qemu_mutex_lock(&s->lock);
    npu_poll(s);
    irq = s->irq_pending;
    s->irq_pending = false;
    qemu_mutex_unlock(&s->lock);

    /* Outside the lock, since the guest can aim the message at our BAR. */
    if (irq && msix_enabled(PCI_DEVICE(s))) {
        trace_npu_interrupt(s);
        msix_notify(PCI_DEVICE(s), 0);
    }
}

static void *npu_worker(void *opaque)
{
    NPUState *s = opaque;

    rcu_register_thread();
    qemu_mutex_lock(&s->lock);
    while (!s->exiting) {
        if (!s->working) {
            qemu_cond_wait(&s->cond, &s->lock);
            continue;
        }

        qemu_mutex_unlock(&s->lock);
        npu_core_work(s->core);
        qemu_mutex_lock(&s->lock);

        s->working = false;
        if (s->stopping) {
            qemu_cond_broadcast(&s->cond);
            continue;
        }
        npu_poll(s);
        if (s->irq_pending) {
            qemu_bh_schedule(s->irq_bh);
        }
    }
    qemu_mutex_unlock(&s->lock);
    rcu_unregister_thread();
    return NULL;
}

/* Called with both locks held. Waits for one task at the most. */
static void npu_stop(NPUState *s)
{
    s->stopping = true;
    while (s->working) {
        qemu_cond_wait(&s->cond, &s->lock);
    }
    s->stopping = false;

    trace_npu_reset(s);
    timer_del(s->timer);
    s->irq_pending = false;
    npu_core_reset(s->core);
}

/* Registers */

static uint64_t npu_mmio_read(void *opaque, hwaddr addr, unsigned size)
{
    NPUState *s = opaque;
    uint32_t value;

    QEMU_LOCK_GUARD(&s->lock);
    value = npu_core_read(s->core, addr, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL));
    trace_npu_mmio_read(s, addr, value);
    return value;
}

static void npu_mmio_write(void *opaque, hwaddr addr, uint64_t value,
                           unsigned size)
{
    NPUState *s = opaque;

    trace_npu_mmio_write(s, addr, value);
    WITH_QEMU_LOCK_GUARD(&s->lock) {
        if (npu_core_write_resets(addr, value)) {
            npu_stop(s);
        } else {
            npu_core_write(s->core, addr, value);
        }
    }
    npu_update(s);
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
        QEMU_LOCK_GUARD(&s->lock);
        return npu_core_hook(s->core);
    }
    return pci_default_read_config(pdev, addr, len);
}

static void npu_config_write(PCIDevice *pdev, uint32_t addr, uint32_t value,
                             int len)
{
    NPUState *s = NPU(pdev);

    if (npu_is_hook(s, addr, len)) {
        WITH_QEMU_LOCK_GUARD(&s->lock) {
            npu_core_set_hook(s->core, value);
        }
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

    QEMU_LOCK_GUARD(&s->lock);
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

    qemu_mutex_init(&s->lock);
    qemu_cond_init(&s->cond);
    s->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, npu_update, s);
    s->irq_bh = qemu_bh_new_guarded(npu_update, s,
                                    &DEVICE(s)->mem_reentrancy_guard);
    qemu_thread_create(&s->worker, "npu", npu_worker, s, QEMU_THREAD_JOINABLE);
    return;

del_blocker:
    migrate_del_blocker(&s->migration_blocker);
destroy_core:
    npu_core_destroy(s->core);
}

static void npu_exit(PCIDevice *pdev)
{
    NPUState *s = NPU(pdev);

    WITH_QEMU_LOCK_GUARD(&s->lock) {
        npu_stop(s);
        s->exiting = true;
        qemu_cond_broadcast(&s->cond);
    }
    qemu_thread_join(&s->worker);

    qemu_bh_delete(s->irq_bh);
    timer_free(s->timer);
    qemu_cond_destroy(&s->cond);
    qemu_mutex_destroy(&s->lock);
    msix_unuse_all_vectors(pdev);
    msix_uninit_exclusive_bar(pdev);
    pcie_cap_exit(pdev);
    migrate_del_blocker(&s->migration_blocker);
    npu_core_destroy(s->core);
}

#define NPU_PROPERTY(field, name, initial, min, max) \
    DEFINE_PROP_UINT32(name, NPUState, target.field, initial),

static const Property npu_properties[] = {
    NPU_TARGET_PROPERTIES(NPU_PROPERTY)
    DEFINE_PROP_BOOL("test-hooks", NPUState, test_hooks, false),
};

static void npu_class_init(ObjectClass *klass, void *data)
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
