// SPDX-License-Identifier: GPL-2.0-or-later
/* A request's way through the device, and how it keeps pace with the clock. */
#include "state.h"

#define REQUEST_FLAGS (NPU_HW_REQUEST_RECORDS | NPU_HW_REQUEST_RESUME | NPU_HW_REQUEST_DIRECT)

/* Bytes, MACs or operations on elements. */
#define BRIEF_WORK 32768

/* Cycles to move the sequencer's state and the SRAM in use to or from DRAM. */
static uint64_t context_cycles(const struct npu_machine *m)
{
	return npu_dma_cycles(&m->target, NPU_HW_CONTEXT_SIZE + m->program.sram_bytes, 1);
}

/* The time at which the run reaches @cycle of the request's own clock. */
static uint64_t time_of(const struct npu_core *core, uint64_t cycle)
{
	const struct npu_run *run = &core->run;
	uint64_t cycles = cycle - run->first_cycle + run->preempt_cycles;

	return run->start_ns + npu_cost_div(cycles * 1000, core->machine.target.clock_mhz);
}

/* The device reports its counters in the order of their list. */
static void put_counters(const struct npu_sequencer *seq, __le64 *counters)
{
#define PUT_COUNTER(name, NAME, unit, description) \
	*counters++ = htole64(seq->counters[NPU_COUNTER_##NAME]);
	NPU_TASK_COUNTERS(PUT_COUNTER)
#undef PUT_COUNTER
}

static void report_progress(struct npu_core *core, uint64_t now_ns)
{
	struct npu_hw_progress progress = {
		.tag = core->run.request.tag,
		.start_ns = htole64(core->run.start_ns),
	};

	put_counters(&core->machine.seq, progress.counters);
	npu_rings_progress(core, &progress);
	core->run.progress_ns = now_ns;
}

static npu_access_fn *records_access(uint32_t flags)
{
	if (!(flags & NPU_HW_REQUEST_RECORDS))
		return NULL;
	return flags & NPU_HW_REQUEST_DIRECT ? npu_mmu_bypass : npu_mmu_access;
}

static void load(struct npu_core *core)
{
	const struct npu_hw_request *request = &core->run.request;
	struct npu_machine *m = &core->machine;
	const struct npu_program program = {
		.tasks = le64toh(request->program),
		.records = le64toh(request->records),
		.write_records = records_access(le32toh(request->flags)),
		.nr_tasks = le32toh(request->nr_tasks),
		.sram_bytes = le32toh(request->sram_bytes),
		.nr_slots = le32toh(request->nr_slots),
	};

	npu_mmu_attach(&core->mmu, core->host, le64toh(request->page_table));
	if (!npu_machine_load(m, &program) || (le32toh(request->flags) & ~REQUEST_FLAGS) ||
	    request->reserved)
		npu_machine_fail(m, NPU_FAULT_REQUEST, NPU_NO_TASK, NPU_NO_SLOT, 0);
	else if (program.nr_slots &&
		 !core->host->dma(core->host->opaque, le64toh(request->slots), m->slots,
				  program.nr_slots * sizeof(*m->slots), false))
		npu_machine_fail(m, NPU_FAULT_BUS, NPU_NO_TASK, NPU_NO_SLOT, 0);
}

static void enter_tasks(struct npu_core *core, uint64_t now_ns)
{
	core->run.phase = NPU_PHASE_TASKS;
	core->run.first_cycle = core->machine.seq.now;
	report_progress(core, now_ns);
}

/* Start the next request, if there is one and room for its completion. */
static bool start(struct npu_core *core, uint64_t now_ns)
{
	const struct npu_machine *m = &core->machine;
	struct npu_hw_request request;
	int ring = npu_rings_next(core);

	if (ring < 0 || !npu_rings_take(core, ring, &request))
		return false;

	core->run = (struct npu_run){
		.phase = NPU_PHASE_ENTER,
		.request = request,
		.ring = ring,
		.hooked = core->hook,
		.start_ns = now_ns,
	};
	load(core);
	if (m->fault.code || !request.nr_tasks)
		enter_tasks(core, now_ns);
	else if (le32toh(request.flags) & NPU_HW_REQUEST_RESUME)
		core->run.preempt_cycles = context_cycles(m) + m->target.mac_rows +
					   m->target.mac_cols;
	return true;
}

static void drain(struct npu_core *core, enum npu_hw_status status)
{
	npu_machine_drain(&core->machine);
	core->run.status = status;
	core->run.phase = NPU_PHASE_END;
}

/*
 * The request's own clock stops where its next task would have started. What
 * the tasks in flight need beyond that is spent now, as draining, and passes
 * again on that clock after the resume.
 */
static void end_save(struct npu_core *core)
{
	const struct npu_machine *m = &core->machine;
	struct npu_run *run = &core->run;

	run->preempt_cycles += npu_sequencer_end(&m->seq) - m->seq.now + context_cycles(m);
	run->status = NPU_HW_PREEMPTED;
	run->phase = NPU_PHASE_END;
}

/* At a task boundary: leave NPU_PHASE_TASKS if the request is over or must give way. */
static void check_stop(struct npu_core *core)
{
	struct npu_run *run = &core->run;

	npu_hook_before_task(core);
	if (!core->machine.has_task)
		drain(core, NPU_HW_DONE);
	else if (run->stop == NPU_HW_ABORTED)
		drain(core, NPU_HW_ABORTED);
	else if (run->stop || npu_rings_next(core) > (int)run->ring)
		run->phase = NPU_PHASE_SAVE;
}

static void complete(struct npu_core *core, uint64_t now_ns)
{
	const struct npu_machine *m = &core->machine;
	struct npu_run *run = &core->run;
	enum npu_hw_status status = m->fault.code ? NPU_HW_FAULTED : run->status;
	struct npu_hw_completion completion = {
		.tag = run->request.tag,
		.status = htole16(status),
		.fault = htole16(m->fault.code),
		.fault_task = htole32(m->fault.task),
		.fault_slot = htole32(m->fault.slot),
		.fault_address = htole64(m->fault.address),
		.start_ns = htole64(run->start_ns),
		.end_ns = htole64(now_ns),
		.preempt_cycles = htole64(run->preempt_cycles),
	};
	bool interrupt;

	put_counters(&m->seq, completion.counters);
	if (status == NPU_HW_PREEMPTED)
		core->regs.rings[run->ring].halted = true;
	interrupt = npu_hook_before_completion(core, &completion);
	run->phase = NPU_PHASE_NONE;
	npu_rings_complete(core, &completion, interrupt);
}

/* Take in what npu_core_work() did since the last poll. */
static void end_work(struct npu_core *core, uint64_t now_ns)
{
	struct npu_run *run = &core->run;

	run->working = false;
	if (run->phase == NPU_PHASE_ENTER)
		enter_tasks(core, now_ns);
	else if (run->phase == NPU_PHASE_SAVE)
		end_save(core);
	else if (now_ns - run->progress_ns >= NPU_HW_PROGRESS_NS)
		report_progress(core, now_ns);
}

static enum npu_core_state begin_work(struct npu_core *core)
{
	struct npu_run *run = &core->run;

	core->work = (struct npu_work){
		.phase = run->phase,
		.resume = le32toh(run->request.flags) & NPU_HW_REQUEST_RESUME,
		.context = le64toh(run->request.context),
	};
	run->working = true;
	return NPU_CORE_WORK;
}

enum npu_core_state npu_core_poll(struct npu_core *core, uint64_t now_ns, uint64_t *wake_ns)
{
	struct npu_run *run = &core->run;

	if (run->working)
		end_work(core, now_ns);

	while (core->regs.enabled && !core->regs.fatal) {
		switch (run->phase) {
		case NPU_PHASE_NONE:
			if (!start(core, now_ns))
				return NPU_CORE_IDLE;
			break;
		case NPU_PHASE_ENTER:
		case NPU_PHASE_SAVE:
			return begin_work(core);
		case NPU_PHASE_TASKS:
			if (npu_hook_hang(core)) {
				report_progress(core, now_ns);
				return NPU_CORE_IDLE;
			}
			check_stop(core);
			if (run->phase != NPU_PHASE_TASKS)
				break;
			*wake_ns = time_of(core, core->machine.start);
			if (*wake_ns > now_ns + core->slice_ns)
				return NPU_CORE_SLEEP;
			return begin_work(core);
		case NPU_PHASE_END:
			*wake_ns = time_of(core, core->machine.seq.now);
			if (*wake_ns > now_ns)
				return NPU_CORE_SLEEP;
			complete(core, now_ns);
			break;
		}
	}
	return NPU_CORE_IDLE;
}

bool npu_core_work_is_brief(const struct npu_core *core)
{
	const struct npu_machine *m = &core->machine;

	if (core->work.phase != NPU_PHASE_TASKS)
		return m->program.sram_bytes <= BRIEF_WORK;
	return m->cost.work <= BRIEF_WORK;
}

void npu_core_work(struct npu_core *core)
{
	const struct npu_work *work = &core->work;
	struct npu_machine *m = &core->machine;

	if (work->phase == NPU_PHASE_TASKS)
		npu_machine_step(m);
	else if (work->phase == NPU_PHASE_SAVE)
		npu_machine_save(m, work->context);
	else if (work->resume)
		npu_machine_restore(m, work->context);
	else
		npu_machine_begin(m);
}
