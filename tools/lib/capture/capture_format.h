/* SPDX-License-Identifier: MIT */
/* The layout of a capture file, which docs/reference/capture-format.md explains. All is little-endian. */
#ifndef NPU_CAPTURE_FORMAT_H
#define NPU_CAPTURE_FORMAT_H

#include <stddef.h>
#include <xxhash.h>

#include <npu/capture.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structures are stored as they are");
_Static_assert(sizeof(struct npu_task_record) == 56 && sizeof(struct drm_npu_identity) == 40,
	       "these are stored without their sizes, so longer ones need new tags");

#define CAPTURE_MAGIC "NPUCAP\r\n"
#define CHUNK_MAGIC   "\x89NPC"

/* A chunk has room for the largest model and the tasks of its longest request. */
#define CHUNK_MAX_BYTES (256u << 20)

/* The most memory that a reader gives to the definitions of one segment. */
#define SEGMENT_MAX_BYTES (1u << 30)

/* The most devices that a capture describes. Requests of any further ones stand without them. */
#define CAPTURE_MAX_DEVICES 256

struct capture_header {
	char magic[8];
	uint16_t major;
	uint16_t minor;
	uint32_t first_chunk; /* its offset */
	uint64_t seed; /* of the chunks' checksums, so that no recorded name can pass for a chunk */
	uint64_t start_ns;
	uint64_t realtime_ns;
	uint64_t max_size;
	char description[200];
	uint64_t checksum;
};

#define CHUNK_STARTS_SEGMENT (1u << 0) /* it refers to no earlier chunk */
#define CHUNK_ENDS_FILE	     (1u << 1)
#define CHUNK_WRAPPED	     (1u << 2) /* older chunks have made room */
#define CHUNK_FILTERED	     (1u << 3) /* only some processes were recorded */
#define CHUNK_NO_CGROUPS     (1u << 4) /* the host had no cgroup v2 */

struct chunk_header {
	char magic[4];
	uint32_t flags;
	uint32_t stored_size;
	uint32_t raw_size;
	uint64_t sequence;
	uint64_t time_ns;
	uint64_t requests_before;
	uint64_t requests_after;
	uint64_t lost_requests; /* since the start */
	uint64_t lost_annotations;
	uint64_t payload_checksum;
	uint64_t checksum;
};

/* The checksum of either header covers all that stands before it. */
#define header_checksum(header, seed) \
	XXH3_64bits_withSeed(header, offsetof(typeof(*(header)), checksum), seed)

/* Fill in what the file's header and its newest chunk say. */
static inline void npu_capture_describe(struct npu_capture_info *info,
					const struct capture_header *header,
					const struct chunk_header *newest)
{
	info->version = (uint32_t)header->major << 16 | header->minor;
	info->description = header->description;
	info->start_ns = header->start_ns;
	info->end_ns = newest->time_ns > header->start_ns ? newest->time_ns : header->start_ns;
	info->realtime_ns = header->realtime_ns;
	info->lost_requests = newest->lost_requests;
	info->lost_annotations = newest->lost_annotations;
	info->filtered = newest->flags & CHUNK_FILTERED;
	info->no_cgroups = newest->flags & CHUNK_NO_CGROUPS;
}

/* A payload is entries: a tag, a size and a body. Definitions are numbered from 1 in a segment. */
enum capture_tag {
	TAG_MODEL = 1,
	TAG_TASKS,
	TAG_CONTEXT,
	TAG_THREAD,
	TAG_PATH,
	TAG_DEVICE,
	TAG_FIRST_EVENT = 32,
	TAG_REQUEST = TAG_FIRST_EVENT,
	TAG_RANGE,
	TAG_POINT,
	TAG_STEP,
	TAG_LOST,
	TAG_TOTALS,
};

/* The counters that change from run to run. The others stand in a request's context. */
#define CAPTURE_VARYING_COUNTERS                                              \
	{ NPU_COUNTER_BUSY_NS, NPU_COUNTER_QUEUE_NS, NPU_COUNTER_PREEMPTIONS, \
	  NPU_COUNTER_PREEMPT_CYCLES }

#define VARINT_MAX_BYTES 10

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = value | 0x80;
	*out++ = value;
	return out;
}

/* Differences wrap around, and small negative ones stay short. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

#endif /* NPU_CAPTURE_FORMAT_H */
