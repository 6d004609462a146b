/* SPDX-License-Identifier: MIT */
/*
 * The writer's middle layer: it gathers entries into chunks, and chunks into segments.
 *
 * The first failure stays in @err and makes all later calls do nothing, so that the code that
 * encodes an event need not check each step.
 */
#ifndef NPU_CAPTURE_ENCODER_H
#define NPU_CAPTURE_ENCODER_H

#include "capture_chunks.h"

/* Where something was defined. It has to be defined again in each segment that refers to it. */
struct definition {
	uint64_t segment;
	uint32_t number;
};

struct encoder {
	struct chunk_sink sink;
	int err;

	uint8_t *entries;
	size_t used;
	size_t capacity;
	size_t event_bytes;	   /* of @used */
	uint32_t lasting_flags;	   /* those that every chunk has */
	struct chunk_header chunk; /* its flags and counts so far */

	uint64_t segment; /* counts from 1 */
	uint32_t nr_definitions;
	uint64_t definition_bytes;
	uint64_t largest_definition;
	uint64_t stored_bytes;
	uint64_t first_chunk_bytes;

	/* Events give these as differences. Each chunk starts from zero. */
	uint64_t last_time;
	uint64_t last_id;
};

/* Room for the body of the longest event, a request with all its runs. */
#define EVENT_MAX_BYTES ((20 + 2 * DRM_NPU_MAX_RUNS) * VARINT_MAX_BYTES)

static inline bool is_defined(const struct encoder *encoder, const struct definition *definition)
{
	return definition->segment == encoder->segment;
}

static inline uint8_t *put_time(struct encoder *encoder, uint8_t *out, uint64_t time_ns)
{
	out = put_varint(out, zigzag(time_ns - encoder->last_time));
	encoder->last_time = time_ns;
	return out;
}

/* @fd and @path are as for npu_sink_open(). */
int npu_encoder_open(struct encoder *encoder, int fd, const char *path,
		     const struct npu_capture_opts *opts);
void npu_encoder_close(struct encoder *encoder);

/* The body is two numbers, which refer to other definitions or are 0, and then @data. */
void npu_encoder_define(struct encoder *encoder, struct definition *definition,
			enum capture_tag tag, uint32_t first, uint32_t second, const void *data,
			size_t size);

/* Add an event, after the definitions that it needs. A new segment may start after it. */
void npu_encoder_event(struct encoder *encoder, enum capture_tag tag, const uint8_t *body,
		       const uint8_t *end);

/* @time_ns may be 0 for now. */
void npu_encoder_flush(struct encoder *encoder, uint32_t flags, uint64_t time_ns);

/* Note that memory has run out. Returns NULL. */
void *npu_encoder_no_memory(struct encoder *encoder);

/* Put @node, which may be NULL for want of memory, in a tsearch() tree, or else free it. */
void *npu_encoder_insert(struct encoder *encoder, void *node, void **tree,
			 int (*compare)(const void *, const void *));

#endif /* NPU_CAPTURE_ENCODER_H */
