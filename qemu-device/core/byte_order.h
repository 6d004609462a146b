/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that the device reads or writes is little-endian, whatever the host.
 *
 * The __le fields of npu_regs.h stay so, and are converted where they are used. The structures
 * here are computed on, so they are converted whole as they cross the bus.
 */
#ifndef NPU_CORE_BYTE_ORDER_H
#define NPU_CORE_BYTE_ORDER_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>

#include "npu_sequencer.h"

/* Each converts in place between the host's order and the device's, in either direction. */
void npu_task_convert(struct npu_task *task);
void npu_task_record_convert(struct npu_task_record *record);
void npu_sequencer_convert(struct npu_sequencer *seq);

#endif /* NPU_CORE_BYTE_ORDER_H */
