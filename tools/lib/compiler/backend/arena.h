/* SPDX-License-Identifier: MIT */
/* Memory that buffers share in time: each gets the lowest address that is free while it lives. */
#ifndef LIBNPU_COMPILER_ARENA_H
#define LIBNPU_COMPILER_ARENA_H

#include <stdint.h>

/**
 * struct npu_arena - The addresses in use at each step of a program.
 * @periods: A segment tree over the steps.
 * @nr_steps: Leaves of @periods.
 * @limit: No buffer may end above this address.
 * @bytes: The end of the highest buffer.
 * @probes: How often npu_arena_place() has searched a set of addresses: its cost.
 */
struct npu_arena {
	struct npu_arena_period *periods;
	uint32_t nr_steps;
	uint32_t limit;
	uint32_t bytes;
	uint64_t probes;
};

/* @limit is at most INT32_MAX. */
int npu_arena_init(struct npu_arena *arena, uint32_t nr_steps, uint32_t limit);
void npu_arena_fini(struct npu_arena *arena);

/*
 * Take @bytes from step @first to step @last, both included. Returns their address; -ENOSPC, with
 * no message, if they do not fit; or -ENOMEM.
 */
int npu_arena_place(struct npu_arena *arena, uint32_t first, uint32_t last, uint32_t bytes);

/* The end of the highest buffer that lives at @step. */
uint32_t npu_arena_top(const struct npu_arena *arena, uint32_t step);

#endif /* LIBNPU_COMPILER_ARENA_H */
