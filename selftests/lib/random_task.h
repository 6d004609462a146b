/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeded MAC and vector tasks, with odd shapes and extreme quantisation. */
#ifndef SELFTESTS_RANDOM_TASK_H
#define SELFTESTS_RANDOM_TASK_H

#include <stddef.h>
#include <stdint.h>

#include "npu_isa.h"

struct random_task {
	struct npu_task task;
	/* The least SRAM that holds the operands. None of them overlap. */
	uint32_t sram_bytes;
};

/* Make a task that npu_task_cost() accepts for the default target. @seed advances. */
void random_task_make(struct random_task *out, enum npu_opcode opcode, unsigned short seed[3]);

/* Fill @made->sram_bytes of @sram so that few of the task's results saturate. */
void random_task_fill(const struct random_task *made, uint8_t *sram, unsigned short seed[3]);

#endif /* SELFTESTS_RANDOM_TASK_H */
