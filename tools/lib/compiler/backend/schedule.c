// SPDX-License-Identifier: MIT
/*
 * Dependencies, and the order of the program.
 *
 * A queue runs in order, so a job need only wait for the latest job of each
 * other queue that it conflicts with. The program is then made by playing the
 * device: whichever queue can start a job first does so. That puts the tasks in
 * order of their start, as the device issues them, and gives their exact times.
 */
#include "schedule.h"

_Static_assert(NPU_TASK_DEPS >= NPU_NR_ENGINES, "a task waits for one task of each engine");

static enum npu_engine queue_engine(enum npu_queue queue)
{
	if (queue == NPU_QUEUE_MAC)
		return NPU_ENGINE_MAC;
	return queue == NPU_QUEUE_VECTOR ? NPU_ENGINE_VECTOR : NPU_ENGINE_DMA;
}

void npu_schedule_reset(struct npu_schedule *schedule)
{
	*schedule = (struct npu_schedule){ .jobs = schedule->jobs, .room = schedule->room };
}

void npu_schedule_fini(struct npu_schedule *schedule)
{
	free(schedule->jobs);
}

static bool overlaps(const struct npu_range *range, const struct npu_range *others, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (range->start < others[i].end && others[i].start < range->end)
			return true;
	return false;
}

static bool overwrites(const struct npu_footprint *a, const struct npu_footprint *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(a->writes); i++)
		if (a->writes[i].end && (overlaps(&a->writes[i], b->reads, ARRAY_SIZE(b->reads)) ||
					 overlaps(&a->writes[i], b->writes, ARRAY_SIZE(b->writes))))
			return true;
	return false;
}

/* The latest job of @queue after @known that conflicts with @footprint or ends the window. */
static uint32_t latest_conflict(const struct npu_job_queue *queue, uint32_t known,
				const struct npu_footprint *footprint)
{
	for (uint32_t back = 1; back <= queue->count; back++) {
		uint32_t at = (queue->count - back) % NPU_SCHEDULE_WINDOW;
		const struct npu_footprint *other = &queue->recent[at].footprint;

		if (queue->recent[at].job <= known)
			break;
		if (back == NPU_SCHEDULE_WINDOW || overwrites(footprint, other) ||
		    overwrites(other, footprint))
			return queue->recent[at].job;
	}
	return known;
}

static int make_room(struct npu_schedule *schedule)
{
	uint32_t room = MAX(2 * schedule->room, 256);
	struct npu_job *jobs;

	if (schedule->nr_jobs == DRM_NPU_MAX_TASKS)
		return -E2BIG;
	if (schedule->nr_jobs < schedule->room)
		return 0;
	jobs = reallocarray(schedule->jobs, room, sizeof(*jobs));
	if (!jobs)
		return npu_fail_nomem();
	schedule->jobs = jobs;
	schedule->room = room;
	return 0;
}

int npu_schedule_add(struct npu_schedule *schedule, const struct npu_job *job, enum npu_queue queue,
		     const struct npu_footprint *footprint)
{
	struct npu_job_queue *own = &schedule->queues[queue];
	uint32_t at = own->count % NPU_SCHEDULE_WINDOW, number;
	int err = make_room(schedule);

	if (err)
		return err;
	for (uint32_t i = 0; i < NPU_NR_QUEUES; i++)
		if (i != queue)
			own->needs[i] = latest_conflict(&schedule->queues[i], own->needs[i],
							footprint);

	number = ++schedule->nr_jobs;
	schedule->jobs[number - 1] = *job;
	memcpy(schedule->jobs[number - 1].needs, own->needs, sizeof(own->needs));
	if (own->count)
		schedule->jobs[own->recent[(own->count - 1) % NPU_SCHEDULE_WINDOW].job - 1].next =
			number;
	else
		own->head = number;
	own->recent[at].job = number;
	own->recent[at].footprint = *footprint;
	own->count++;

	/* Whatever is read has been written. */
	for (size_t i = 0; i < ARRAY_SIZE(footprint->writes); i++)
		if (footprint->writes[i].end < npu_slot_base(0))
			schedule->sram_bytes = MAX(schedule->sram_bytes, footprint->writes[i].end);
	return 0;
}

/* The first cycle from @start on at which @job could start; UINT64_MAX if that is not known yet. */
static uint64_t earliest_start(const struct npu_schedule *schedule, const struct npu_job *job,
			       uint64_t start)
{
	for (uint32_t i = 0; i < NPU_NR_QUEUES; i++) {
		if (!job->needs[i])
			continue;
		if (!schedule->jobs[job->needs[i] - 1].place)
			return UINT64_MAX;
		start = MAX(start, schedule->jobs[job->needs[i] - 1].end);
	}
	return start;
}

static void set_after(const struct npu_schedule *schedule, struct npu_job *job, enum npu_engine own)
{
	for (uint32_t i = 0; i < NPU_NR_QUEUES; i++) {
		enum npu_engine engine = queue_engine(i);

		if (job->needs[i] && engine != own)
			job->task.after[engine] = MAX(job->task.after[engine],
						      schedule->jobs[job->needs[i] - 1].place);
	}
}

void npu_schedule_order(struct npu_schedule *schedule)
{
	uint64_t engine_free[NPU_NR_ENGINES] = { 0 };
	struct npu_job_queue *queues = schedule->queues;

	for (uint32_t place = 1; place <= schedule->nr_jobs; place++) {
		uint64_t best_start = UINT64_MAX;
		struct npu_job *job;
		uint32_t best = 0;

		/* The oldest job waits for no other, so some queue always wins. It also wins ties. */
		for (uint32_t i = 0; i < NPU_NR_QUEUES; i++) {
			uint64_t start;

			if (!queues[i].head)
				continue;
			start = earliest_start(schedule, &schedule->jobs[queues[i].head - 1],
					       engine_free[queue_engine(i)]);
			if (start < best_start ||
			    (start == best_start && queues[i].head < queues[best].head)) {
				best_start = start;
				best = i;
			}
		}
		job = &schedule->jobs[queues[best].head - 1];
		queues[best].head = job->next;
		job->place = place;
		job->end = best_start + job->cycles;
		set_after(schedule, job, queue_engine(best));
		engine_free[queue_engine(best)] = job->end;
		schedule->cycles = MAX(schedule->cycles, job->end);
	}
}

int npu_schedule_export(const struct npu_schedule *schedule, const struct npu_plan *plan)
{
	uint32_t *by_place = calloc(schedule->nr_jobs + 1, sizeof(*by_place));
	struct npu_model *model = plan->model;
	size_t entries = 0;

	for (uint32_t i = 0; i < schedule->nr_jobs; i++)
		entries += schedule->jobs[i].nr_ops;
	model->tasks = calloc(schedule->nr_jobs + 1, sizeof(*model->tasks));
	model->map = calloc(entries + 1, sizeof(*model->map));
	if (!by_place || !model->tasks || !model->map) {
		free(by_place);
		return npu_fail_nomem();
	}

	for (uint32_t i = 0; i < schedule->nr_jobs; i++)
		by_place[schedule->jobs[i].place - 1] = i;
	for (uint32_t i = 0; i < schedule->nr_jobs; i++) {
		const struct npu_job *job = &schedule->jobs[by_place[i]];

		model->tasks[i] = job->task;
		for (uint32_t j = 0; j < job->nr_ops; j++)
			model->map[model->nr_map_entries++] = (struct drm_npu_map_entry){
				.task = i,
				.layer = plan->graph->ops[job->ops[j]].index,
				.weight = job->weights[j],
			};
	}
	model->nr_tasks = schedule->nr_jobs;
	model->sram_bytes = roundup(schedule->sram_bytes, NPU_BUFFER_ALIGN);
	free(by_place);
	return 0;
}
