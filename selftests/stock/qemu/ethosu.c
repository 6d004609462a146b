/*
 * A test fixture that stands in for an Arm Ethos-U65, closely enough for
 * Linux's ethosu driver: registers, command stream, timing, counters,
 * interrupt and faults. It computes no tensors.
 *
 * Usage: -device ethosu-fixture,addr=ADDRESS,intc=TYPE,irq=N
 *
 *   addr  where its registers are; its totals follow them
 *   intc  the QOM type of the machine's interrupt controller
 *   irq   the input of that controller which it drives, as a level
 *
 * It is on no bus, so that any machine takes it. The machine's ACPI tables or
 * device tree must describe it.
 *
 * A job is decoded whole as it starts. Its cost then reaches the counters as
 * the virtual clock passes each operation, and a timer ends it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/log.h"
#include "qemu/module.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "system/reset.h"

#include "compat.h"
#include "ethosu_stream.h"

#define TYPE_ETHOSU "ethosu-fixture"
OBJECT_DECLARE_SIMPLE_TYPE(EthosuState, ETHOSU)

REG32(ID, 0x000)
REG32(STATUS, 0x004)
    FIELD(STATUS, RUNNING, 0, 1)
    FIELD(STATUS, IRQ_RAISED, 1, 1)
    FIELD(STATUS, BUS_ERROR, 2, 1)
    FIELD(STATUS, PARSE_ERROR, 4, 1)
    FIELD(STATUS, END_REACHED, 5, 1)
REG32(CMD, 0x008)
    FIELD(CMD, RUN, 0, 1)
    FIELD(CMD, CLEAR_IRQ, 1, 1)
REG32(RESET, 0x00c)
REG32(QBASE, 0x010)
REG32(QREAD, 0x018)
REG32(QSIZE, 0x020)
REG32(PROT, 0x024)
REG32(CONFIG, 0x028)
REG32(REGIONCFG, 0x03c)
REG32(BASEP, 0x080)
REG32(PMCR, 0x180)
    FIELD(PMCR, ENABLE, 0, 1)
    FIELD(PMCR, RESET_EVENTS, 1, 1)
    FIELD(PMCR, RESET_CYCLES, 2, 1)
    FIELD(PMCR, NR_COUNTERS, 11, 5)
REG32(PMCNTENSET, 0x184)
    FIELD(PMCNTENSET, CYCLES, 31, 1)
REG32(PMCNTENCLR, 0x188)
REG32(PMCCNTR, 0x1a0)
REG32(PMCCNTR_CFG, 0x1a8)
REG32(EVCNTR, 0x300)
REG32(EVTYPER, 0x380)

#define ETHOSU_ID           0x10060000 /* architecture 1.0.6, which is a U65 */
#define ETHOSU_CONFIG       0x00000008 /* 2^8 MACs a cycle */
#define ETHOSU_NR_COUNTERS  4
#define ETHOSU_MAX_STREAM   (16 * MiB)

enum {
    EVENT_CYCLE = 17,
    EVENT_IDLE = 32,
    EVENT_ACTIVE = 35,
    EVENT_MAC_ACTIVE = 48,
    EVENT_AXI0_READ_BEAT = 130,
    EVENT_AXI0_WRITE_BEAT = 135,
    EVENT_AXI1_READ_BEAT = 386,
    EVENT_AXI1_WRITE_BEAT = 391,
};

struct EthosuState {
    DeviceState parent_obj;

    uint64_t addr;
    char *intc;
    uint32_t irq_number;

    MemoryRegion mmio;
    qemu_irq irq;
    QEMUTimer *timer;

    uint32_t regs[ETHOSU_TOTALS_OFFSET / sizeof(uint32_t)];
    uint64_t totals[ETHOSU_NR_TOTALS];
    /* The counters and totals include every cycle before this one. */
    uint64_t cycle;

    EthosuJob job;
    uint64_t job_start_cycle;
    unsigned int job_next_step;
    uint64_t totals_before_job[ETHOSU_NR_TOTALS];
};

/* RAM only, so that a stream cannot point the device at its own registers. */
static const MemTxAttrs ethosu_dma_attrs = { .memory = true };

static uint64_t ethosu_reg64(EthosuState *s, unsigned int index)
{
    return deposit64(s->regs[index], 32, 32, s->regs[index + 1]);
}

static void ethosu_set_status(EthosuState *s, uint32_t status)
{
    s->regs[R_STATUS] = status;
    qemu_set_irq(s->irq, FIELD_EX32(status, STATUS, IRQ_RAISED));
}

/* Counters and time */

static void ethosu_count(EthosuState *s, uint32_t event, uint64_t count)
{
    uint32_t enabled = s->regs[R_PMCNTENSET];

    if (!FIELD_EX32(s->regs[R_PMCR], PMCR, ENABLE)) {
        return;
    }
    for (int i = 0; i < ETHOSU_NR_COUNTERS; i++) {
        if (enabled & BIT(i) && s->regs[R_EVTYPER + i] == event) {
            s->regs[R_EVCNTR + i] += count;
        }
    }
    if (event == EVENT_CYCLE && s->regs[R_PMCCNTR_CFG] == EVENT_CYCLE &&
        FIELD_EX32(enabled, PMCNTENSET, CYCLES)) {
        count += ethosu_reg64(s, R_PMCCNTR);
        s->regs[R_PMCCNTR] = count;
        s->regs[R_PMCCNTR + 1] = count >> 32;
    }
}

static void ethosu_run_until(EthosuState *s, uint64_t cycle, bool active)
{
    uint64_t cycles = cycle - s->cycle;

    s->cycle = cycle;
    ethosu_count(s, EVENT_CYCLE, cycles);
    ethosu_count(s, active ? EVENT_ACTIVE : EVENT_IDLE, cycles);
    if (active) {
        s->totals[ETHOSU_TOTAL_BUSY_CYCLES] += cycles;
        s->totals[ETHOSU_TOTAL_BUSY_NS] += cycles * ETHOSU_NS_PER_CYCLE;
    }
}

static void ethosu_count_step(EthosuState *s, const EthosuStep *step)
{
    uint64_t reads = step->read_beats[ETHOSU_PORT_DRAM];
    uint64_t writes = step->write_beats[ETHOSU_PORT_DRAM];

    ethosu_count(s, EVENT_MAC_ACTIVE, step->mac_cycles);
    ethosu_count(s, EVENT_AXI0_READ_BEAT, step->read_beats[ETHOSU_PORT_SRAM]);
    ethosu_count(s, EVENT_AXI0_WRITE_BEAT, step->write_beats[ETHOSU_PORT_SRAM]);
    ethosu_count(s, EVENT_AXI1_READ_BEAT, reads);
    ethosu_count(s, EVENT_AXI1_WRITE_BEAT, writes);
    s->totals[ETHOSU_TOTAL_DRAM_READ_BYTES] += reads * ETHOSU_BYTES_PER_BEAT;
    s->totals[ETHOSU_TOTAL_DRAM_WRITE_BYTES] += writes * ETHOSU_BYTES_PER_BEAT;
}

/* Jobs */

/* Lets a client add up its own jobs, whoever else uses the device. */
static bool ethosu_report(EthosuState *s)
{
    uint64_t address = ethosu_reg64(s, R_BASEP + 2 * s->job.report_region);
    uint64_t sums[ETHOSU_NR_TOTALS];

    if (address_space_read(&address_space_memory, address, ethosu_dma_attrs,
                           sums, sizeof(sums)) != MEMTX_OK) {
        return false;
    }
    for (int i = 0; i < ETHOSU_NR_TOTALS; i++) {
        sums[i] = cpu_to_le64(le64_to_cpu(sums[i]) + s->totals[i] -
                              s->totals_before_job[i]);
    }
    return address_space_write(&address_space_memory, address, ethosu_dma_attrs,
                               sums, sizeof(sums)) == MEMTX_OK;
}

static void ethosu_end_job(EthosuState *s)
{
    uint32_t status = R_STATUS_IRQ_RAISED_MASK;

    if (s->job.ending == ETHOSU_END_PARSE_ERROR) {
        status |= R_STATUS_PARSE_ERROR_MASK;
    } else if (s->job.ending == ETHOSU_END_BUS_ERROR ||
               (s->job.report_region >= 0 && !ethosu_report(s))) {
        status |= R_STATUS_BUS_ERROR_MASK;
    } else {
        status |= R_STATUS_END_REACHED_MASK;
    }
    ethosu_set_status(s, status);
}

static void ethosu_advance_job(EthosuState *s, uint64_t now)
{
    uint64_t end = s->job_start_cycle + s->job.cycles;

    for (; s->job_next_step < s->job.steps->len; s->job_next_step++) {
        const EthosuStep *step =
            &g_array_index(s->job.steps, EthosuStep, s->job_next_step);

        if (now < s->job_start_cycle + step->end_cycle) {
            s->regs[R_QREAD] = step->offset;
            return;
        }
        ethosu_count_step(s, step);
    }
    s->regs[R_QREAD] = s->job.end_offset;
    if (s->job.ending != ETHOSU_END_NEVER) {
        ethosu_run_until(s, end, true);
        ethosu_end_job(s);
    }
}

/* Brings everything up to the virtual clock. Serves as the timer's callback. */
static void ethosu_advance(void *opaque)
{
    EthosuState *s = opaque;
    uint64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) / ETHOSU_NS_PER_CYCLE;

    if (FIELD_EX32(s->regs[R_STATUS], STATUS, RUNNING)) {
        ethosu_advance_job(s, now);
    }
    ethosu_run_until(s, now, FIELD_EX32(s->regs[R_STATUS], STATUS, RUNNING));
}

static void ethosu_start_job(EthosuState *s)
{
    uint32_t size = MIN(s->regs[R_QSIZE], ETHOSU_MAX_STREAM);
    g_autofree uint32_t *words = g_malloc(size);

    /* An error lasts until a reset. */
    if (s->regs[R_STATUS] & (R_STATUS_RUNNING_MASK | R_STATUS_BUS_ERROR_MASK |
                             R_STATUS_PARSE_ERROR_MASK)) {
        qemu_log_mask(LOG_GUEST_ERROR, "ethosu-fixture: run with status 0x%x\n",
                      s->regs[R_STATUS]);
        return;
    }

    s->job = (EthosuJob) {
        .steps = g_array_set_size(s->job.steps, 0),
        .ending = ETHOSU_END_BUS_ERROR,
        .report_region = -1,
    };
    if (address_space_read(&address_space_memory, ethosu_reg64(s, R_QBASE),
                           ethosu_dma_attrs, words, size) == MEMTX_OK) {
        ethosu_stream_decode(&s->job, words, size / sizeof(*words),
                             s->regs[R_REGIONCFG]);
    }

    memcpy(s->totals_before_job, s->totals, sizeof(s->totals));
    s->totals[ETHOSU_TOTAL_JOBS]++;
    s->job_start_cycle = s->cycle;
    s->job_next_step = 0;
    s->regs[R_STATUS] &= ~R_STATUS_END_REACHED_MASK;
    s->regs[R_STATUS] |= R_STATUS_RUNNING_MASK;
    timer_mod_ns(s->timer, (s->cycle + s->job.cycles) * ETHOSU_NS_PER_CYCLE);
}

/* Registers */

static void ethosu_reset(void *opaque)
{
    EthosuState *s = opaque;

    timer_del(s->timer);
    memset(s->regs, 0, sizeof(s->regs));
    s->regs[R_ID] = ETHOSU_ID;
    s->regs[R_CONFIG] = ETHOSU_CONFIG;
    s->regs[R_PMCR] = FIELD_DP32(0, PMCR, NR_COUNTERS, ETHOSU_NR_COUNTERS);
    ethosu_set_status(s, 0);
}

static uint64_t ethosu_read(void *opaque, hwaddr offset, unsigned int size)
{
    EthosuState *s = opaque;

    ethosu_advance(s);
    if (offset >= ETHOSU_TOTALS_OFFSET) {
        uint64_t total = (offset - ETHOSU_TOTALS_OFFSET) / sizeof(uint64_t);

        return total < ETHOSU_NR_TOTALS
            ? extract64(s->totals[total], offset % sizeof(uint64_t) * 8, 32)
            : 0;
    }
    return s->regs[offset == A_PMCNTENCLR ? R_PMCNTENSET : offset / size];
}

static void ethosu_write_pmcr(EthosuState *s, uint32_t value)
{
    s->regs[R_PMCR] = FIELD_DP32(s->regs[R_PMCR], PMCR, ENABLE,
                                 FIELD_EX32(value, PMCR, ENABLE));
    if (FIELD_EX32(value, PMCR, RESET_EVENTS)) {
        memset(&s->regs[R_EVCNTR], 0, ETHOSU_NR_COUNTERS * sizeof(uint32_t));
    }
    if (FIELD_EX32(value, PMCR, RESET_CYCLES)) {
        memset(&s->regs[R_PMCCNTR], 0, sizeof(uint64_t));
    }
}

static void ethosu_write(void *opaque, hwaddr offset, uint64_t value,
                         unsigned int size)
{
    EthosuState *s = opaque;

    ethosu_advance(s);
    switch (offset) {
    case A_CMD:
        if (FIELD_EX32(value, CMD, CLEAR_IRQ)) {
            ethosu_set_status(s, s->regs[R_STATUS] & ~R_STATUS_IRQ_RAISED_MASK);
        }
        if (FIELD_EX32(value, CMD, RUN)) {
            ethosu_start_job(s);
        }
        break;
    case A_RESET:
        ethosu_reset(s);
        s->regs[R_PROT] = value;
        s->totals[ETHOSU_TOTAL_RESETS]++;
        break;
    case A_PMCR:
        ethosu_write_pmcr(s, value);
        break;
    case A_PMCNTENSET:
        s->regs[R_PMCNTENSET] |= value;
        break;
    case A_PMCNTENCLR:
        s->regs[R_PMCNTENSET] &= ~value;
        break;
    case A_ID:
    case A_STATUS:
    case A_QREAD:
    case A_PROT:
    case A_CONFIG:
    case ETHOSU_TOTALS_OFFSET ... 2 * ETHOSU_TOTALS_OFFSET:
        qemu_log_mask(LOG_GUEST_ERROR,
                      "ethosu-fixture: 0x%" HWADDR_PRIx " is read-only\n",
                      offset);
        break;
    default:
        s->regs[offset / size] = value;
    }
}

static const MemoryRegionOps ethosu_ops = {
    .read = ethosu_read,
    .write = ethosu_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 4, .max_access_size = 8 },
    .impl = { .min_access_size = 4, .max_access_size = 4 },
};

/* The device */

static void ethosu_realize(DeviceState *dev, Error **errp)
{
    EthosuState *s = ETHOSU(dev);
    Object *intc;

    if (!s->addr || !s->intc) {
        error_setg(errp, "addr and intc must be set");
        return;
    }
    intc = object_resolve_type_unambiguous(s->intc, errp);
    if (!intc) {
        return;
    }

    s->irq = qdev_get_gpio_in(DEVICE(intc), s->irq_number);
    s->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, ethosu_advance, s);
    s->job.steps = g_array_new(false, false, sizeof(EthosuStep));
    memory_region_init_io(&s->mmio, OBJECT(s), &ethosu_ops, s, TYPE_ETHOSU,
                          2 * ETHOSU_TOTALS_OFFSET);
    memory_region_add_subregion(get_system_memory(), s->addr, &s->mmio);
    qemu_register_reset(ethosu_reset, s);
}

static const Property ethosu_properties[] = {
    DEFINE_PROP_UINT64("addr", EthosuState, addr, 0),
    DEFINE_PROP_STRING("intc", EthosuState, intc),
    DEFINE_PROP_UINT32("irq", EthosuState, irq_number, 0),
};

static const VMStateDescription ethosu_vmstate = {
    .name = TYPE_ETHOSU,
    .unmigratable = true,
};

static void ethosu_class_init(ObjectClass *klass, NPUClassData data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);

    dc->desc = "Test fixture for Linux's ethosu driver";
    dc->realize = ethosu_realize;
    dc->hotpluggable = false;
    dc->vmsd = &ethosu_vmstate;
    device_class_set_props(dc, ethosu_properties);
    set_bit(DEVICE_CATEGORY_MISC, dc->categories);
}

static const TypeInfo ethosu_types[] = {
    {
        .name = TYPE_ETHOSU,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(EthosuState),
        .class_init = ethosu_class_init,
    },
};

DEFINE_TYPES(ethosu_types)
