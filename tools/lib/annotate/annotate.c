// SPDX-License-Identifier: MIT
/*
 * Ranges, points and steps.
 *
 * Each annotation carries its name, so a recorder needs nothing that came before it. An
 * application's range is written as it begins, since requests refer to it. One of libnpu's own is
 * a single annotation, written as it ends.
 *
 * A wait is the exception, since a system call at its end would add to every request's latency. Its
 * beginning is written while the device works, and its end is held for the thread's next write. If
 * none comes, the recorder sees an unfinished range.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include <npu/annotate.h>

#include "held.h"
#include "switch.h"
#include "util.h"

#define TYPE_SLOTS (2 * NPU_MAX_EVENT_TYPES)
#define slow_path  __attribute__((noinline))

struct name {
	uint32_t size; /* of the text with its padding */
	char text[NPU_MAX_EVENT_NAME + 1];
};

#define BUILT_IN(text) { (sizeof(text) + 7) & ~7U, text }

static const struct name built_in_names[] = {
	[NPU_EVENT_OTHER] = BUILT_IN("other"),	 [NPU_EVENT_COMPILE] = BUILT_IN("npu:compile"),
	[NPU_EVENT_LOAD] = BUILT_IN("npu:load"), [NPU_EVENT_ALLOCATE] = BUILT_IN("npu:allocate"),
	[NPU_EVENT_COPY] = BUILT_IN("npu:copy"), [NPU_EVENT_SUBMIT] = BUILT_IN("npu:submit"),
	[NPU_EVENT_WAIT] = BUILT_IN("npu:wait"), [NPU_EVENT_LOST] = BUILT_IN(NPU_LOST_NAME),
};

/* A hash table that only grows, so it needs no lock. A type's number is its slot. */
static _Atomic(struct name *) names[TYPE_SLOTS];
static atomic_uint nr_names;

static _Atomic uint64_t last_range;

/* A step boundary that passed unseen makes every thread's step stale. */
static atomic_bool step_missed;
static atomic_uint step_epoch;

struct range {
	uint64_t id;
	uint64_t begin_ns;
	uint64_t item;
	uint32_t type;
};

struct note {
	struct drm_npu_annotation head;
	char text[NPU_MAX_EVENT_NAME + 1];
};

struct thread {
	bool synced;
	uint32_t generation;
	uint32_t depth;
	uint32_t step_epoch;
	uint64_t step;
	struct range stack[NPU_MAX_RANGE_DEPTH];
	size_t held; /* bytes of @notes */
	_Alignas(struct note) char notes[3 * sizeof(struct note)];
};

static _Thread_local struct thread this_thread;

/* Cut at a character, not inside one. */
static void fill_name(struct name *name, const char *text)
{
	size_t length = strnlen(text, NPU_MAX_EVENT_NAME);

	for (int i = 0; i < 3 && length && (text[length] & 0xc0) == 0x80; i++)
		length--;
	*name = (struct name){ .size = (length + 8) & ~7U };
	memcpy(name->text, text, length);
}

/* Gives whatever is in the slot afterwards, which may be another thread's name, or NULL. */
static struct name *claim_slot(uint32_t slot, const struct name *name)
{
	struct name *copy, *found = NULL;

	if (nr_names >= NPU_MAX_EVENT_TYPES)
		return NULL;
	copy = malloc(sizeof(*copy));
	if (!copy)
		return NULL;
	*copy = *name;
	if (!atomic_compare_exchange_strong(&names[slot], &found, copy)) {
		free(copy);
		return found;
	}
	nr_names++;
	return copy;
}

uint32_t npu_event_type(const char *text)
{
	struct name name;
	uint32_t hash = 0;

	if (!text || !*text)
		return NPU_EVENT_OTHER;
	fill_name(&name, text);
	for (const char *c = name.text; *c; c++)
		hash = hash * 31 + (unsigned char)*c;

	for (uint32_t slot = hash % TYPE_SLOTS;; slot = (slot + 1) % TYPE_SLOTS) {
		struct name *found = names[slot];

		if (!found)
			found = claim_slot(slot, &name);
		if (!found)
			return NPU_EVENT_OTHER;
		if (!strcmp(found->text, name.text))
			return NPU_EVENT_FIRST_NAMED + slot;
	}
}

static const struct name *name_of(uint32_t type)
{
	const struct name *name = NULL;

	if (type < ARRAY_SIZE(built_in_names))
		return &built_in_names[type];
	if (type - NPU_EVENT_FIRST_NAMED < TYPE_SLOTS)
		name = names[type - NPU_EVENT_FIRST_NAMED];
	return name ? name : &built_in_names[NPU_EVENT_OTHER];
}

static bool is_own_call(const struct range *range)
{
	return range->type != NPU_EVENT_OTHER && range->type < NPU_EVENT_FIRST_NAMED;
}

/* The innermost of the application's ranges among the first @depth; 0 for none. */
static uint64_t enclosing_range(const struct thread *thread, uint32_t depth)
{
	while (depth--) {
		if (!is_own_call(&thread->stack[depth]))
			return thread->stack[depth].id;
	}
	return 0;
}

static void write_notes(struct thread *thread)
{
	npu_switch_write(thread->notes, thread->held);
	thread->held = 0;
}

/* A time of 0 has the kernel read the clock. There is always room for one more annotation. */
static void report(struct thread *thread, const struct drm_npu_annotation *annotation, bool hold)
{
	struct note *note = (struct note *)(thread->notes + thread->held);

	note->head = *annotation;
	note->head.size = sizeof(note->head);
	if (annotation->kind != DRM_NPU_ANNOTATION_STEP) {
		const struct name *name = name_of(annotation->type);

		memcpy(note->text, name->text, sizeof(note->text));
		note->head.size += name->size;
	}
	thread->held += note->head.size;
	if (!hold || sizeof(thread->notes) - thread->held < sizeof(*note))
		write_notes(thread);
}

static void report_range(struct thread *thread, uint32_t level, bool ends, bool hold)
{
	const struct range *range = &thread->stack[level];
	struct drm_npu_annotation annotation = {
		.kind = ends ? DRM_NPU_ANNOTATION_END : DRM_NPU_ANNOTATION_BEGIN,
		.type = range->type,
		.time_ns = ends ? 0 : range->begin_ns,
		.id = range->id,
		.item = range->item,
	};

	if (ends && range->type == NPU_EVENT_WAIT) {
		hold = true;
		annotation.time_ns = npu_now_ns();
	} else if (is_own_call(range) && range->type != NPU_EVENT_WAIT) {
		if (!ends)
			return;
		annotation.kind = DRM_NPU_ANNOTATION_RANGE;
		annotation.id = 0;
		annotation.time_ns = npu_now_ns();
		annotation.duration_ns = annotation.time_ns - range->begin_ns;
	}
	annotation.parent = enclosing_range(thread, level);
	report(thread, &annotation, hold);
}

/* A recorder has come, or has lost annotations: tell it where this thread stands. */
static slow_path bool sync_thread(struct thread *thread)
{
	if (!npu_switch_on())
		return false;
	thread->generation = npu_switch_generation();
	thread->synced = true;
	if (atomic_exchange(&step_missed, false))
		step_epoch++;
	for (uint32_t i = 0; i < thread->depth; i++)
		report_range(thread, i, false, false);
	return true;
}

/* The calling thread, or NULL if nobody records after all. */
static __always_inline struct thread *recorded_thread(void)
{
	struct thread *thread = &this_thread;
	bool synced = thread->synced && thread->generation == npu_switch_generation();

	return (synced ? npu_switch_maybe_on() : sync_thread(thread)) ? thread : NULL;
}

bool npu_annotations_enabled(void)
{
	return npu_switch_maybe_on() && npu_switch_on();
}

static slow_path uint64_t begin_range(uint32_t type, uint64_t item)
{
	struct thread *thread = recorded_thread();
	struct range *range;

	if (!thread || thread->depth == NPU_MAX_RANGE_DEPTH)
		return 0;
	range = &thread->stack[thread->depth++];
	*range = (struct range){ ++last_range, npu_now_ns(), item, type };
	report_range(thread, thread->depth - 1, false, false);
	return range->id;
}

uint64_t npu_range_begin(uint32_t type, uint64_t item)
{
	return npu_switch_maybe_on() ? begin_range(type, item) : 0;
}

static slow_path void end_range(uint64_t id, const uint64_t *item, bool hold)
{
	struct thread *thread = &this_thread;
	bool recorded = recorded_thread();
	uint32_t depth = thread->depth;

	while (depth && thread->stack[depth - 1].id != id)
		depth--;
	if (!depth)
		return;
	if (item)
		thread->stack[depth - 1].item = *item;
	for (; thread->depth >= depth; thread->depth--) {
		if (recorded)
			report_range(thread, thread->depth - 1, true, hold);
	}
}

void npu_range_end(uint64_t range)
{
	if (range)
		end_range(range, NULL, false);
}

void npu_range_end_item(uint64_t range, uint64_t item)
{
	if (range)
		end_range(range, &item, false);
}

void npu_range_end_held(uint64_t range, uint64_t item)
{
	if (range)
		end_range(range, &item, true);
}

static slow_path void report_point(uint32_t type, uint64_t item)
{
	struct drm_npu_annotation point = { .kind = DRM_NPU_ANNOTATION_POINT,
					    .type = type,
					    .item = item };
	struct thread *thread = recorded_thread();

	if (!thread)
		return;
	point.parent = enclosing_range(thread, thread->depth);
	report(thread, &point, false);
}

void npu_point(uint32_t type, uint64_t item)
{
	if (npu_switch_maybe_on())
		report_point(type, item);
}

static slow_path void begin_step(uint64_t step)
{
	struct thread *thread = recorded_thread();

	if (!thread)
		return;
	thread->step = step;
	thread->step_epoch = step_epoch;
	report(thread, &(struct drm_npu_annotation){ .kind = DRM_NPU_ANNOTATION_STEP, .id = step },
	       false);
}

void npu_step(uint64_t step)
{
	if (npu_switch_maybe_on())
		begin_step(step);
	else
		atomic_store_explicit(&step_missed, true, memory_order_relaxed);
}

static slow_path void get_context(uint64_t *range, uint64_t *step)
{
	const struct thread *thread = recorded_thread();

	if (!thread)
		return;
	if (thread->step_epoch == step_epoch)
		*step = thread->step;
	*range = enclosing_range(thread, thread->depth);
}

void npu_annotation_context(uint64_t *range, uint64_t *step)
{
	*range = 0;
	*step = 0;
	if (npu_switch_maybe_on())
		get_context(range, step);
}

/* The child is inside the ranges of the thread that forked, under a new PID. */
static void after_fork_in_child(void)
{
	this_thread.synced = false;
	this_thread.held = 0;
}

static void __attribute__((constructor)) annotate_init(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void __attribute__((destructor)) annotate_fini(void)
{
	if (this_thread.held && npu_switch_on())
		write_notes(&this_thread);
}
