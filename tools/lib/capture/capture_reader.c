// SPDX-License-Identifier: MIT
/* Turns the chunks of a capture back into events. It holds one segment's definitions at a time. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "capture_chunks.h"
#include "causes.h"
#include "index.h"
#include "record_check.h"
#include "util.h"

/* Inside this file, -EBADMSG means damage, which is skipped. */

struct cursor {
	const uint8_t *next;
	const uint8_t *end;
	bool bad;
};

struct model {
	struct npu_layer_map *map;
	struct npu_layer_cost *costs;
	const void *costs_of; /* the tasks, or the context without any, that they are for */
	struct npu_causes *causes;
	const void *causes_of; /* the context */
};

struct device {
	struct key key;		      /* its index */
	struct drm_npu_source source; /* its totals' time is 0 before the first reading */
};

struct definition {
	enum capture_tag tag;
	size_t size;
	union {
		struct model model;
		struct npu_capture_range path;
		struct device *device;
		struct {
			struct model *model;
			const struct definition *tasks;
		} context;
	};
	uint64_t data[];
};

struct npu_capture {
	struct chunk_source source;
	struct npu_capture_info info;
	struct model no_model;
	struct index devices;

	struct definition **definitions;
	size_t nr_definitions;
	size_t definitions_capacity;
	uint64_t definition_bytes;

	bool started;	 /* a segment's start has been found */
	bool in_segment; /* and nothing is missing since */
	uint64_t next_sequence;
	uint64_t next_request; /* how many the recorder had written before it */

	struct cursor chunk;
	uint64_t last_time;
	uint64_t last_id;

	struct npu_capture_event event;
	const struct definition *context; /* of the request in @event */
	struct npu_counters rise;	  /* of the totals in @event */
};

static const enum npu_counter varying_counters[] = CAPTURE_VARYING_COUNTERS;

static uint64_t get_varint(struct cursor *in)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && in->next < in->end; shift += 7) {
		value |= (uint64_t)(*in->next & 0x7f) << shift;
		if (*in->next++ < 0x80)
			return value;
	}
	in->bad = true;
	return 0;
}

static uint64_t get_time(struct npu_capture *capture, struct cursor *in)
{
	return capture->last_time += unzigzag(get_varint(in));
}

/* The definition that a number refers to; NULL for 0. */
static struct definition *get_reference(struct npu_capture *capture, struct cursor *in,
					enum capture_tag tag)
{
	uint64_t number = get_varint(in);

	if (!number)
		return NULL;
	if (number <= capture->nr_definitions && capture->definitions[number - 1]->tag == tag)
		return capture->definitions[number - 1];
	in->bad = true;
	return NULL;
}

static int model_init(struct model *model, const struct drm_npu_model_record *record)
{
	int err = npu_layer_map_from_record(record, &model->map);

	if (err)
		return err == -ENOMEM ? err : -EBADMSG;
	model->costs = calloc(npu_layer_map_nr_rows(model->map), sizeof(*model->costs));
	model->causes = calloc(npu_layer_map_nr_rows(model->map) + 1, sizeof(*model->causes));
	return model->costs && model->causes ? 0 : npu_fail_nomem();
}

static void model_fini(struct model *model)
{
	npu_layer_map_free(model->map);
	free(model->costs);
	free(model->causes);
}

static void forget_definitions(struct npu_capture *capture)
{
	while (capture->nr_definitions) {
		struct definition *definition = capture->definitions[--capture->nr_definitions];

		if (definition->tag == TAG_MODEL)
			model_fini(&definition->model);
		free(definition);
	}
	capture->definition_bytes = 0;
	capture->no_model.costs_of = capture->no_model.causes_of = NULL;
}

/* Add a definition that holds a copy of the rest of @in, followed by @extra zeroes. */
static int add_definition(struct npu_capture *capture, enum capture_tag tag,
			  const struct cursor *in, size_t extra, struct definition **result)
{
	size_t size = in->end - in->next;
	struct definition *definition;

	capture->definition_bytes += sizeof(*definition) + size + extra;
	if (in->bad || capture->definition_bytes > SEGMENT_MAX_BYTES)
		return -EBADMSG;
	if (capture->nr_definitions == capture->definitions_capacity) {
		size_t capacity = 2 * capture->definitions_capacity + 64;
		void *larger = reallocarray(capture->definitions, capacity, sizeof(void *));

		if (!larger)
			return npu_fail_nomem();
		capture->definitions = larger;
		capture->definitions_capacity = capacity;
	}
	definition = malloc(sizeof(*definition) + size + extra);
	if (!definition)
		return npu_fail_nomem();
	*definition = (struct definition){ .tag = tag, .size = size };
	memset(mempcpy(definition->data, in->next, size), 0, extra);
	*result = capture->definitions[capture->nr_definitions++] = definition;
	return 0;
}

static bool holds_record(const struct definition *definition, enum drm_npu_record_type type)
{
	const struct drm_npu_record *record = (const void *)definition->data;

	return definition->size >= sizeof(*record) && !npu_record_check(record, definition->size) &&
	       record->type == type && record->size == definition->size;
}

static int read_model(struct npu_capture *capture, struct definition *definition)
{
	const struct drm_npu_model_record *record = (const void *)definition->data;

	if (!holds_record(definition, DRM_NPU_RECORD_MODEL))
		return -EBADMSG;
	capture->definition_bytes += record->layers.count *
					     (sizeof(struct npu_layer_cost) +
					      sizeof(struct npu_causes) + DRM_NPU_LABEL_SIZE) +
				     record->nr_tasks * sizeof(uint32_t) + definition->size;
	if (capture->definition_bytes > SEGMENT_MAX_BYTES)
		return -EBADMSG;
	return model_init(&definition->model, record);
}

/* Make the newest definition, a record followed by @extra zeroes, as long as its structure. */
static int widen_definition(struct npu_capture *capture, size_t extra,
			    struct definition **definition)
{
	enum capture_tag tag = (*definition)->tag;
	struct drm_npu_record *wide;
	int err = npu_record_widen((const void *)(*definition)->data, &wide);
	struct cursor in = { (const uint8_t *)wide };

	if (!wide)
		return err;
	in.end = in.next + wide->size;
	free(capture->definitions[--capture->nr_definitions]);
	err = add_definition(capture, tag, &in, extra, definition);
	free(wide);
	return err;
}

static int read_context(struct npu_capture *capture, struct cursor *in)
{
	struct definition *model = get_reference(capture, in, TAG_MODEL);
	const struct definition *tasks = get_reference(capture, in, TAG_TASKS);
	size_t runs_size = DRM_NPU_MAX_RUNS * sizeof(struct drm_npu_run);
	struct drm_npu_request_record *record;
	struct definition *definition;
	int err = add_definition(capture, TAG_CONTEXT, in, runs_size, &definition);

	if (err)
		return err;
	if (!holds_record(definition, DRM_NPU_RECORD_REQUEST))
		return -EBADMSG;
	err = widen_definition(capture, runs_size, &definition);
	if (err)
		return err;
	definition->context.model = model ? &model->model : &capture->no_model;
	definition->context.tasks = tasks;

	/* Each request is written over this record, so the text may not lie among its fields. */
	record = (void *)definition->data;
	if (record->cgroup.offset < sizeof(*record))
		return -EBADMSG;
	record->runs = (struct drm_npu_span){ definition->size, 0, sizeof(struct drm_npu_run) };
	record->tasks = (struct drm_npu_span){};
	record->header.size += runs_size;
	return 0;
}

static int read_path(struct npu_capture *capture, struct cursor *in)
{
	const struct definition *outer = get_reference(capture, in, TAG_PATH);
	const struct npu_capture_range *parent = outer ? &outer->path : NULL;
	size_t prefix = parent ? strlen(parent->path) + 1 : 0;
	struct definition *definition;
	char *text;
	int err;

	get_varint(in);
	if (parent && parent->depth >= NPU_CAPTURE_MAX_DEPTH)
		return -EBADMSG;
	err = add_definition(capture, TAG_PATH, in, prefix + 1, &definition);
	if (err)
		return err;

	text = (char *)definition->data;
	if (parent) {
		memmove(text + prefix, text, definition->size);
		memcpy(text, parent->path, prefix - 1);
		text[prefix - 1] = '/';
	}
	definition->path = (struct npu_capture_range){
		.parent = parent,
		.name = text + prefix,
		.path = text,
		.depth = parent ? parent->depth + 1 : 1,
	};
	return 0;
}

#define END_TEXT(array) ((array)[sizeof(array) - 1] = '\0')

/* Each segment describes a device again. Its totals carry on, unless another has taken its index. */
static int read_device(struct npu_capture *capture, struct definition *definition)
{
	struct drm_npu_source source = {};
	struct device *device;
	struct key key;
	bool added;

	memcpy(&source, definition->data, MIN(definition->size, sizeof(source)));
	END_TEXT(source.name);
	END_TEXT(source.driver);
	END_TEXT(source.node);
	source.totals = (struct drm_npu_totals){};

	key = (struct key){ source.index };
	if (capture->devices.count == CAPTURE_MAX_DEVICES && !index_find(&capture->devices, key))
		return -EBADMSG;
	device = index_get(&capture->devices, key, sizeof(*device), &added);
	if (!device)
		return npu_fail_nomem();
	if (added || device->source.serial != source.serial)
		device->source = source;
	if (added)
		index_sort(&capture->devices, NULL);
	definition->device = device;
	return 0;
}

static int read_definition(struct npu_capture *capture, enum capture_tag tag, struct cursor *in)
{
	struct drm_npu_identity *who;
	struct definition *definition;
	int err;

	if (tag == TAG_CONTEXT)
		return read_context(capture, in);
	if (tag == TAG_PATH)
		return read_path(capture, in);

	/* A definition of an unknown kind still takes a number. */
	get_varint(in);
	get_varint(in);
	err = add_definition(capture, tag, in, 0, &definition);
	if (err)
		return err;
	if (tag == TAG_MODEL)
		return read_model(capture, definition);
	if (tag == TAG_DEVICE)
		return read_device(capture, definition);
	if (tag == TAG_TASKS && definition->size % sizeof(struct npu_task_record))
		return -EBADMSG;
	if (tag == TAG_THREAD) {
		if (definition->size < sizeof(*who))
			return -EBADMSG;
		who = (void *)definition->data;
		END_TEXT(who->comm);
	}
	return 0;
}

static void read_runs(struct drm_npu_request_record *record, struct cursor *in)
{
	struct drm_npu_run *runs = (void *)((char *)record + record->runs.offset);
	uint64_t count = get_varint(in), time_ns = record->result.start_ns;

	in->bad |= count > DRM_NPU_MAX_RUNS;
	record->runs.count = in->bad ? 0 : count;
	for (uint32_t i = 0; i < record->runs.count; i++) {
		runs[i].start_ns = time_ns + get_varint(in);
		runs[i].end_ns = time_ns = runs[i].start_ns + get_varint(in);
	}
}

static void read_request_fields(struct npu_capture *capture, struct drm_npu_request_record *record,
				struct cursor *in)
{
	struct drm_npu_result *result = &record->result;
	uint64_t collected;

	result->id = capture->last_id += unzigzag(get_varint(in));
	result->submit_ns = get_time(capture, in);
	result->queued_ns = result->submit_ns + get_varint(in);
	result->start_ns = result->queued_ns + get_varint(in);
	result->end_ns = result->start_ns + get_varint(in);
	collected = get_varint(in);
	record->collect_ns = collected ? result->end_ns + unzigzag(collected - 1) : 0;
	record->range = get_varint(in);
	record->step = get_varint(in);
	for (size_t i = 0; i < ARRAY_SIZE(varying_counters); i++)
		result->counters.v[varying_counters[i]] = get_varint(in);
	read_runs(record, in);
	result->counters.v[NPU_COUNTER_THROTTLED_NS] = in->next < in->end ? get_varint(in) : 0;
	record->queue_throttled_ns = in->next < in->end ? get_varint(in) : 0;
}

static int read_request(struct npu_capture *capture, struct cursor *in)
{
	struct definition *context = get_reference(capture, in, TAG_CONTEXT);
	const struct definition *path = get_reference(capture, in, TAG_PATH), *tasks;
	struct drm_npu_request_record *record;
	const struct device *device;

	if (!context)
		return -EBADMSG;
	record = (void *)context->data;
	read_request_fields(capture, record, in);
	if (in->bad)
		return -EBADMSG;

	tasks = context->context.tasks;
	device = index_find(&capture->devices, (struct key){ record->device });
	capture->context = context;
	capture->event = (struct npu_capture_event){
		.kind = NPU_CAPTURE_REQUEST,
		.begin_ns = record->result.submit_ns,
		.end_ns = MAX(record->result.submit_ns, record->result.end_ns),
		.who = &record->who,
		.range = path ? &path->path : NULL,
		.request = record,
		.layers = context->context.model->map,
		.tasks = tasks ? (const void *)tasks->data : NULL,
		.nr_tasks = tasks ? tasks->size / sizeof(struct npu_task_record) : 0,
		.source = device ? &device->source : NULL,
	};
	capture->info.requests++;
	capture->next_request++;
	return 1;
}

static int read_annotation(struct npu_capture *capture, enum npu_capture_kind kind,
			   struct cursor *in)
{
	const struct definition *thread = get_reference(capture, in, TAG_THREAD);
	const struct definition *path = get_reference(capture, in, TAG_PATH);
	struct npu_capture_event *event = &capture->event;

	if (!thread || (!path && kind != NPU_CAPTURE_STEP))
		return -EBADMSG;
	*event = (struct npu_capture_event){
		.kind = kind,
		.who = (const void *)thread->data,
		.range = path ? &path->path : NULL,
	};
	event->begin_ns = get_time(capture, in);
	event->end_ns = event->begin_ns + get_varint(in);
	event->item = get_varint(in);
	event->unfinished = get_varint(in) & 1;
	return in->bad || event->end_ns < event->begin_ns ? -EBADMSG : 1;
}

static int read_loss(struct npu_capture *capture, struct cursor *in)
{
	struct npu_capture_event *event = &capture->event;

	*event = (struct npu_capture_event){ .kind = NPU_CAPTURE_LOST };
	event->begin_ns = event->end_ns = get_time(capture, in);
	event->item = get_varint(in);
	return in->bad ? -EBADMSG : 1;
}

static int read_totals(struct npu_capture *capture, struct cursor *in)
{
	const struct definition *definition = get_reference(capture, in, TAG_DEVICE);
	struct drm_npu_totals now = {}, before;
	uint64_t nr_active, nr_unrecorded, count;
	struct drm_npu_source *source;

	now.time_ns = get_time(capture, in);
	nr_active = get_varint(in);
	nr_unrecorded = get_varint(in);
	now.resets = get_varint(in);
	count = get_varint(in);
	for (size_t i = 0; i < MIN(count, NPU_MAX_COUNTERS); i++)
		now.counters.v[i] = get_varint(in);
	if (!definition || in->bad)
		return -EBADMSG;

	source = &definition->device->source;
	before = source->totals.time_ns ? source->totals : now;
	for (size_t i = 0; i < NPU_MAX_COUNTERS; i++)
		capture->rise.v[i] = now.counters.v[i] -
				     MIN(now.counters.v[i], before.counters.v[i]);
	source->nr_active = nr_active;
	source->nr_unrecorded = nr_unrecorded;
	source->totals = now;
	capture->event = (struct npu_capture_event){
		.kind = NPU_CAPTURE_TOTALS,
		.begin_ns = MIN(before.time_ns, now.time_ns),
		.end_ns = now.time_ns,
		.source = source,
		.counters = &capture->rise,
	};
	return 1;
}

/* Returns 1 if the entry was an event. */
static int read_entry(struct npu_capture *capture)
{
	struct cursor *chunk = &capture->chunk, body;
	uint64_t tag = get_varint(chunk);
	uint64_t size = get_varint(chunk);

	if (chunk->bad || size > chunk->end - chunk->next)
		return -EBADMSG;
	body = (struct cursor){ chunk->next, chunk->next + size };
	chunk->next = body.end;

	switch (tag) {
	case TAG_REQUEST:
		return read_request(capture, &body);
	case TAG_RANGE:
		return read_annotation(capture, NPU_CAPTURE_RANGE, &body);
	case TAG_POINT:
		return read_annotation(capture, NPU_CAPTURE_POINT, &body);
	case TAG_STEP:
		return read_annotation(capture, NPU_CAPTURE_STEP, &body);
	case TAG_LOST:
		return read_loss(capture, &body);
	case TAG_TOTALS:
		return read_totals(capture, &body);
	default:
		return tag < TAG_FIRST_EVENT ? read_definition(capture, tag, &body) : 0;
	}
}

/* Count the requests that the recorder wrote between the last one read and number @next. */
static void skip_to(struct npu_capture *capture, uint64_t next)
{
	uint64_t missing = next > capture->next_request ? next - capture->next_request : 0;

	if (!capture->started && (capture->source.newest.flags & CHUNK_WRAPPED)) {
		capture->info.aged_out_requests += missing;
	} else {
		capture->info.damaged_requests += missing;
		capture->info.damaged = true;
	}
	capture->next_request += missing;
}

static void reach_end(struct npu_capture *capture)
{
	const struct chunk_header *newest = &capture->source.newest;

	capture->info.bytes_read = capture->info.bytes;
	if (capture->in_segment && capture->next_sequence > newest->sequence)
		return;

	/* A recorder that dies in a write leaves its last chunk torn, which is no damage. */
	if (capture->in_segment && capture->next_sequence == newest->sequence &&
	    !capture->info.complete)
		return;
	if (capture->source.nr_runs)
		skip_to(capture, newest->requests_after);
}

/* Move to the next chunk whose definitions are all at hand. Returns 1, or 0 at the end. */
static int next_chunk(struct npu_capture *capture)
{
	struct chunk_header chunk;
	int found;

	while ((found = npu_source_next(&capture->source, &chunk)) > 0) {
		bool follows = chunk.sequence == capture->next_sequence &&
			       (capture->in_segment || !capture->started);

		capture->info.bytes_read += sizeof(chunk) + chunk.stored_size;
		if (chunk.flags & CHUNK_STARTS_SEGMENT) {
			forget_definitions(capture);
			if (!follows)
				skip_to(capture, chunk.requests_before);
		} else if (!follows || !capture->started) {
			capture->in_segment = false;
			continue;
		}
		capture->started = capture->in_segment = true;
		capture->next_sequence = chunk.sequence + 1;
		capture->last_time = capture->last_id = 0;
		capture->chunk = (struct cursor){ capture->source.payload,
						  capture->source.payload + chunk.raw_size };
		return 1;
	}
	if (!found)
		reach_end(capture);
	return found;
}

int npu_capture_next(struct npu_capture *capture, const struct npu_capture_event **event)
{
	int result = 0;

	while (!result) {
		if (capture->chunk.next == capture->chunk.end) {
			result = next_chunk(capture);
			if (result <= 0)
				return result;
			result = 0;
			continue;
		}
		result = read_entry(capture);
		if (result == -EBADMSG) {
			capture->chunk = (struct cursor){};
			capture->in_segment = false;
			result = 0;
		}
	}
	*event = &capture->event;
	return result;
}

const struct npu_layer_cost *npu_capture_layer_costs(struct npu_capture *capture)
{
	const struct npu_capture_event *event = &capture->event;
	const void *source = event->nr_tasks ? (const void *)event->tasks : event->request;
	struct model *model;
	uint32_t nr_rows;

	if (!event->request)
		return NULL;
	model = capture->context->context.model;
	if (model->costs_of == source)
		return model->costs;

	nr_rows = npu_layer_map_nr_rows(model->map);
	memset(model->costs, 0, nr_rows * sizeof(*model->costs));
	if (event->nr_tasks)
		npu_layer_map_attribute(model->map, event->tasks, event->nr_tasks,
					sizeof(*event->tasks), model->costs);
	else
		memcpy(model->costs[nr_rows - 1].counters.v, event->request->result.counters.v,
		       NPU_NR_TASK_COUNTERS * sizeof(uint64_t));
	model->costs_of = source;
	return model->costs;
}

const struct npu_causes *npu_capture_layer_causes(struct npu_capture *capture)
{
	const struct npu_capture_event *event = &capture->event;
	struct model *model;

	if (!event->request)
		return NULL;
	model = capture->context->context.model;
	if (model->causes_of != capture->context)
		npu_split_request(model->map, event->request, event->tasks, event->nr_tasks,
				  sizeof(*event->tasks), model->causes);
	model->causes_of = capture->context;
	return model->causes;
}

void npu_capture_rewind(struct npu_capture *capture)
{
	struct chunk_source *source = &capture->source;

	npu_source_rewind(source);
	forget_definitions(capture);
	index_free(&capture->devices, NULL);
	capture->devices = (struct index){};
	capture->started = capture->in_segment = false;
	capture->next_sequence = capture->next_request = 0;
	capture->chunk = (struct cursor){};
	capture->event = (struct npu_capture_event){};
	capture->info = (struct npu_capture_info){
		.complete = source->newest.flags & CHUNK_ENDS_FILE,
		.bytes = source->file_size,
	};
	npu_capture_describe(&capture->info, &source->header, &source->newest);
}

const struct npu_capture_info *npu_capture_info(const struct npu_capture *capture)
{
	return &capture->info;
}

const struct drm_npu_source *npu_capture_source(const struct npu_capture *capture, uint32_t place)
{
	const struct device *device = index_at(&capture->devices, place);

	return device ? &device->source : NULL;
}

int npu_capture_open_fd(int fd, const char *name, struct npu_capture **result)
{
	struct npu_capture *capture = calloc(1, sizeof(*capture));
	int err;

	if (!capture)
		return npu_fail_nomem();
	err = npu_source_open(&capture->source, fd, name);
	if (!err)
		err = model_init(&capture->no_model, NULL);
	if (err) {
		npu_capture_close(capture);
		return err;
	}
	npu_capture_rewind(capture);
	*result = capture;
	return 0;
}

int npu_capture_open(const char *path, struct npu_capture **result)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), err;

	if (fd < 0)
		return npu_fail(-errno, "cannot open the capture %s: %m", path);
	err = npu_capture_open_fd(fd, path, result);
	close(fd);
	return err;
}

void npu_capture_close(struct npu_capture *capture)
{
	if (!capture)
		return;
	forget_definitions(capture);
	index_free(&capture->devices, NULL);
	model_fini(&capture->no_model);
	npu_source_close(&capture->source);
	free(capture->definitions);
	free(capture);
}
