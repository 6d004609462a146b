// SPDX-License-Identifier: MIT
/* Decides where the chunks and segments of a capture end. */
#include <search.h>
#include <string.h>
#include <sys/param.h>

#include <npu/runtime.h>

#include "capture_encoder.h"
#include "util.h"

/* Compressing more at once keeps a recorder on a submitter's CPU for milliseconds. */
#define CHUNK_EVENT_BYTES (16u << 10)
#define CHUNK_BYTES	  (1u << 20)

/* These bound what damage takes with it, and what writer and reader hold in memory. */
#define SEGMENT_STORED_BYTES	 (8u << 20)
#define SEGMENT_DEFINITION_BYTES (16u << 20)
#define DEFINITION_OVERHEAD	 128

#define ENTRY_HEAD_BYTES (4 * VARINT_MAX_BYTES)

static void start_segment(struct encoder *encoder)
{
	encoder->segment++;
	encoder->chunk.flags = CHUNK_STARTS_SEGMENT | encoder->lasting_flags;
	encoder->nr_definitions = 0;
	encoder->definition_bytes = 0;
	encoder->largest_definition = 0;
	encoder->stored_bytes = 0;
}

int npu_encoder_open(struct encoder *encoder, int fd, const char *path,
		     const struct npu_capture_opts *opts)
{
	*encoder = (struct encoder){ .lasting_flags = (opts->filtered ? CHUNK_FILTERED : 0) |
						      (opts->no_cgroups ? CHUNK_NO_CGROUPS : 0) };
	start_segment(encoder);
	return npu_sink_open(&encoder->sink, fd, path, opts);
}

void npu_encoder_close(struct encoder *encoder)
{
	npu_sink_close(&encoder->sink);
	free(encoder->entries);
}

void *npu_encoder_no_memory(struct encoder *encoder)
{
	if (!encoder->err)
		encoder->err = npu_fail_nomem();
	return NULL;
}

void *npu_encoder_insert(struct encoder *encoder, void *node, void **tree,
			 int (*compare)(const void *, const void *))
{
	if (node && tsearch(node, tree, compare))
		return node;
	free(node);
	return npu_encoder_no_memory(encoder);
}

/* A new segment repeats its definitions, so large ones make for long segments. */
static bool segment_is_full(const struct encoder *encoder)
{
	uint64_t limit = encoder->sink.header.max_size;
	uint64_t stored = limit ? MIN(limit / 8, SEGMENT_STORED_BYTES) : SEGMENT_STORED_BYTES;
	uint64_t defined = MAX(SEGMENT_DEFINITION_BYTES, 4 * encoder->largest_definition);

	stored = MAX(stored, 4 * encoder->first_chunk_bytes);
	if (limit)
		stored = MIN(stored, limit / 4);
	return encoder->stored_bytes >= stored ||
	       encoder->definition_bytes >= MIN(defined, SEGMENT_MAX_BYTES / 4);
}

void npu_encoder_flush(struct encoder *encoder, uint32_t flags, uint64_t time_ns)
{
	struct chunk_header *chunk = &encoder->chunk;

	if (encoder->err || (!encoder->used && !flags))
		return;
	chunk->flags |= flags;
	chunk->time_ns = time_ns ? time_ns : npu_now_ns();
	encoder->err = npu_sink_write(&encoder->sink, chunk, encoder->entries, encoder->used);
	if (encoder->err)
		return;

	if (chunk->flags & CHUNK_STARTS_SEGMENT)
		encoder->first_chunk_bytes = chunk->stored_size;
	encoder->stored_bytes += sizeof(*chunk) + chunk->stored_size;
	chunk->flags = encoder->lasting_flags;
	chunk->requests_before = chunk->requests_after;
	encoder->used = 0;
	encoder->event_bytes = 0;
	encoder->last_time = 0;
	encoder->last_id = 0;
	if (segment_is_full(encoder))
		start_segment(encoder);
}

/* Start an entry, and say where its @size bytes of body go. */
static uint8_t *begin_entry(struct encoder *encoder, enum capture_tag tag, size_t size)
{
	size_t needed = encoder->used + ENTRY_HEAD_BYTES + size;
	uint8_t *body;

	if (needed > CHUNK_MAX_BYTES && !encoder->err)
		encoder->err = npu_fail(-E2BIG,
					"a request and its model are above the limit of %u MiB",
					CHUNK_MAX_BYTES >> 20);
	if (needed > encoder->capacity && !encoder->err)
		encoder->err = npu_chunk_reserve(&encoder->entries, &encoder->capacity, needed);
	if (encoder->err)
		return NULL;
	body = put_varint(put_varint(encoder->entries + encoder->used, tag), size);
	encoder->used = body + size - encoder->entries;
	return body;
}

void npu_encoder_define(struct encoder *encoder, struct definition *definition,
			enum capture_tag tag, uint32_t first, uint32_t second, const void *data,
			size_t size)
{
	uint8_t numbers[2 * VARINT_MAX_BYTES];
	size_t length = put_varint(put_varint(numbers, first), second) - numbers;
	uint8_t *body = begin_entry(encoder, tag, length + size);

	if (!body)
		return;
	memcpy(mempcpy(body, numbers, length), data, size);
	*definition = (struct definition){ encoder->segment, ++encoder->nr_definitions };
	encoder->definition_bytes += size + DEFINITION_OVERHEAD;
	encoder->largest_definition = MAX(encoder->largest_definition, size);
}

void npu_encoder_event(struct encoder *encoder, enum capture_tag tag, const uint8_t *body,
		       const uint8_t *end)
{
	uint64_t limit = encoder->sink.header.max_size;
	uint8_t *out = begin_entry(encoder, tag, end - body);

	if (!out)
		return;
	memcpy(out, body, end - body);
	encoder->event_bytes += end - body;
	if (encoder->event_bytes >= CHUNK_EVENT_BYTES || encoder->used >= CHUNK_BYTES ||
	    (limit && encoder->used >= limit / 16))
		npu_encoder_flush(encoder, 0, 0);
}
