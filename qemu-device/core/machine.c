// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <string.h>

#include "dma.h"
#include "machine.h"

_Static_assert(sizeof(struct npu_sequencer) <= NPU_HW_CONTEXT_SIZE,
	       "the context area is too small");

bool npu_machine_init(struct npu_machine *m, const struct npu_target *target, bool portable,
		      npu_access_fn *access, void *opaque)
{
	memset(m, 0, sizeof(*m));
	m->target = *target;
	m->access = access;
	m->opaque = opaque;
	m->sram = calloc(1, (size_t)target->sram_kib * 1024 + NPU_SRAM_SLACK);
	m->compute = npu_compute_create(portable);
	if (m->sram && m->compute)
		return true;

	npu_machine_fini(m);
	return false;
}

void npu_machine_fini(struct npu_machine *m)
{
	if (m->compute)
		npu_compute_destroy(m->compute);
	free(m->sram);
}

void npu_machine_fail(struct npu_machine *m, enum npu_fault code, uint32_t task, uint32_t slot,
		      uint64_t address)
{
	m->has_task = false;
	if (!m->fault.code)
		m->fault = (struct npu_fault_report){ code, task, slot, address };
}

/* Reach the program or the context, on behalf of @task if any. */
static bool transfer(struct npu_machine *m, uint32_t task, uint64_t address, void *data,
		     size_t size, bool write)
{
	enum npu_fault fault = m->access(m->opaque, &address, data, size, write);

	if (fault)
		npu_machine_fail(m, fault, task, NPU_NO_SLOT, address);
	return !fault;
}

static enum npu_fault decode(struct npu_machine *m)
{
	static const enum npu_fault faults[] = {
		[NPU_TASK_VALID] = NPU_FAULT_NONE,
		[NPU_TASK_BAD_OPCODE] = NPU_FAULT_OPCODE,
		[NPU_TASK_BAD_FIELD] = NPU_FAULT_OPERAND,
		[NPU_TASK_TOO_LONG] = NPU_FAULT_TOO_LONG,
	};
	enum npu_fault fault = faults[npu_task_cost(&m->task, &m->target, &m->cost)];

	for (int i = 0; !fault && i < NPU_TASK_DEPS; i++) {
		if (m->task.after[i] > m->seq.next)
			fault = NPU_FAULT_DEPENDENCY;
	}
	return fault;
}

static void fetch(struct npu_machine *m)
{
	uint32_t index = m->seq.next;
	enum npu_fault fault;

	m->has_task = false;
	if (m->fault.code || index == m->program.nr_tasks ||
	    !transfer(m, index, m->program.tasks + index * sizeof(m->task), &m->task,
		      sizeof(m->task), false))
		return;

	npu_task_convert(&m->task);
	fault = decode(m);
	if (fault) {
		npu_machine_fail(m, fault, index, NPU_NO_SLOT, 0);
		return;
	}
	m->start = npu_sequencer_start(&m->seq, &m->task, m->cost.engine);
	m->has_task = true;
}

static void advance(struct npu_machine *m, uint64_t cycle)
{
	struct npu_task_record done[NPU_NR_ENGINES];
	uint64_t address = m->program.records + m->seq.counters[NPU_COUNTER_TASKS] * sizeof(*done);
	unsigned int count = npu_sequencer_advance(&m->seq, cycle, done);
	enum npu_fault fault;

	if (!count || !m->program.write_records)
		return;
	for (unsigned int i = 0; i < count; i++)
		npu_task_record_convert(&done[i]);
	fault = m->program.write_records(m->opaque, &address, done, count * sizeof(*done), true);
	if (fault)
		npu_machine_fail(m, fault, NPU_NO_TASK, NPU_NO_SLOT, address);
}

bool npu_machine_load(struct npu_machine *m, const struct npu_program *program)
{
	m->program = *program;
	m->seq = (struct npu_sequencer){};
	m->fault = (struct npu_fault_report){ .task = NPU_NO_TASK, .slot = NPU_NO_SLOT };
	m->has_task = false;

	if (program->sram_bytes > m->target.sram_kib * 1024 || program->nr_slots > NPU_MAX_SLOTS)
		m->fault.code = NPU_FAULT_REQUEST;
	return !m->fault.code;
}

void npu_machine_begin(struct npu_machine *m)
{
	memset(m->sram, 0, m->program.sram_bytes);
	fetch(m);
}

/* Whether a state read from guest memory is one that a program of @nr_tasks can be in. */
static bool is_possible(const struct npu_sequencer *seq, uint32_t nr_tasks)
{
	uint64_t in_flight = 0;

	if (seq->next > nr_tasks || seq->now > seq->next * NPU_MAX_TASK_CYCLES)
		return false;

	for (int i = 0; i < NPU_NR_ENGINES; i++) {
		const struct npu_task_record *task = &seq->running[i];

		if (!task->cycles)
			continue;
		if (task->cycles > NPU_MAX_TASK_CYCLES || task->start > seq->now ||
		    npu_task_record_end(task) <= seq->now)
			return false;
		in_flight++;
	}
	return in_flight <= seq->next && seq->counters[NPU_COUNTER_TASKS] == seq->next - in_flight;
}

void npu_machine_restore(struct npu_machine *m, uint64_t context)
{
	struct npu_sequencer seq;

	if (!transfer(m, NPU_NO_TASK, context, &seq, sizeof(seq), false))
		return;
	npu_sequencer_convert(&seq);
	if (!is_possible(&seq, m->program.nr_tasks)) {
		npu_machine_fail(m, NPU_FAULT_CONTEXT, NPU_NO_TASK, NPU_NO_SLOT, context);
		return;
	}
	m->seq = seq;
	transfer(m, NPU_NO_TASK, context + NPU_HW_CONTEXT_SIZE, m->sram, m->program.sram_bytes,
		 false);
	fetch(m);
}

void npu_machine_step(struct npu_machine *m)
{
	uint32_t slot = NPU_NO_SLOT;
	uint64_t address = 0;
	enum npu_fault fault;

	advance(m, m->start);
	if (m->fault.code)
		return;

	if (m->cost.engine == NPU_ENGINE_DMA)
		fault = npu_dma_run(m, &slot, &address);
	else
		fault = npu_compute_run(m->compute, &m->task, m->sram, m->program.sram_bytes,
					&address);
	if (fault) {
		npu_machine_fail(m, fault, m->seq.next, slot, address);
		return;
	}
	npu_sequencer_issue(&m->seq, &m->task, &m->cost);
	fetch(m);
}

void npu_machine_save(struct npu_machine *m, uint64_t context)
{
	struct npu_sequencer seq;

	advance(m, m->start);
	m->has_task = false;
	seq = m->seq;
	npu_sequencer_convert(&seq);
	if (transfer(m, NPU_NO_TASK, context, &seq, sizeof(seq), true))
		transfer(m, NPU_NO_TASK, context + NPU_HW_CONTEXT_SIZE, m->sram,
			 m->program.sram_bytes, true);
}

void npu_machine_drain(struct npu_machine *m)
{
	m->has_task = false;
	advance(m, npu_sequencer_end(&m->seq));
}
