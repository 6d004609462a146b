/* SPDX-License-Identifier: MIT */
/*
 * Capture files: a stretch of the profile log, with all that is needed to read it elsewhere.
 * Nothing here needs a device. A reader or a writer is for one thread at a time.
 */
#ifndef LIBNPU_CAPTURE_H
#define LIBNPU_CAPTURE_H

#include <npu/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NPU_CAPTURE_VERSION_MAJOR 1
#define NPU_CAPTURE_VERSION_MINOR 1

#define NPU_CAPTURE_MIN_SIZE  (64u << 10) /* the least max_size */
#define NPU_CAPTURE_MAX_DEPTH 64	  /* of nested ranges; deeper ones stand at this depth */

struct npu_capture;
struct npu_capture_writer;

/**
 * struct npu_capture_opts - How to write a capture.
 * @size: sizeof(struct npu_capture_opts).
 * @max_size: The most bytes that the file may take; older data then makes room. 0 for no limit.
 * @start_ns: When the recording began, on CLOCK_MONOTONIC; 0 for now.
 * @description: What was recorded. The file keeps 199 bytes of it.
 * @overwrite: Replace a file that is there. Otherwise that gives -EEXIST.
 * @filtered: Only some processes are recorded, so the devices' totals may hold others' work.
 * @no_cgroups: The host has no cgroup v2, so all that it runs is charged to "/".
 */
struct npu_capture_opts {
	size_t size;
	uint64_t max_size;
	uint64_t start_ns;
	const char *description;
	bool overwrite;
	size_t : 0;
	bool filtered;
	bool no_cgroups;
	size_t : 0;
};

/**
 * struct npu_capture_info - A capture as a whole. It may grow at its end.
 * @version: Of the format: major << 16 | minor.
 * @complete: The recorder finished it. If not, it was killed, ran out of disk or is still at work.
 * @damaged: Part of the file, other than its end, could not be read.
 * @description: As given to the writer.
 * @start_ns: When the recording began, on CLOCK_MONOTONIC.
 * @end_ns: When the last of it was written.
 * @realtime_ns: @start_ns as time since 1970.
 * @requests: Requests written, or read so far.
 * @lost_requests: Requests that left the log before the recorder read them.
 * @lost_annotations: Annotations that left the log unread, or that the kernel dropped.
 * @aged_out_requests: Requests that made room under max_size. Only a reader counts them.
 * @damaged_requests: Requests in parts that could not be read.
 * @bytes: The size of the file.
 * @bytes_read: How much of it has been read.
 * @filtered: As given to the writer; false in version 1.0.
 * @no_cgroups: As given to the writer; false in version 1.0.
 *
 * A reader's figures are final once it has reached the end.
 */
struct npu_capture_info {
	uint32_t version;
	bool complete;
	bool damaged;
	const char *description;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t realtime_ns;
	uint64_t requests;
	uint64_t lost_requests;
	uint64_t lost_annotations;
	uint64_t aged_out_requests;
	uint64_t damaged_requests;
	uint64_t bytes;
	uint64_t bytes_read;
	bool filtered;
	bool no_cgroups;
};

/*
 * The file is readable by its owner alone, since it may tell of other users' processes. @path is as
 * for npu_output_open(), and an old file stays if this fails.
 */
NPU_API int npu_capture_create(const char *path, const struct npu_capture_opts *opts,
			       struct npu_capture_writer **writer);

/*
 * Write to a copy of @fd, which is a pipe or an empty file. @name stands for it in messages. A size
 * limit needs a regular file that is not open for appending, and otherwise gives -ESPIPE.
 */
NPU_API int npu_capture_create_fd(int fd, const char *name, const struct npu_capture_opts *opts,
				  struct npu_capture_writer **writer);

/*
 * Add a record of the log, from npu_log_next() or checked with npu_record_check(). After a failure
 * of any call, the writer takes no more, and what was flushed before stays readable.
 *
 * A request with no model, range or step gets those that its thread was in when it was submitted.
 */
NPU_API int npu_capture_write(struct npu_capture_writer *writer,
			      const struct drm_npu_record *record);

/*
 * Add a device and its totals, as npu_sources() has just given them; @size is the caller's sizeof().
 * Call this before the device's first request, from time to time, and at the end.
 */
NPU_API int npu_capture_write_source(struct npu_capture_writer *writer,
				     const struct drm_npu_source *source, size_t size);

/* Put what has been added in the file, where it survives the death of this process. */
NPU_API int npu_capture_flush(struct npu_capture_writer *writer);

/* End the ranges and steps that are still open, and mark the file complete at @end_ns (0: now). */
NPU_API int npu_capture_finish(struct npu_capture_writer *writer, uint64_t end_ns);
NPU_API const struct npu_capture_info *npu_capture_writer_info(struct npu_capture_writer *writer);
NPU_API void npu_capture_writer_free(struct npu_capture_writer *writer);

/**
 * struct npu_capture_range - A named place among an application's ranges.
 * @parent: The range around it, or NULL.
 * @name: Its own name.
 * @path: The names from the outermost to its own, joined by '/'.
 * @depth: How many names those are.
 */
struct npu_capture_range {
	const struct npu_capture_range *parent;
	const char *name;
	const char *path;
	uint32_t depth;
};

enum npu_capture_kind {
	NPU_CAPTURE_REQUEST,
	NPU_CAPTURE_RANGE,
	NPU_CAPTURE_POINT,
	NPU_CAPTURE_STEP,
	NPU_CAPTURE_LOST,   /* the recorder fell behind shortly before this time */
	NPU_CAPTURE_TOTALS, /* what a device did for everybody, recorded or not; since version 1.1 */
};

/**
 * struct npu_capture_event - Something that happened. It may grow at its end.
 * @kind: Skip kinds that you do not know.
 * @unfinished: A range or step whose end was not seen. It ends at its thread's last sign of life.
 * @begin_ns: When it began; for a request, when it was submitted.
 * @end_ns: When it ended; never before @begin_ns.
 * @item: The item of a range or point, the number of a step, or how many requests were lost.
 * @who: The thread; NULL for a loss and for totals.
 * @range: The range or point itself, or the range that submitted a request. NULL for none.
 * @request: A request's record, whose span of tasks is empty.
 * @layers: Its model's layers.
 * @tasks: Its task records.
 * @nr_tasks: Entries of @tasks.
 * @source: The device of a request or of totals, as it was last seen. NULL if the capture does not
 *	describe it, as one of version 1.0 never does.
 * @counters: Of totals: how far the device's counters rose from @begin_ns to @end_ns. Each such event
 *	begins where the device's last ended, and its first lasts no time. One may come a little late.
 */
struct npu_capture_event {
	enum npu_capture_kind kind;
	bool unfinished;
	uint64_t begin_ns;
	uint64_t end_ns;
	uint64_t item;
	const struct drm_npu_identity *who;
	const struct npu_capture_range *range;
	const struct drm_npu_request_record *request;
	const struct npu_layer_map *layers;
	const struct npu_task_record *tasks;
	uint32_t nr_tasks;
	const struct drm_npu_source *source;
	const struct npu_counters *counters;
};

/*
 * Open a capture, or what is left of one. Errors: -ENOEXEC, not a capture; -EOPNOTSUPP, another
 * major version; -EBADMSG, its header is cut short or damaged.
 */
NPU_API int npu_capture_open(const char *path, struct npu_capture **capture);
NPU_API void npu_capture_close(struct npu_capture *capture);
NPU_API const struct npu_capture_info *npu_capture_info(const struct npu_capture *capture);

/*
 * Get the next event, in the order in which they ended. It lasts, with all that it points to, until
 * the next call. Returns 1, or 0 at the end. Damage is skipped and noted in the info.
 */
NPU_API int npu_capture_next(struct npu_capture *capture, const struct npu_capture_event **event);
NPU_API void npu_capture_rewind(struct npu_capture *capture);

/*
 * The devices that have been read of so far, idle ones too, by ascending index and with their latest
 * totals; NULL past the end. One lasts until the next event is read.
 */
NPU_API const struct drm_npu_source *npu_capture_source(const struct npu_capture *capture,
							uint32_t place);

/*
 * The cost of each row of the layers of the request that was just read. All of a request that was
 * recorded without tasks is Unknown.
 */
NPU_API const struct npu_layer_cost *npu_capture_layer_costs(struct npu_capture *capture);

/* The same for causes. The request's own follow those of the last row. */
NPU_API const struct npu_causes *npu_capture_layer_causes(struct npu_capture *capture);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_CAPTURE_H */
