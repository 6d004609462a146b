/* SPDX-License-Identifier: MIT */
/* A model on the simulator, with seeded inputs. These functions exit on any error. */
#ifndef NPU_BENCH_SIMULATION_H
#define NPU_BENCH_SIMULATION_H

#include <npu/model.h>

#include "sim.h"

struct simulation {
	struct npu_model *model;
	struct npu_sim *sim;
	struct npu_sim_program program;
	struct npu_sim_slot slots[NPU_MAX_SLOTS];
	struct npu_sim_result result;
};

/* A NULL @target is the default one. */
void simulation_open(struct simulation *s, const char *path, const struct npu_target *target);
void simulation_close(struct simulation *s);

/* Run one request, with task records, into @s->result. */
void simulation_run(struct simulation *s);

#endif /* NPU_BENCH_SIMULATION_H */
