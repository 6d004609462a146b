/*
 * What a command stream of the Ethos-U65 fixture costs.
 *
 * An operation moves each of its operands once, and takes as long as the
 * slowest of the MAC array and the two ports. That is plausible and
 * repeatable, which is all that a test of a profiler needs; it predicts
 * nothing about silicon.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "qemu/log.h"

#include "ethosu_stream.h"

#define NR_SETTINGS 0x100

#define REGION_MASK         0x7
#define REGION_INTERNAL     0x100
#define BROADCAST_SCALAR    0x80

typedef struct Decoder {
    uint32_t regioncfg;
    uint16_t narrow[NR_SETTINGS];
    uint32_t wide[NR_SETTINGS];
    EthosuStep step;
} Decoder;

static uint64_t setting(const Decoder *d, enum ethosu_command code)
{
    return code & ETHOSU_CMD_WIDE ? d->wide[code - ETHOSU_CMD_WIDE]
                                  : d->narrow[code - ETHOSU_SET_FIRST];
}

/* Sizes are stored less one. */
static uint64_t size(const Decoder *d, enum ethosu_command code)
{
    return setting(d, code) + 1;
}

/* Adds @bytes to whichever of @beats serves the region that @code names. */
static void move(const Decoder *d, uint64_t *beats, enum ethosu_command code,
                 uint64_t bytes)
{
    unsigned int region = setting(d, code);

    if (!(region & REGION_INTERNAL)) {
        beats[extract32(d->regioncfg, 2 * (region & REGION_MASK) + 1, 1)] +=
            DIV_ROUND_UP(bytes, ETHOSU_BYTES_PER_BEAT);
    }
}

static void cost_kernel(Decoder *d, enum ethosu_command op)
{
    uint64_t width = size(d, ETHOSU_SET_OFM_WIDTH_M1);
    uint64_t height = size(d, ETHOSU_SET_OFM_HEIGHT_M1);
    uint64_t outputs = width * height * size(d, ETHOSU_SET_OFM_DEPTH_M1);
    uint64_t depth = size(d, ETHOSU_SET_IFM_DEPTH_M1);
    uint64_t inputs = outputs, macs = outputs;
    int in_shift = extract32(setting(d, ETHOSU_SET_IFM_PRECISION), 2, 2);
    int out_shift = extract32(setting(d, ETHOSU_SET_OFM_PRECISION), 1, 2);
    uint64_t *reads = d->step.read_beats;

    if (op != ETHOSU_OP_ELEMENTWISE) {
        uint64_t kernel_width = size(d, ETHOSU_SET_KERNEL_WIDTH_M1);
        uint64_t kernel_height = size(d, ETHOSU_SET_KERNEL_HEIGHT_M1);
        uint32_t stride = setting(d, ETHOSU_SET_KERNEL_STRIDE);

        inputs = ((width - 1) * (extract32(stride, 0, 1) + 1) + kernel_width) *
            ((height - 1) * (extract32(stride, 1, 1) + 1) + kernel_height) *
            depth;
        macs *= kernel_width * kernel_height;
    } else if (!(setting(d, ETHOSU_SET_IFM2_BROADCAST) & BROADCAST_SCALAR)) {
        move(d, reads, ETHOSU_SET_IFM2_REGION, inputs << in_shift);
    }
    if (op == ETHOSU_OP_CONV) {
        macs *= depth;
    }
    if (op == ETHOSU_OP_CONV || op == ETHOSU_OP_DEPTHWISE) {
        move(d, reads, ETHOSU_SET_WEIGHT_REGION,
             setting(d, ETHOSU_SET_WEIGHT_LENGTH));
        move(d, reads, ETHOSU_SET_SCALE_REGION,
             setting(d, ETHOSU_SET_SCALE_LENGTH));
    }
    move(d, reads, ETHOSU_SET_IFM_REGION, inputs << in_shift);
    move(d, d->step.write_beats, ETHOSU_SET_OFM_REGION, outputs << out_shift);
    d->step.mac_cycles = DIV_ROUND_UP(macs, ETHOSU_MACS_PER_CYCLE);
}

static void cost_dma(Decoder *d)
{
    uint64_t bytes = setting(d, ETHOSU_SET_DMA0_LEN);

    move(d, d->step.read_beats, ETHOSU_SET_DMA0_SRC_REGION, bytes);
    move(d, d->step.write_beats, ETHOSU_SET_DMA0_DST_REGION, bytes);
}

static void add_step(Decoder *d, EthosuJob *job)
{
    uint64_t cycles = d->step.mac_cycles;

    for (int port = 0; port < ETHOSU_NR_PORTS; port++) {
        cycles = MAX(cycles,
                     d->step.read_beats[port] + d->step.write_beats[port]);
    }
    /* With this bound the longest stream's time still fits the clock. */
    job->cycles += MIN(cycles, UINT32_MAX);
    d->step.offset = job->end_offset;
    d->step.end_cycle = job->cycles;
    g_array_append_val(job->steps, d->step);
    d->step = (EthosuStep) {};
}

void ethosu_stream_decode(EthosuJob *job, const uint32_t *words, size_t count,
                          uint32_t regioncfg)
{
    Decoder d = { .regioncfg = regioncfg };

    job->ending = ETHOSU_END_PARSE_ERROR;
    for (size_t i = 0; i < count; i++) {
        uint16_t code = le32_to_cpu(words[i]);
        uint16_t parameter = le32_to_cpu(words[i]) >> 16;

        job->end_offset = i * sizeof(*words);
        switch (code) {
        case ETHOSU_OP_STOP:
            job->ending = ETHOSU_END_STOP;
            return;
        case ETHOSU_OP_CONV:
        case ETHOSU_OP_DEPTHWISE:
        case ETHOSU_OP_POOL:
        case ETHOSU_OP_ELEMENTWISE:
            cost_kernel(&d, code);
            add_step(&d, job);
            break;
        case ETHOSU_OP_DMA_START:
            cost_dma(&d);
            add_step(&d, job);
            break;
        case ETHOSU_OP_DMA_WAIT:
        case ETHOSU_OP_KERNEL_WAIT:
            /* Operations do not overlap here. */
            break;
        case ETHOSU_SET_FIRST ... ETHOSU_SET_FIRST + NR_SETTINGS - 1:
            d.narrow[code - ETHOSU_SET_FIRST] = parameter;
            break;
        case ETHOSU_CMD_WIDE ... ETHOSU_CMD_WIDE + NR_SETTINGS - 1:
            if (++i < count) {
                d.wide[code - ETHOSU_CMD_WIDE] = le32_to_cpu(words[i]);
            }
            break;
        case ETHOSU_FIXTURE_REPORT:
            job->report_region = parameter & REGION_MASK;
            break;
        case ETHOSU_FIXTURE_HANG:
            job->ending = ETHOSU_END_NEVER;
            return;
        default:
            qemu_log_mask(LOG_GUEST_ERROR,
                          "ethosu-fixture: unknown command 0x%x\n", code);
            return;
        }
    }
}
