// SPDX-License-Identifier: MIT
/*
 * Annotations become whole ranges and steps as they are recorded, and a request gets the path of
 * its range. A reader then has nothing to join, and data that ages out leaves no loose ends.
 *
 * A request of our driver names its range and step. The job of another driver names only its thread
 * and its time, and enters the log when it ends, so each thread keeps a history of where it stood.
 */
#include <search.h>
#include <string.h>
#include <sys/param.h>

#include "capture_ranges.h"
#include "util.h"

/* A range is remembered after its end, for the requests that outlive it, until its slot is needed. */
#define RANGE_SETS 16384
#define RANGE_WAYS 4

/* Threads, paths and names together. Past this, all that is open is written and forgotten. */
#define MAX_KNOWN 262144

/* The moves in one thread's history, and in all. A job that outlasts them has an unknown range. */
#define FIRST_MOVES	 8
#define MAX_THREAD_MOVES 4096
#define MAX_MOVES	 262144

#define UNKNOWN_RANGE "(unknown)"

/* libnpu's own range, whose end is reported late, and in which a thread submits nothing. */
#define WAIT_RANGE "npu:wait"

/* From @time_ns on, a thread was in this range and this step. */
struct move {
	uint64_t time_ns;
	uint64_t range;
	struct path *path;
	uint64_t step;
};

struct thread {
	struct drm_npu_identity who;
	struct definition definition;
	uint64_t last_ns;
	uint64_t step;
	uint64_t step_begin_ns;
	struct move *moves; /* a ring, in which move N is at N % @capacity */
	uint32_t capacity;
	uint64_t nr_moves;
};

struct path {
	struct path *parent;
	const char *name;
	struct definition definition;
	uint32_t depth;
};

/* From DRM_NPU_ANNOTATION_NAME. */
struct name {
	uint64_t key; /* process and type */
	char text[];
};

struct range {
	uint64_t id;
	uint64_t parent;
	struct thread *thread; /* NULL in a free slot */
	struct path *path;
	uint64_t begin_ns;
	uint64_t item;
	bool open;
};

struct ranges {
	struct encoder *encoder;
	void *threads;
	void *paths;
	void *names;
	uint32_t nr_known;
	uint32_t room_for_moves; /* in all threads */
	struct thread *last_thread;
	struct range (*sets)[RANGE_WAYS];
};

static int compare_threads(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct drm_npu_identity));
}

static int compare_paths(const void *a, const void *b)
{
	const struct path *x = a, *y = b;

	if (x->parent != y->parent)
		return (uintptr_t)x->parent < (uintptr_t)y->parent ? -1 : 1;
	return strcmp(x->name, y->name);
}

static int compare_names(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint64_t));
}

static struct thread *get_thread(struct ranges *ranges, const struct drm_npu_identity *who,
				 uint64_t time_ns)
{
	struct thread *thread = ranges->last_thread;

	if (!thread || compare_threads(thread, who)) {
		struct thread **found = tfind(who, &ranges->threads, compare_threads);

		thread = found ? *found : calloc(1, sizeof(*thread));
		if (!found) {
			if (thread)
				thread->who = *who;
			thread = npu_encoder_insert(ranges->encoder, thread, &ranges->threads,
						    compare_threads);
			ranges->nr_known++;
		}
		ranges->last_thread = thread;
	}
	if (thread)
		thread->last_ns = MAX(thread->last_ns, time_ns);
	return thread;
}

static struct path *get_path(struct ranges *ranges, struct path *parent, const char *name)
{
	struct path key = { .parent = parent, .name = name }, **found, *path;

	if (parent && parent->depth == NPU_CAPTURE_MAX_DEPTH)
		key.parent = parent->parent;
	found = tfind(&key, &ranges->paths, compare_paths);
	if (found)
		return *found;

	path = malloc(sizeof(*path) + strlen(name) + 1);
	if (path) {
		*path = key;
		path->name = memcpy(path + 1, name, strlen(name) + 1);
		path->depth = key.parent ? key.parent->depth + 1 : 1;
	}
	ranges->nr_known++;
	return npu_encoder_insert(ranges->encoder, path, &ranges->paths, compare_paths);
}

static uint32_t define_path(struct encoder *encoder, struct path *path)
{
	while (path && !is_defined(encoder, &path->definition) && !encoder->err) {
		struct path *outermost = path;

		while (outermost->parent && !is_defined(encoder, &outermost->parent->definition))
			outermost = outermost->parent;
		npu_encoder_define(encoder, &outermost->definition, TAG_PATH,
				   outermost->parent ? outermost->parent->definition.number : 0, 0,
				   outermost->name, strlen(outermost->name));
	}
	return path ? path->definition.number : 0;
}

static uint64_t name_key(const struct drm_npu_annotation_record *record)
{
	return (uint64_t)record->who.pid << 32 | record->type;
}

static void add_name(struct ranges *ranges, const struct drm_npu_annotation_record *record)
{
	const char *text = npu_record_text(&record->header, &record->text);
	struct name *name = malloc(sizeof(*name) + strlen(text) + 1), **slot = NULL;

	if (name) {
		name->key = name_key(record);
		memcpy(name->text, text, strlen(text) + 1);
		slot = tfind(name, &ranges->names, compare_names);
	}
	if (slot) {
		free(*slot);
		*slot = name;
		return;
	}
	npu_encoder_insert(ranges->encoder, name, &ranges->names, compare_names);
	ranges->nr_known++;
}

static const char *name_of(struct ranges *ranges, const struct drm_npu_annotation_record *record)
{
	uint64_t key = name_key(record);
	struct name **found;

	if (record->text.count)
		return npu_record_text(&record->header, &record->text);
	found = tfind(&key, &ranges->names, compare_names);
	return found ? (*found)->text : UNKNOWN_RANGE;
}

static struct range *set_of(struct ranges *ranges, uint32_t pid, uint64_t id)
{
	return ranges->sets[(id + (id >> 14) + (id >> 32) + pid * 2654435761ULL) % RANGE_SETS];
}

static struct range *find_range(struct ranges *ranges, uint32_t pid, uint64_t id)
{
	struct range *set = set_of(ranges, pid, id);

	for (int way = 0; way < RANGE_WAYS; way++) {
		if (set[way].id == id && set[way].thread && set[way].thread->who.pid == pid)
			return &set[way];
	}
	return NULL;
}

static struct path *path_of(struct ranges *ranges, uint32_t pid, uint64_t id)
{
	const struct range *range;

	if (!id)
		return NULL;
	range = find_range(ranges, pid, id);
	return range ? range->path : get_path(ranges, NULL, UNKNOWN_RANGE);
}

static struct move *move_at(const struct thread *thread, uint64_t number)
{
	return &thread->moves[number % thread->capacity];
}

static struct move last_move(const struct thread *thread)
{
	return thread->nr_moves ? *move_at(thread, thread->nr_moves - 1) : (struct move){};
}

/* A ring grows only until it first wraps, so its moves keep their places. */
static void grow_history(struct ranges *ranges, struct thread *thread)
{
	uint32_t more = thread->capacity ?: FIRST_MOVES;
	struct move *moves;

	if (thread->capacity &&
	    (thread->capacity == MAX_THREAD_MOVES || ranges->room_for_moves + more > MAX_MOVES))
		return;
	moves = reallocarray(thread->moves, thread->capacity + more, sizeof(*moves));
	if (!moves) {
		npu_encoder_no_memory(ranges->encoder);
		return;
	}
	thread->moves = moves;
	thread->capacity += more;
	ranges->room_for_moves += more;
}

static void add_move(struct ranges *ranges, struct thread *thread, uint64_t time_ns, uint64_t range,
		     struct path *path)
{
	struct move move = { MAX(time_ns, last_move(thread).time_ns), range, path, thread->step };

	if (thread->nr_moves == thread->capacity)
		grow_history(ranges, thread);
	if (thread->capacity)
		*move_at(thread, thread->nr_moves++) = move;
}

/* Where the submitter of @request stood at the time. */
static struct move find_move(struct ranges *ranges, const struct drm_npu_request_record *request)
{
	struct thread **found = tfind(&request->who, &ranges->threads, compare_threads);
	const struct thread *thread = found ? *found : NULL;
	uint64_t oldest;

	if (!thread || !request->who.tid)
		return (struct move){};
	oldest = thread->nr_moves - MIN(thread->nr_moves, thread->capacity);
	for (uint64_t number = thread->nr_moves; number-- > oldest;) {
		if (move_at(thread, number)->time_ns <= request->result.submit_ns)
			return *move_at(thread, number);
	}
	return (struct move){ .path = oldest ? get_path(ranges, NULL, UNKNOWN_RANGE) : NULL };
}

static bool can_submit(const struct range *range)
{
	return range->path && strcmp(range->path->name, WAIT_RANGE) != 0;
}

static void write_event(struct encoder *encoder, enum capture_tag tag, const struct range *range,
			uint64_t end_ns)
{
	struct thread *thread = range->thread;
	uint8_t body[EVENT_MAX_BYTES], *out = body;

	if (!is_defined(encoder, &thread->definition))
		npu_encoder_define(encoder, &thread->definition, TAG_THREAD, 0, 0, &thread->who,
				   sizeof(thread->who));
	out = put_varint(out, thread->definition.number);
	out = put_varint(out, define_path(encoder, range->path));
	out = put_time(encoder, out, range->begin_ns);
	out = put_varint(out, end_ns > range->begin_ns ? end_ns - range->begin_ns : 0);
	out = put_varint(out, range->item);
	out = put_varint(out, range->open);
	npu_encoder_event(encoder, tag, body, out);
}

static void abandon_range(struct encoder *encoder, const struct range *range)
{
	if (range->open)
		write_event(encoder, TAG_RANGE, range, range->thread->last_ns);
}

/* The oldest range that has ended makes room, or failing that the oldest. */
static void remember_range(struct ranges *ranges, const struct range *range)
{
	uint32_t pid = range->thread->who.pid;
	struct range *slot = find_range(ranges, pid, range->id);

	/* A thread repeats its open ranges for each recorder that comes. */
	if (slot && slot->open && range->open && slot->begin_ns == range->begin_ns)
		return;
	if (!slot) {
		struct range *set = set_of(ranges, pid, range->id);

		slot = set;
		for (int way = 1; way < RANGE_WAYS; way++) {
			if (set[way].open == slot->open ? set[way].begin_ns < slot->begin_ns :
							  slot->open)
				slot = &set[way];
		}
	}
	abandon_range(ranges->encoder, slot);
	*slot = *range;
	if (range->open && can_submit(range))
		add_move(ranges, range->thread, range->begin_ns, range->id, range->path);
}

static void end_range(struct ranges *ranges, const struct drm_npu_annotation_record *record)
{
	struct range *range = find_range(ranges, record->who.pid, record->id);

	if (!range || !range->open)
		return;
	range->open = false;
	range->item = record->item ? record->item : range->item;
	write_event(ranges->encoder, TAG_RANGE, range, record->time_ns);
	if (can_submit(range))
		add_move(ranges, range->thread, record->time_ns, range->parent,
			 range->path->parent);
}

static void end_step(struct encoder *encoder, struct thread *thread, uint64_t end_ns, bool seen)
{
	struct range step = {
		.thread = thread,
		.begin_ns = thread->step_begin_ns,
		.item = thread->step,
		.open = !seen,
	};

	if (thread->step)
		write_event(encoder, TAG_STEP, &step, end_ns);
}

static void add_named(struct ranges *ranges, struct thread *thread,
		      const struct drm_npu_annotation_record *record)
{
	struct path *parent = path_of(ranges, record->who.pid, record->parent);
	struct range range = {
		.id = record->id,
		.parent = record->parent,
		.thread = thread,
		.path = get_path(ranges, parent, name_of(ranges, record)),
		.begin_ns = record->time_ns,
		.item = record->item,
		.open = record->kind == DRM_NPU_ANNOTATION_BEGIN,
	};

	if (record->kind == DRM_NPU_ANNOTATION_POINT) {
		write_event(ranges->encoder, TAG_POINT, &range, record->time_ns);
		return;
	}
	if (!range.open) {
		range.begin_ns -= MIN(record->duration_ns, record->time_ns);
		write_event(ranges->encoder, TAG_RANGE, &range, record->time_ns);
	}
	if (range.id)
		remember_range(ranges, &range);
}

void npu_ranges_add(struct ranges *ranges, const struct drm_npu_annotation_record *record)
{
	struct thread *thread;

	if (ranges->nr_known >= MAX_KNOWN)
		npu_ranges_finish(ranges);
	thread = get_thread(ranges, &record->who, record->time_ns);
	if (!thread)
		return;

	switch (record->kind) {
	case DRM_NPU_ANNOTATION_NAME:
		add_name(ranges, record);
		break;
	case DRM_NPU_ANNOTATION_BEGIN:
	case DRM_NPU_ANNOTATION_RANGE:
	case DRM_NPU_ANNOTATION_POINT:
		add_named(ranges, thread, record);
		break;
	case DRM_NPU_ANNOTATION_END:
		end_range(ranges, record);
		break;
	case DRM_NPU_ANNOTATION_STEP:
		end_step(ranges->encoder, thread, record->time_ns, true);
		thread->step = record->id;
		thread->step_begin_ns = record->time_ns;
		add_move(ranges, thread, record->time_ns, last_move(thread).range,
			 last_move(thread).path);
		break;
	default:
		break;
	}
}

struct range_context npu_ranges_of_request(struct ranges *ranges,
					   const struct drm_npu_request_record *request)
{
	struct move place = { .range = request->range, .step = request->step };

	if (request->model_id || place.range || place.step)
		place.path = path_of(ranges, request->who.pid, place.range);
	else
		place = find_move(ranges, request);

	/* A wait whose end does not come ended about then. */
	if (ranges->threads && request->collect_ns)
		get_thread(ranges, &request->who, request->collect_ns);
	return (struct range_context){ define_path(ranges->encoder, place.path), place.range,
				       place.step };
}

static void abandon_step(const void *node, VISIT visit, void *encoder)
{
	struct thread *thread = *(struct thread *const *)node;

	if (visit == postorder || visit == leaf)
		end_step(encoder, thread, thread->last_ns, false);
}

static void free_thread(void *node)
{
	struct thread *thread = node;

	free(thread->moves);
	free(thread);
}

static void forget(struct ranges *ranges)
{
	tdestroy(ranges->threads, free_thread);
	tdestroy(ranges->paths, free);
	tdestroy(ranges->names, free);
	*ranges = (struct ranges){ .encoder = ranges->encoder, .sets = ranges->sets };
}

void npu_ranges_finish(struct ranges *ranges)
{
	for (size_t set = 0; set < RANGE_SETS && ranges->threads; set++) {
		for (struct range *range = ranges->sets[set];
		     range < ranges->sets[set] + RANGE_WAYS; range++) {
			if (!range->thread)
				continue;
			abandon_range(ranges->encoder, range);
			*range = (struct range){};
		}
	}
	twalk_r(ranges->threads, abandon_step, ranges->encoder);
	forget(ranges);
}

struct ranges *npu_ranges_create(struct encoder *encoder)
{
	struct ranges *ranges = calloc(1, sizeof(*ranges));

	if (!ranges)
		return NULL;
	ranges->encoder = encoder;
	ranges->sets = calloc(RANGE_SETS, sizeof(*ranges->sets));
	if (ranges->sets)
		return ranges;
	free(ranges);
	return NULL;
}

void npu_ranges_free(struct ranges *ranges)
{
	if (!ranges)
		return;
	forget(ranges);
	free(ranges->sets);
	free(ranges);
}
