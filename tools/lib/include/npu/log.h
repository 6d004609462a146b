/* SPDX-License-Identifier: MIT */
/*
 * Reading the profile log, whose records npu_log.h defines. To look one request up, see
 * npu_profile_lookup() in <npu/profile.h>.
 */
#ifndef LIBNPU_LOG_H
#define LIBNPU_LOG_H

#include <npu/base.h>

#include "npu_log.h"

#ifdef __cplusplus
extern "C" {
#endif

struct npu_device;
struct npu_log;

/*
 * The devices that report to the profiler, whatever drives them, with their live totals: an array
 * for free(), by ascending index. @devices has bit N for index N, or is 0 for all. @size is the
 * caller's sizeof() of one structure. Returns how many, which may be 0; -ENODEV without the module;
 * or -EACCES. Without /dev/npu-profile it finds the devices whose accel nodes it can open.
 */
NPU_API int npu_sources(uint64_t devices, struct drm_npu_source **sources, size_t size);

/* "device", "job" or "occupancy", and what busy_ns then measures; NULL for another number. */
NPU_API const char *npu_time_kind_name(enum drm_npu_time_kind kind);
NPU_API const char *npu_time_kind_description(enum drm_npu_time_kind kind);

/**
 * struct npu_log_opts - What a reader gets. By default: requests to come, without their tasks.
 * @size: sizeof(struct npu_log_opts).
 * @flags: DRM_NPU_LOG_*. FROM_OLDEST with STOPPED lists what the log holds now.
 * @pid: Only this process; 0 for all.
 * @cgroup_id: Only this cgroup and those below it; 0 for all.
 * @devices: Only these devices, bit N for index N; 0 for all.
 * @latency_ms: How long a record may wait before the reader is woken.
 */
struct npu_log_opts {
	size_t size;
	uint32_t flags;
	uint32_t pid;
	uint64_t cgroup_id;
	uint64_t devices;
	uint32_t latency_ms;
	size_t : 0;
};

/*
 * The log covers all devices, so @device may be any, or NULL. A reader is for one thread at a time.
 * A child of fork() may close the readers that it inherits; any other call on them gives -ECHILD.
 */
NPU_API int npu_log_open(struct npu_device *device, const struct npu_log_opts *opts,
			 struct npu_log **log);
NPU_API void npu_log_close(struct npu_log *log);

/*
 * Get the next record, which lasts until the next call. Returns 1; 0 once the reader is stopped and
 * drained; -EINTR after a signal; or, with DRM_NPU_LOG_NONBLOCK, -EAGAIN.
 */
NPU_API int npu_log_next(struct npu_log *log, const struct drm_npu_record **record);

/* For poll(). Records are buffered, so wait only after npu_log_next() has given -EAGAIN. */
NPU_API int npu_log_fd(const struct npu_log *log);

/* Let nothing new reach the reader. Any thread may call this. */
NPU_API int npu_log_stop(struct npu_log *log);
NPU_API int npu_log_status(struct npu_log *log, struct drm_npu_reader_status *status);

/*
 * Check a record that comes from a file: it fits in @size bytes, its spans are inside it and its
 * text ends in a NUL. @record is aligned to 8 bytes. One of an unknown type passes. Gives -EBADMSG.
 *
 * A record of an earlier version passes too, though it may end before its structure does. libnpu
 * takes such records, and those that it hands out always have every field.
 */
NPU_API int npu_record_check(const struct drm_npu_record *record, size_t size);

/* Element @index of a span of @record. */
static inline const void *npu_record_element(const struct drm_npu_record *record,
					     const struct drm_npu_span *span, uint32_t index)
{
	return (const char *)record + span->offset + (size_t)index * span->stride;
}

/* The text of a span; "" if it has none. */
static inline const char *npu_record_text(const struct drm_npu_record *record,
					  const struct drm_npu_span *span)
{
	return span->count ? (const char *)record + span->offset : "";
}

/* The counters that a request's device has, from a record of any version. */
static inline uint64_t npu_record_counter_mask(const struct drm_npu_request_record *record)
{
	bool has_field = record->header.fixed_size >=
			 offsetof(struct drm_npu_request_record, counter_mask) +
				 sizeof(record->counter_mask);

	return npu_counter_mask(has_field ? record->counter_mask : 0);
}

/* Where a request's time went. No moment is in two phases. */
enum npu_phase {
	NPU_PHASE_SUBMIT,    /* in the submit call */
	NPU_PHASE_QUEUE,     /* accepted, and not yet started */
	NPU_PHASE_RUN,	     /* holding the device */
	NPU_PHASE_PREEMPTED, /* set aside */
	NPU_PHASE_WAKEUP,    /* ended, and not yet collected; 0 if nobody had collected it */
	NPU_PHASE_THROTTLED, /* held back by a cgroup's cap, before its start or after */
	NPU_NR_PHASES
};

/* "submit", "queue", "run", "preempted", "wakeup" and "throttled"; else NULL. */
NPU_API const char *npu_phase_name(enum npu_phase phase);

/* The times that follow from a request's record. The first are the phases, by the same numbers. */
enum npu_time {
	NPU_TIME_SUBMIT = NPU_PHASE_SUBMIT,
	NPU_TIME_QUEUE = NPU_PHASE_QUEUE,
	NPU_TIME_RUN = NPU_PHASE_RUN,
	NPU_TIME_PREEMPTED = NPU_PHASE_PREEMPTED,
	NPU_TIME_WAKEUP = NPU_PHASE_WAKEUP,
	NPU_TIME_THROTTLED = NPU_PHASE_THROTTLED,
	NPU_TIME_LATENCY,   /* from its submission to its end: all phases but the wake-up */
	NPU_TIME_MODELLED,  /* the part of the run that its cycles, preempt_cycles too, stand for */
	NPU_TIME_EMULATION, /* the rest of the run, which the emulated device's host needed */
	NPU_TIME_SHARED, /* the part of the run that is charged to other jobs in flight with it */
};

/* A time that the device cannot tell, or the wake-up of a request that nobody has collected. */
#define NPU_TIME_ABSENT UINT64_MAX

static inline uint64_t npu_result_latency_ns(const struct drm_npu_result *result)
{
	return result->end_ns > result->submit_ns ? result->end_ns - result->submit_ns : 0;
}

NPU_API uint64_t npu_record_time_ns(const struct drm_npu_request_record *record,
				    enum npu_time time);

/* npu_record_time_ns() for a phase, with 0 in place of NPU_TIME_ABSENT. */
NPU_API uint64_t npu_record_phase_ns(const struct drm_npu_request_record *record,
				     enum npu_phase phase);

/*
 * The busy_ns that falls in run @index. It is less than the run's length where that stands for
 * several (DRM_NPU_RECORD_RUNS_MERGED), or where other jobs were in flight with it.
 */
NPU_API uint64_t npu_record_run_busy_ns(const struct drm_npu_request_record *record,
					uint32_t index);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_LOG_H */
