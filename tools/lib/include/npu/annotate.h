/* SPDX-License-Identifier: MIT */
/*
 * Annotations: what the application was doing when it used the NPU.
 *
 * While nobody records, a call here is one load and a branch. With no driver or
 * no permission it does nothing. None of the reporting calls can fail or
 * changes errno, any thread may make them, and they keep working after fork()
 * or closefrom().
 */
#ifndef NPU_ANNOTATE_H
#define NPU_ANNOTATE_H

#include <npu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_MAX_EVENT_TYPES 4096 /* of a process; more share NPU_EVENT_OTHER */
#define NPU_MAX_EVENT_NAME  63	 /* bytes; a longer name is cut */
#define NPU_MAX_RANGE_DEPTH 32	 /* of a thread; deeper ranges are left out */

/* Types that need no registration. libnpu reports its own calls with them. */
enum npu_event_type {
	NPU_EVENT_OTHER,
	NPU_EVENT_COMPILE,
	NPU_EVENT_LOAD,
	NPU_EVENT_ALLOCATE,
	NPU_EVENT_COPY,
	NPU_EVENT_SUBMIT,
	NPU_EVENT_WAIT,
	NPU_EVENT_LOST, /* a point: its item counts annotations that had no file to go to */
	/* Registered types have this number or a higher one. */
	NPU_EVENT_FIRST_NAMED = 32,
};

/* Name a type of range or point event. The same name always gives the same type. */
NPU_API uint32_t npu_event_type(const char *name);

/* Whether somebody records this process. */
NPU_API bool npu_annotations_enabled(void);

/**
 * npu_range_begin() - Begin a range inside the calling thread's current one.
 * @type: From npu_event_type().
 * @item: What the range works on, such as a frame number; any value.
 *
 * Return: the range, for npu_range_end() on the same thread; 0 while nobody records.
 */
NPU_API uint64_t npu_range_begin(uint32_t type, uint64_t item);

/* End @range, which may be 0, and any range inside it that is still open. */
NPU_API void npu_range_end(uint64_t range);

/* The same, for an item that is known only at the end. */
NPU_API void npu_range_end_item(uint64_t range, uint64_t item);

/* Report that something happened now. */
NPU_API void npu_point(uint32_t type, uint64_t item);

/* End the calling thread's step and begin step number @step. Steps count from 1; 0 begins none. */
NPU_API void npu_step(uint64_t step);

/*
 * The range and step fields of a request that this thread submits now, each 0
 * for none. libnpu fills them in by itself, and its own ranges do not count.
 */
NPU_API void npu_annotation_context(uint64_t *range, uint64_t *step);

typedef void (*npu_switch_fn)(bool enabled, void *context);

/**
 * npu_annotations_watch() - Be told when recording starts and stops.
 * @fn: Called on a thread of libnpu's, first with the present state if that is
 *	"enabled". It may annotate, but not watch or unwatch.
 * @context: Passed to @fn.
 *
 * With no driver this succeeds and @fn is not called. A child of fork() starts
 * with no callbacks.
 *
 * Return: 0, or a negative errno if memory or threads have run out.
 */
NPU_API int npu_annotations_watch(npu_switch_fn fn, void *context);

/* Remove a callback. It is not running when this returns. */
NPU_API void npu_annotations_unwatch(npu_switch_fn fn, void *context);

static inline void npu_range_cleanup(const uint64_t *range)
{
	if (*range)
		npu_range_end(*range);
}

#define NPU_RANGE_JOIN(a, b)	 a##b
#define NPU_RANGE_VARIABLE(line) NPU_RANGE_JOIN(npu_range_, line)

/* A range from here to the end of the enclosing block. */
#define NPU_RANGE(type, item)                       \
	const uint64_t NPU_RANGE_VARIABLE(__LINE__) \
		__attribute__((cleanup(npu_range_cleanup), unused)) = npu_range_begin(type, item)

#ifdef __cplusplus
}
#endif

#endif /* NPU_ANNOTATE_H */
