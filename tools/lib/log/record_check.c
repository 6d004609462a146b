// SPDX-License-Identifier: MIT
/* Records of any version, and from any source: checking them, and filling out the short ones. */
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#include "record_check.h"
#include "util.h"

#define RECORD_ALIGNMENT 8
#define MAX_SPANS	 3
#define MAX_NAMES	 2

/* Version 1.0 of a structure ended with the field @last. Nothing shorter has ever been written. */
#define SIZES(type, last) \
	{ offsetof(type, last) + sizeof(((type *)0)->last), sizeof(type), alignof(type) }

#define ARRAY_SPAN(type, span, element, last) { offsetof(type, span), SIZES(element, last) }
#define TEXT_SPAN(type, span)		      { offsetof(type, span), { 1, 1, 1 }, true }
#define NAME(type, field)		      { offsetof(type, field), sizeof(((type *)0)->field) }

struct sizes {
	size_t least;
	size_t today;
	size_t alignment;
};

struct span_layout {
	size_t offset; /* of the struct drm_npu_span; 0 in an unused entry */
	struct sizes element;
	bool is_text;
};

/* An array of characters that must hold a NUL. */
struct name_layout {
	size_t offset;
	size_t size; /* 0 in an unused entry */
};

struct layout {
	struct sizes fixed;
	struct span_layout spans[MAX_SPANS];
	struct name_layout names[MAX_NAMES];
};

static const struct layout layouts[] = {
	[DRM_NPU_RECORD_REQUEST] = {
		.fixed = SIZES(struct drm_npu_request_record, result),
		.spans = {
			TEXT_SPAN(struct drm_npu_request_record, cgroup),
			ARRAY_SPAN(struct drm_npu_request_record, runs, struct drm_npu_run, end_ns),
			ARRAY_SPAN(struct drm_npu_request_record, tasks, struct npu_task_record, depth),
		},
		.names = {
			NAME(struct drm_npu_request_record, who.comm),
			NAME(struct drm_npu_request_record, model_name),
		},
	},
	[DRM_NPU_RECORD_MODEL] = {
		.fixed = SIZES(struct drm_npu_model_record, strings),
		.spans = {
			ARRAY_SPAN(struct drm_npu_model_record, layers, struct drm_npu_layer, output_shapes),
			ARRAY_SPAN(struct drm_npu_model_record, map, struct drm_npu_map_entry, weight),
			TEXT_SPAN(struct drm_npu_model_record, strings),
		},
		.names = { NAME(struct drm_npu_model_record, name) },
	},
	[DRM_NPU_RECORD_ANNOTATION] = {
		.fixed = SIZES(struct drm_npu_annotation_record, text),
		.spans = { TEXT_SPAN(struct drm_npu_annotation_record, text) },
		.names = { NAME(struct drm_npu_annotation_record, who.comm) },
	},
	[DRM_NPU_RECORD_LOST] = { .fixed = SIZES(struct drm_npu_lost_record, annotations) },
};

#define for_each_span(part, layout)                              \
	for (const struct span_layout *(part) = (layout)->spans; \
	     (part) < (layout)->spans + MAX_SPANS && (part)->offset; (part)++)

/* A type that this version does not know has the first entry, which asks for nothing. */
static const struct layout *layout_of(const struct drm_npu_record *record)
{
	return &layouts[record->type < ARRAY_SIZE(layouts) ? record->type : 0];
}

static const struct drm_npu_span *span_of(const struct drm_npu_record *record,
					  const struct span_layout *part)
{
	return (const void *)((const char *)record + part->offset);
}

static bool span_ok(const struct drm_npu_record *record, const struct span_layout *part)
{
	const struct drm_npu_span *span = span_of(record, part);

	if (span->offset > record->size || span->offset % RECORD_ALIGNMENT)
		return false;
	if (!span->count)
		return true;
	if (span->offset < record->fixed_size || span->stride < part->element.least ||
	    span->stride % part->element.alignment ||
	    (uint64_t)span->count * span->stride > record->size - span->offset)
		return false;
	return !part->is_text || npu_record_text(record, span)[span->count - 1] == '\0';
}

static bool content_ok(const struct drm_npu_record *record)
{
	const struct layout *layout = layout_of(record);

	if (record->fixed_size < layout->fixed.least)
		return false;
	for (size_t i = 0; i < MAX_NAMES && layout->names[i].size; i++) {
		if (!memchr((const char *)record + layout->names[i].offset, '\0',
			    layout->names[i].size))
			return false;
	}
	for_each_span(part, layout) {
		if (!span_ok(record, part))
			return false;
	}
	return true;
}

int npu_record_check(const struct drm_npu_record *record, size_t size)
{
	if (size < sizeof(*record) || record->size > size || record->size % RECORD_ALIGNMENT ||
	    record->fixed_size < sizeof(*record) || record->fixed_size > record->size)
		return npu_fail(-EBADMSG, "a record has an impossible size");
	if (!content_ok(record))
		return npu_fail(-EBADMSG, "a record of type %u is malformed", record->type);
	return 0;
}

static bool is_short(const struct drm_npu_record *record)
{
	const struct layout *layout = layout_of(record);

	for_each_span(part, layout) {
		const struct drm_npu_span *span = span_of(record, part);

		if (span->count && span->stride < part->element.today)
			return true;
	}
	return record->fixed_size < layout->fixed.today;
}

static uint64_t wide_span_size(const struct drm_npu_record *record, const struct span_layout *part)
{
	return roundup((uint64_t)span_of(record, part)->count * part->element.today,
		       RECORD_ALIGNMENT);
}

/* Put a span of @record at the end of @wide, which has zeroed room for it. */
static void append_span(struct drm_npu_record *wide, const struct drm_npu_record *record,
			const struct span_layout *part)
{
	const struct drm_npu_span *span = span_of(record, part);
	struct drm_npu_span moved = { wide->size, span->count, part->element.today };
	size_t stride = part->is_text ? 1 : span->stride;

	for (size_t i = 0; i < span->count; i++)
		memcpy((char *)wide + moved.offset + i * moved.stride,
		       (const char *)record + span->offset + i * stride, MIN(stride, moved.stride));
	memcpy((char *)wide + part->offset, &moved, sizeof(moved));
	wide->size += wide_span_size(record, part);
}

int npu_record_widen(const struct drm_npu_record *record, struct drm_npu_record **wide)
{
	const struct layout *layout = layout_of(record);
	uint64_t size = layout->fixed.today;

	*wide = NULL;
	if (!is_short(record))
		return 0;
	for_each_span(part, layout)
		size += wide_span_size(record, part);
	if (size > UINT32_MAX)
		return npu_fail(-EBADMSG, "a record has an impossible size");
	*wide = calloc(1, size);
	if (!*wide)
		return npu_fail_nomem();

	memcpy(*wide, record, MIN(record->fixed_size, layout->fixed.today));
	(*wide)->size = (*wide)->fixed_size = layout->fixed.today;
	for_each_span(part, layout)
		append_span(*wide, record, part);
	return 0;
}
