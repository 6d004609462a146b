// SPDX-License-Identifier: MIT
/*
 * Turns the records of the log into a capture.
 *
 * A program's task records are the same in every run, and so is most of a request's record. Both
 * are compared with those of the model's last run and stored once, which leaves a request a few
 * dozen bytes of times.
 */
#include <search.h>
#include <string.h>
#include <sys/param.h>

#include <npu/output.h>

#include "capture_devices.h"
#include "capture_models.h"
#include "capture_ranges.h"
#include "record_check.h"
#include "util.h"

#define MAX_CGROUP_BYTES 4096

/* Bytes that are kept once. */
struct blob {
	uint64_t hash;
	size_t size;
	uint32_t first; /* the definitions that it refers to */
	uint32_t second;
	const void *data;
	struct definition definition;
};

struct context {
	struct drm_npu_request_record record;
	char cgroup[MAX_CGROUP_BYTES];
};

struct npu_capture_writer {
	struct encoder encoder;
	struct ranges *ranges;
	struct models models;
	struct index devices;
	void *segment_blobs; /* tasks and contexts */
	uint64_t segment;
	uint8_t *scratch;
	size_t scratch_capacity;
	struct npu_capture_info info;
};

static const enum npu_counter varying_counters[] = CAPTURE_VARYING_COUNTERS;

static int compare_content(const struct blob *x, const struct blob *y)
{
	if (x->size != y->size)
		return x->size < y->size ? -1 : 1;
	if (x->first != y->first)
		return x->first < y->first ? -1 : 1;
	if (x->second != y->second)
		return x->second < y->second ? -1 : 1;
	return memcmp(x->data, y->data, x->size);
}

static int compare_blobs(const void *a, const void *b)
{
	const struct blob *x = a, *y = b;

	if (x->hash != y->hash)
		return x->hash < y->hash ? -1 : 1;
	return compare_content(x, y);
}

/* Find or add the blob that equals @key. @guess, which may be NULL, saves the hashing if it does. */
static struct blob *intern(struct encoder *encoder, void **tree, enum capture_tag tag,
			   struct blob *key, struct blob *guess)
{
	struct blob **found, *blob;

	if (guess && !compare_content(key, guess))
		return guess;
	key->hash = XXH3_64bits(key->data, key->size) << 8 | tag;
	found = tfind(key, tree, compare_blobs);
	if (found)
		return *found;

	blob = malloc(sizeof(*blob) + key->size);
	if (blob) {
		*blob = *key;
		blob->data = memcpy(blob + 1, key->data, key->size);
	}
	return npu_encoder_insert(encoder, blob, tree, compare_blobs);
}

static uint32_t define(struct encoder *encoder, enum capture_tag tag, struct blob *blob)
{
	if (!blob)
		return 0;
	if (!is_defined(encoder, &blob->definition))
		npu_encoder_define(encoder, &blob->definition, tag, blob->first, blob->second,
				   blob->data, blob->size);
	return blob->definition.number;
}

static void *get_scratch(struct npu_capture_writer *writer, size_t size)
{
	if (npu_chunk_reserve(&writer->scratch, &writer->scratch_capacity, size))
		return npu_encoder_no_memory(&writer->encoder);
	return writer->scratch;
}

static uint32_t define_tasks(struct npu_capture_writer *writer, struct last_request *last,
			     const struct drm_npu_request_record *record)
{
	const struct drm_npu_span *span = &record->tasks;
	struct blob key = { .size = span->count * sizeof(struct npu_task_record) };

	if (!span->count)
		return 0;
	key.data = npu_record_element(&record->header, span, 0);
	if (span->stride != sizeof(struct npu_task_record)) {
		struct npu_task_record *tasks = get_scratch(writer, key.size);

		if (!tasks)
			return 0;
		for (uint32_t i = 0; i < span->count; i++)
			memcpy(&tasks[i], npu_record_element(&record->header, span, i),
			       sizeof(*tasks));
		key.data = tasks;
	}
	last->tasks = intern(&writer->encoder, &writer->segment_blobs, TAG_TASKS, &key,
			     last->tasks);
	return define(&writer->encoder, TAG_TASKS, last->tasks);
}

/* A request's record, less all that changes from run to run. Returns its size. */
static size_t make_context(struct context *context, const struct drm_npu_request_record *record)
{
	const char *cgroup = npu_record_text(&record->header, &record->cgroup);
	size_t length = MIN(strlen(cgroup), MAX_CGROUP_BYTES - 1), padded = roundup(length + 1, 8);
	struct drm_npu_request_record *fixed = &context->record;
	struct drm_npu_result *result = &fixed->result;

	*fixed = *record;
	fixed->header.size = sizeof(*fixed) + padded;
	fixed->header.fixed_size = sizeof(*fixed);
	fixed->range = fixed->step = fixed->collect_ns = fixed->queue_throttled_ns = 0;
	result->counters.v[NPU_COUNTER_THROTTLED_NS] = 0;
	fixed->cgroup = (struct drm_npu_span){ sizeof(*fixed), length + 1, 1 };
	fixed->runs = fixed->tasks = (struct drm_npu_span){};
	result->id = result->submit_ns = result->queued_ns = result->start_ns = result->end_ns = 0;
	for (size_t i = 0; i < ARRAY_SIZE(varying_counters); i++)
		result->counters.v[varying_counters[i]] = 0;
	memset(context->cgroup + padded - 8, 0, 8);
	memcpy(context->cgroup, cgroup, length);
	return fixed->header.size;
}

static uint32_t define_context(struct npu_capture_writer *writer,
			       const struct drm_npu_request_record *record)
{
	struct encoder *encoder = &writer->encoder;
	struct context context;
	struct blob key = { .size = make_context(&context, record), .data = &context };
	struct last_request *last;

	key.first = npu_models_define(&writer->models, record->model_id, &last);
	if (writer->segment != encoder->segment) {
		tdestroy(writer->segment_blobs, free);
		writer->segment_blobs = NULL;
		writer->segment = encoder->segment;
	}
	if (last->segment != encoder->segment) {
		last->tasks = last->context = NULL;
		last->segment = encoder->segment;
	}
	key.second = define_tasks(writer, last, record);
	last->context = intern(encoder, &writer->segment_blobs, TAG_CONTEXT, &key, last->context);
	return define(encoder, TAG_CONTEXT, last->context);
}

static uint8_t *put_runs(uint8_t *out, const struct drm_npu_request_record *record)
{
	uint32_t count = MIN(record->runs.count, DRM_NPU_MAX_RUNS);
	uint64_t time_ns = record->result.start_ns;

	out = put_varint(out, count);
	for (uint32_t i = 0; i < count; i++) {
		const struct drm_npu_run *run = npu_record_element(&record->header, &record->runs,
								   i);

		out = put_varint(out, run->start_ns - time_ns);
		out = put_varint(out, run->end_ns - run->start_ns);
		time_ns = run->end_ns;
	}
	return out;
}

static void add_request(struct npu_capture_writer *writer,
			const struct drm_npu_request_record *record)
{
	const struct drm_npu_result *result = &record->result;
	struct range_context place = npu_ranges_of_request(writer->ranges, record);
	struct encoder *encoder = &writer->encoder;
	uint8_t body[EVENT_MAX_BYTES], *out = body;

	npu_devices_define(&writer->devices, encoder, record->device);
	out = put_varint(out, define_context(writer, record));
	out = put_varint(out, place.path);
	out = put_varint(out, zigzag(result->id - encoder->last_id));
	out = put_time(encoder, out, result->submit_ns);
	out = put_varint(out, result->queued_ns - result->submit_ns);
	out = put_varint(out, result->start_ns - result->queued_ns);
	out = put_varint(out, result->end_ns - result->start_ns);
	out = put_varint(out,
			 record->collect_ns ? zigzag(record->collect_ns - result->end_ns) + 1 : 0);
	out = put_varint(out, place.range);
	out = put_varint(out, place.step);
	for (size_t i = 0; i < ARRAY_SIZE(varying_counters); i++)
		out = put_varint(out, result->counters.v[varying_counters[i]]);
	out = put_runs(out, record);
	if (result->counters.v[NPU_COUNTER_THROTTLED_NS]) {
		out = put_varint(out, result->counters.v[NPU_COUNTER_THROTTLED_NS]);
		out = put_varint(out, record->queue_throttled_ns);
	}

	encoder->last_id = result->id;
	encoder->chunk.requests_after++;
	npu_encoder_event(encoder, TAG_REQUEST, body, out);
}

static void add_loss(struct encoder *encoder, const struct drm_npu_lost_record *record)
{
	uint8_t body[EVENT_MAX_BYTES], *out = body;

	out = put_time(encoder, out, record->time_ns);
	out = put_varint(out, record->requests);
	out = put_varint(out, record->annotations);
	encoder->chunk.lost_requests += record->requests;
	encoder->chunk.lost_annotations += record->annotations;
	npu_encoder_event(encoder, TAG_LOST, body, out);
}

static void add_record(struct npu_capture_writer *writer, const struct drm_npu_record *record)
{
	switch (record->type) {
	case DRM_NPU_RECORD_REQUEST:
		add_request(writer, (const void *)record);
		break;
	case DRM_NPU_RECORD_MODEL:
		npu_models_add(&writer->models, (const void *)record);
		break;
	case DRM_NPU_RECORD_ANNOTATION:
		npu_ranges_add(writer->ranges, (const void *)record);
		break;
	case DRM_NPU_RECORD_LOST:
		add_loss(&writer->encoder, (const void *)record);
		break;
	default:
		break;
	}
}

int npu_capture_write(struct npu_capture_writer *writer, const struct drm_npu_record *record)
{
	struct drm_npu_record *wide = NULL;

	if (!writer->encoder.err)
		writer->encoder.err = npu_record_widen(record, &wide);
	if (!writer->encoder.err)
		add_record(writer, wide ?: record);
	free(wide);
	return writer->encoder.err;
}

int npu_capture_write_source(struct npu_capture_writer *writer, const struct drm_npu_source *source,
			     size_t size)
{
	struct drm_npu_source whole = {};

	memcpy(&whole, source, MIN(size, sizeof(whole)));
	npu_devices_add(&writer->devices, &writer->encoder, &whole);
	return writer->encoder.err;
}

int npu_capture_flush(struct npu_capture_writer *writer)
{
	npu_encoder_flush(&writer->encoder, 0, 0);
	return writer->encoder.err;
}

int npu_capture_finish(struct npu_capture_writer *writer, uint64_t end_ns)
{
	npu_ranges_finish(writer->ranges);
	npu_devices_finish(&writer->devices, &writer->encoder);
	npu_encoder_flush(&writer->encoder, CHUNK_ENDS_FILE, end_ns);
	writer->info.complete = !writer->encoder.err;
	return writer->encoder.err;
}

const struct npu_capture_info *npu_capture_writer_info(struct npu_capture_writer *writer)
{
	const struct chunk_header *chunk = &writer->encoder.chunk;
	struct npu_capture_info *info = &writer->info;

	npu_capture_describe(info, &writer->encoder.sink.header, chunk);
	info->requests = writer->encoder.err ? chunk->requests_before : chunk->requests_after;
	info->bytes = writer->encoder.sink.file_size;
	return info;
}

int npu_capture_create_fd(int fd, const char *name, const struct npu_capture_opts *their_opts,
			  struct npu_capture_writer **result)
{
	struct npu_capture_writer *writer;
	struct npu_capture_opts opts;
	int err = npu_opts_copy(&opts, sizeof(opts), their_opts);

	if (err)
		return err;
	writer = calloc(1, sizeof(*writer));
	if (!writer)
		return npu_fail_nomem();

	npu_models_init(&writer->models, &writer->encoder);
	writer->ranges = npu_ranges_create(&writer->encoder);
	err = npu_encoder_open(&writer->encoder, fd, name, &opts);
	if (!err && !writer->ranges)
		err = npu_fail_nomem();
	if (err)
		npu_capture_writer_free(writer);
	else
		*result = writer;
	return err;
}

int npu_capture_create(const char *path, const struct npu_capture_opts *their_opts,
		       struct npu_capture_writer **result)
{
	struct npu_capture_writer *writer = NULL;
	struct npu_output *output = NULL;
	struct npu_capture_opts opts;
	int err = npu_opts_copy(&opts, sizeof(opts), their_opts);

	if (!err)
		err = npu_output_open(path,
				      NPU_OUTPUT_PRIVATE | (opts.overwrite ? 0 : NPU_OUTPUT_NEW),
				      &output);
	if (!err)
		err = npu_capture_create_fd(npu_output_fd(output), path, their_opts, &writer);
	if (!err)
		err = npu_output_commit(output);
	npu_output_close(output);
	if (err)
		npu_capture_writer_free(writer);
	else
		*result = writer;
	return err;
}

void npu_capture_writer_free(struct npu_capture_writer *writer)
{
	if (!writer)
		return;
	npu_encoder_close(&writer->encoder);
	npu_ranges_free(writer->ranges);
	npu_models_fini(&writer->models);
	index_free(&writer->devices, NULL);
	tdestroy(writer->segment_blobs, free);
	free(writer->scratch);
	free(writer);
}
