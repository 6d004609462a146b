// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdlib.h>

#include "model.h"
#include "simulation.h"

static void *checked(void *memory)
{
	if (!memory)
		errx(1, "out of memory");
	return memory;
}

void simulation_open(struct simulation *s, const char *path, const struct npu_target *target)
{
	NPU_OPTS(npu_compile_opts, opts, .target = target);
	struct npu_model *model;

	if (npu_model_open(path, &opts, &model))
		errx(1, "%s", npu_last_error());
	s->model = model;
	s->sim = checked(npu_sim_create(&model->target, false));
	for (uint32_t i = 0; i < model->nr_slots; i++) {
		size_t size = npu_model_slot_bytes(model, i);
		uint8_t *data = checked(malloc(size + 1));

		for (size_t j = 0; j < size; j++)
			data[j] = i == NPU_SLOT_WEIGHTS ? model->weights[j] : lrand48();
		s->slots[i] = (struct npu_sim_slot){ data, size, i != NPU_SLOT_WEIGHTS };
	}
	s->program = (struct npu_sim_program){
		.tasks = model->tasks,
		.nr_tasks = model->nr_tasks,
		.sram_bytes = model->sram_bytes,
		.slots = s->slots,
		.nr_slots = model->nr_slots,
		.records = checked(calloc(model->nr_tasks + 1, sizeof(struct npu_task_record))),
	};
}

void simulation_close(struct simulation *s)
{
	for (uint32_t i = 0; i < s->program.nr_slots; i++)
		free(s->slots[i].data);
	free(s->program.records);
	npu_sim_destroy(s->sim);
	npu_model_close(s->model);
}

void simulation_run(struct simulation *s)
{
	if (npu_sim_run(s->sim, &s->program, &s->result))
		errx(1, "%s: task %u faulted", s->model->name, s->result.fault_task);
}
