/* SPDX-License-Identifier: MIT */
#ifndef NPU_LOG_H
#define NPU_LOG_H

#include "npu_accel.h"

#if defined(__cplusplus)
extern "C" {
#endif

/**
 * DOC: The profile log
 *
 * The module keeps one log, of bounded size, for all its devices. Requests
 * enter it as they retire, and annotations as they are written. When it is full,
 * the oldest of the user who holds most age out. The extension rules of
 * npu_accel.h hold here too.
 *
 * A caller with CAP_PERFMON in the initial user namespace sees everything. Any
 * other sees what was submitted under its effective user ID from its own PID
 * namespace or one below.
 *
 * The ioctls here work on NPU_PROFILE_PATH, which is there whatever drives the
 * devices, and on the accel nodes of the npu driver.
 *
 * The log is read as records. Each starts with &struct drm_npu_record and is a
 * multiple of 8 bytes long. Skip records of an unknown type, and find the parts
 * that follow a record's structure through their &struct drm_npu_span, never by
 * sizeof(). Text is the submitter's: it ends in a NUL but may hold any other byte.
 */

#define NPU_PROFILE_PATH		"/dev/npu-profile"

#define DRM_IOCTL_NPU_LOG_LOOKUP	DRM_IOCTL_NPU(LOG_LOOKUP, log_lookup)
#define DRM_IOCTL_NPU_LOG_OPEN		DRM_IOCTL_NPU(LOG_OPEN, log_open)
#define DRM_IOCTL_NPU_ANNOTATE_OPEN	DRM_IOCTL_NPU(ANNOTATE_OPEN, annotate_open)
#define DRM_IOCTL_NPU_SOURCES		DRM_IOCTL_NPU(SOURCES, sources)

/* These two act on a reader's file descriptor. */
#define NPU_READER_IOCTL_STOP		_IO('N', 0xe0)
#define NPU_READER_IOCTL_STATUS		_IOR('N', 0xe1, struct drm_npu_reader_status)

/* These two act on an annotation file's descriptor. */
#define NPU_ANNOTATE_IOCTL_WRITE	_IOW('N', 0xe2, struct drm_npu_annotate_write)
#define NPU_ANNOTATE_IOCTL_WAIT		_IOW('N', 0xe3, struct drm_npu_annotate_wait)

#define DRM_NPU_FIRST_OTHER_INDEX	32	/* see struct drm_npu_source */
#define DRM_NPU_MAX_READERS		64	/* of a user; past it, ENOSPC */
#define DRM_NPU_READER_MODELS		4096	/* see DRM_NPU_LOG_MODELS */
#define DRM_NPU_MAX_LATENCY_MS		60000
#define DRM_NPU_MAX_RUNS		16	/* kept of a request */
#define DRM_NPU_MAX_ANCESTORS		64	/* DRM_NPU_LOG_DESCENDANTS looks this far up */
#define DRM_NPU_MAX_ANNOTATION_TEXT	256	/* with its NUL */
#define DRM_NPU_MAX_ANNOTATION_WRITE	16384	/* bytes in one write() */
#define DRM_NPU_ANNOTATION_RATE		500000	/* a second, of a user */
#define DRM_NPU_ANNOTATION_BURST	50000

enum drm_npu_record_type {
	DRM_NPU_RECORD_REQUEST = 1,	/* struct drm_npu_request_record */
	DRM_NPU_RECORD_MODEL,		/* struct drm_npu_model_record */
	DRM_NPU_RECORD_ANNOTATION,	/* struct drm_npu_annotation_record */
	DRM_NPU_RECORD_LOST,		/* struct drm_npu_lost_record */
	/* These are in listings, and never in the log: see npu_tenant.h. */
	DRM_NPU_RECORD_ACCOUNT,
	DRM_NPU_RECORD_LIMIT,
};

/**
 * struct drm_npu_record - The start of every record.
 * @size: Bytes to the next record.
 * @type: &enum drm_npu_record_type.
 * @fixed_size: Size of the type's structure as the kernel knows it. Fields past
 *	it are to be taken as zero.
 */
struct drm_npu_record {
	__u32 size;
	__u16 type;
	__u16 fixed_size;
};

/**
 * struct drm_npu_span - An array inside a record.
 * @offset: From the start of the record; a multiple of 8.
 * @count: Number of elements. For text, bytes with the NUL.
 * @stride: Size of an element.
 * @pad: Zero.
 */
struct drm_npu_span {
	__u32 offset;
	__u32 count;
	__u32 stride;
	__u32 pad;
};

/**
 * struct drm_npu_identity - Who submitted a request or wrote an annotation.
 * @pid: The process, in the reader's PID namespace; 0 if it is outside.
 * @tid: The thread, in the reader's PID namespace; 0 if it is outside.
 * @uid: Effective user ID, in the reader's user namespace.
 * @pad: Zero.
 * @cgroup_id: Its cgroup v2: the inode number of the directory.
 * @comm: The process's command name.
 */
struct drm_npu_identity {
	__u32 pid;
	__u32 tid;
	__u32 uid;
	__u32 pad;
	__u64 cgroup_id;
	char comm[16];
};

/**
 * struct drm_npu_run - An interval in which a request held the device.
 * @start_ns: When it started or resumed.
 * @end_ns: When it was preempted or stopped.
 */
struct drm_npu_run {
	__u64 start_ns;
	__u64 end_ns;
};

/* Recorded without tasks. Never set merely because a reader did not ask for them. */
#define DRM_NPU_RECORD_NO_TASKS		(1U << 0)
/* With NO_TASKS: they were wanted, but would have filled over half of the log. */
#define DRM_NPU_RECORD_TOO_LARGE	(1U << 1)
/* The model's tables would have filled over half of the log: it has no model record. */
#define DRM_NPU_RECORD_NO_MODEL		(1U << 2)
/* It ran more than DRM_NPU_MAX_RUNS times, and the last run spans all the rest. */
#define DRM_NPU_RECORD_RUNS_MERGED	(1U << 3)
/* With NO_TASKS, for a reader that asks for them: what the device wrote does not add up. */
#define DRM_NPU_RECORD_BAD_TASKS	(1U << 4)

/**
 * struct drm_npu_request_record - A retired request.
 * @header: DRM_NPU_RECORD_REQUEST.
 * @flags: DRM_NPU_RECORD_*.
 * @device: The index of its &struct drm_npu_source.
 * @priority: &enum drm_npu_priority.
 * @sram_bytes: Peak SRAM use.
 * @isa_version: The device's instruction set.
 * @hw_version: The device's version, major << 16 | minor.
 * @target: The device's properties.
 * @who: The submitter.
 * @client_id: The drm-client-id of the file that it used.
 * @model_id: The model.
 * @model_hash: The hash of its program.
 * @model_name: Its name.
 * @range: As submitted.
 * @step: As submitted.
 * @collect_ns: When the result was collected; 0 if it had not been when this
 *	record was read. Wake-up latency is the time since the result's end_ns.
 * @footprint: Bytes bound, by &enum drm_npu_role.
 * @cgroup: Text: the submitter's cgroup, from the root of the reader's cgroup
 *	namespace; "/.." if it is outside that.
 * @runs: &struct drm_npu_run, in order; none if it never started.
 * @tasks: &struct npu_task_record, as the device wrote them; none unless asked for.
 * @result: ID, status, times and counters.
 * @counter_mask: The counters that the device has; see npu_counter_mask().
 * @queue_throttled_ns: The part of its throttled_ns that came before it first ran.
 *
 * A source that has no model, target, range or step leaves those fields zero.
 */
struct drm_npu_request_record {
	struct drm_npu_record header;
	__u32 flags;
	__u32 device;
	__u32 priority;
	__u32 sram_bytes;
	__u32 isa_version;
	__u32 hw_version;
	struct npu_target target;
	struct drm_npu_identity who;
	__u64 client_id;
	__u64 model_id;
	__u64 model_hash;
	char model_name[DRM_NPU_NAME_SIZE];
	__u64 range;
	__u64 step;
	__u64 collect_ns;
	__u64 footprint[DRM_NPU_NR_ROLES];
	struct drm_npu_span cgroup;
	struct drm_npu_span runs;
	struct drm_npu_span tasks;
	struct drm_npu_result result;
	__u64 counter_mask;
	__u64 queue_throttled_ns;
};

/**
 * struct drm_npu_model_record - A model's metadata, as it was registered.
 * @header: DRM_NPU_RECORD_MODEL.
 * @id: The model.
 * @hash: The hash of its program.
 * @name: Its name.
 * @nr_tasks: Length of its program.
 * @sram_bytes: The SRAM that the program uses.
 * @layers: &struct drm_npu_layer.
 * @map: &struct drm_npu_map_entry.
 * @strings: The bytes that the layers' offsets point into.
 */
struct drm_npu_model_record {
	struct drm_npu_record header;
	__u64 id;
	__u64 hash;
	char name[DRM_NPU_NAME_SIZE];
	__u32 nr_tasks;
	__u32 sram_bytes;
	struct drm_npu_span layers;
	struct drm_npu_span map;
	struct drm_npu_span strings;
};

enum drm_npu_annotation_kind {
	DRM_NPU_ANNOTATION_NAME = 1,	/* the text names this process's event type */
	DRM_NPU_ANNOTATION_BEGIN,	/* a range starts on this thread */
	DRM_NPU_ANNOTATION_END,
	DRM_NPU_ANNOTATION_POINT,
	DRM_NPU_ANNOTATION_STEP,	/* a step starts */
	DRM_NPU_ANNOTATION_RANGE,	/* a whole range, written as it ends */
};

/**
 * struct drm_npu_annotation - What an application writes. Text may follow it.
 * @size: Bytes to the next annotation: this structure, then any text with its
 *	NUL, padded with zeroes to a multiple of 8.
 * @kind: &enum drm_npu_annotation_kind.
 * @type: An event type, numbered by the process.
 * @time_ns: When it happened; 0, or a time to come, stands for now.
 * @id: The range of a BEGIN, END or RANGE, or the step of a STEP, as requests give them.
 * @item: What the event is about, such as a frame number.
 * @parent: The range that encloses it; 0 for none.
 * @duration_ns: How long a RANGE lasted, up to @time_ns.
 * @reserved: Zero.
 *
 * The kernel gives no meaning to @type, @id, @item, @parent and @duration_ns.
 */
struct drm_npu_annotation {
	__u16 size;
	__u16 kind;
	__u32 type;
	__u64 time_ns;
	__u64 id;
	__u64 item;
	__u64 parent;
	__u64 duration_ns;
	__u64 reserved;
};

/**
 * struct drm_npu_annotation_record - An annotation, as a reader gets it.
 * @header: DRM_NPU_RECORD_ANNOTATION.
 * @kind: &enum drm_npu_annotation_kind.
 * @type: As written.
 * @time_ns: When it happened.
 * @id: As written.
 * @item: As written.
 * @parent: As written.
 * @duration_ns: As written.
 * @who: The thread that called write().
 * @text: Text; no elements if there was none.
 */
struct drm_npu_annotation_record {
	struct drm_npu_record header;
	__u32 kind;
	__u32 type;
	__u64 time_ns;
	__u64 id;
	__u64 item;
	__u64 parent;
	__u64 duration_ns;
	struct drm_npu_identity who;
	struct drm_npu_span text;
};

/**
 * struct drm_npu_lost_record - What a reader missed since its last such record.
 * @header: DRM_NPU_RECORD_LOST.
 * @time_ns: When this record was read.
 * @requests: Requests that passed the filter and aged out unread.
 * @annotations: Such annotations, and those dropped for their rate or for lack of memory.
 */
struct drm_npu_lost_record {
	struct drm_npu_record header;
	__u64 time_ns;
	__u64 requests;
	__u64 annotations;
};

/* Include task records. An open reader also has them kept for the requests that it will get. */
#define DRM_NPU_LOG_TASKS		(1U << 0)
/*
 * Put a model's record before its first request. A long stream may repeat it, and
 * does once DRM_NPU_READER_MODELS other models have had requests since its last.
 */
#define DRM_NPU_LOG_MODELS		(1U << 1)
/* The rest are for readers. Include annotations, and switch them on. */
#define DRM_NPU_LOG_ANNOTATIONS		(1U << 2)
/* Start with the oldest record in the log, not with the next to come. */
#define DRM_NPU_LOG_FROM_OLDEST		(1U << 3)
/* Start stopped. With FROM_OLDEST, this reads what the log holds now. */
#define DRM_NPU_LOG_STOPPED		(1U << 4)
/* Let the process filter pass the process's descendants too. */
#define DRM_NPU_LOG_DESCENDANTS		(1U << 5)
/* Open the file with O_NONBLOCK. */
#define DRM_NPU_LOG_NONBLOCK		(1U << 6)

/**
 * struct drm_npu_log_lookup - Get one request of any device from the log.
 * @id: Input: the request.
 * @buffer: Input: where to put its model's record, if asked for, and then its own.
 * @size: Input: size of the buffer. Output: size of the records, also with EMSGSIZE.
 * @flags: Input: DRM_NPU_LOG_TASKS, DRM_NPU_LOG_MODELS.
 *
 * Errors:
 * EINPROGRESS, it is still queued or running;
 * ESTALE, it has aged out (or its ID was reserved by a client that has closed);
 * ENOENT, no request has had this ID;
 * EACCES, it is not the caller's to see;
 * EMSGSIZE, the buffer is too small.
 */
struct drm_npu_log_lookup {
	__u64 id;
	__u64 buffer;
	__u32 size;
	__u32 flags;
};

/**
 * struct drm_npu_log_open - Make a reader of the log.
 * @flags: Input: DRM_NPU_LOG_*.
 * @pid: Input: only this process, in the caller's namespace; 0 for all. ESRCH
 *	if there is none, unless FROM_OLDEST is set: it may have exited.
 * @cgroup_id: Input: only this cgroup and those below it; 0 for all.
 * @devices: Input: only requests of these devices, bit N for accelN; 0 for all.
 * @latency_ms: Input: how long a record may wait before the reader is woken, so
 *	that one wake-up serves many. It is woken sooner if a quarter of a user's
 *	share of the log goes by. 0 wakes it for every record.
 * @fd: Output: the reader, with O_CLOEXEC. It outlives the device.
 *
 * read() returns whole records, oldest first, or EMSGSIZE, losing nothing, if the
 * next one does not fit. poll() and a read() that has to wait follow @latency_ms;
 * read() always returns what is there. POLLPRI says that the reader is half way to
 * losing records, and stays until it has caught up.
 *
 * After NPU_READER_IOCTL_STOP nothing new reaches the reader, and read() returns 0
 * once it is drained. By then each request that passed the filter and retired
 * before the stop has been either read or counted in a lost record.
 */
struct drm_npu_log_open {
	__u32 flags;
	__u32 pid;
	__u64 cgroup_id;
	__u64 devices;
	__u32 latency_ms;
	__s32 fd;
};

/* The reader sees all users' records. */
#define DRM_NPU_READER_SEES_ALL		(1U << 0)
#define DRM_NPU_READER_STOPPED		(1U << 1)

/**
 * struct drm_npu_reader_status - A reader's totals since it was made. All output.
 * @requests: Requests read.
 * @annotations: Annotations read.
 * @lost_requests: Requests missed, whether or not a lost record has said so yet.
 * @lost_annotations: Annotations missed, whether or not a lost record has said so yet.
 * @log_size: The log's limit in bytes.
 * @log_used: The bytes that it holds.
 * @needed: The buffer size that the last read() to get EMSGSIZE needed.
 * @flags: DRM_NPU_READER_*.
 * @reserved: Zero.
 */
struct drm_npu_reader_status {
	__u64 requests;
	__u64 annotations;
	__u64 lost_requests;
	__u64 lost_annotations;
	__u64 log_size;
	__u64 log_used;
	__u32 needed;
	__u32 flags;
	__u64 reserved[5];
};

/**
 * struct drm_npu_switch - Whether anybody listens to a user's annotations.
 * @on: 1 while a reader that may see them, or the tracepoint, wants them.
 * @generation: Changes as a listener comes or goes, and when one has lost
 *	annotations. Whoever sees it change while @on writes its names again.
 */
struct drm_npu_switch {
	__u32 on;
	__u32 generation;
};

/**
 * struct drm_npu_annotate_open - Get a file for annotations.
 * @flags: Input: zero.
 * @fd: Output: the file, with O_CLOEXEC and O_NONBLOCK. It outlives the device.
 *
 * mmap() of one page at offset 0, read-only and shared, gives the
 * &struct drm_npu_switch of the caller's effective user. read() gives a copy
 * once @generation differs from that at the last read() or the open, which is
 * when poll() finds the file readable.
 *
 * write() takes one or more &struct drm_npu_annotation, all or none, and never
 * waits for a reader. EINVAL: one is malformed. E2BIG: too long a text or write.
 * EAGAIN: past the user's rate; they are counted as lost, so do not retry.
 */
struct drm_npu_annotate_open {
	__u32 flags;
	__s32 fd;
};

/**
 * struct drm_npu_annotate_write - write(), for a library.
 * @data: Input: address of the annotations.
 * @size: Input: their size.
 * @flags: Input: zero.
 *
 * An application may close a library's descriptor and reuse its number. Where
 * write() would then damage a stranger's file, this call is refused by it.
 */
struct drm_npu_annotate_write {
	__u64 data;
	__u32 size;
	__u32 flags;
};

/**
 * struct drm_npu_annotate_wait - Sleep until the switch moves.
 * @generation: Input: return once the switch's generation differs from this.
 * @flags: Input: zero.
 *
 * It keeps no state in the file, so any number of threads and processes may wait.
 */
struct drm_npu_annotate_wait {
	__u32 generation;
	__u32 flags;
};

/* What a device's busy_ns measures. */
enum drm_npu_time_kind {
	DRM_NPU_TIME_DEVICE,	/* the device or its driver says when a request holds it */
	DRM_NPU_TIME_JOB,	/* from handing a job to the device until its interrupt */
	DRM_NPU_TIME_OCCUPANCY,	/* an equal share of each moment that it was in flight */
	DRM_NPU_NR_TIME_KINDS
};

/* It is shared by the cgroups' weights and caps. */
#define DRM_NPU_SOURCE_SCHEDULED	(1U << 0)

/**
 * struct drm_npu_source - A device that reports to the profiler, and its live totals.
 * @index: Its number in records, tracepoints and filters: N of /dev/accel/accelN, or
 *	for a device that has no such node a free number from DRM_NPU_FIRST_OTHER_INDEX.
 * @time_kind: &enum drm_npu_time_kind.
 * @serial: Differs for each device that has been registered, even at one @index.
 * @counter_mask: The counters that it has; see npu_counter_mask().
 * @name: Its name on its bus, such as "0000:01:00.0".
 * @driver: The name of its driver.
 * @node: Its device file under /dev, such as "accel/accel0" or "dri/renderD128".
 * @target: Its properties; zero if its source does not say.
 * @hw_version: Major << 16 | minor; zero if its source does not say.
 * @isa_version: Its instruction set; zero if it has none that we know.
 * @nr_active: Requests that have not yet retired.
 * @flags: DRM_NPU_SOURCE_*.
 * @nr_unrecorded: Jobs that ran and are in no count, for want of memory to note them.
 * @totals: Its counters since it was registered.
 */
struct drm_npu_source {
	__u32 index;
	__u32 time_kind;
	__u64 serial;
	__u64 counter_mask;
	char name[DRM_NPU_NAME_SIZE];
	char driver[DRM_NPU_NAME_SIZE];
	char node[DRM_NPU_NAME_SIZE];
	struct npu_target target;
	__u32 hw_version;
	__u32 isa_version;
	__u32 nr_active;
	__u32 flags;
	__u64 nr_unrecorded;
	struct drm_npu_totals totals;
};

#define DRM_NPU_NR_BINS			512

/**
 * struct drm_npu_times - How long some retired requests took.
 * @latencies: How many had a time from submission to end in each bin.
 * @queue_times: How many had a queue_ns in each bin.
 */
struct drm_npu_times {
	__u64 latencies[DRM_NPU_NR_BINS];
	__u64 queue_times[DRM_NPU_NR_BINS];
};

/* Bins are 16 ns wide at first, and then 16 to each doubling. The last takes all from 9 minutes. */
static inline unsigned int drm_npu_bin_of(__u64 ns)
{
	unsigned int shift = 55 - __builtin_clzll(ns | 256);
	__u64 bin = shift * 16 + (ns >> (shift + 4));

	return bin < DRM_NPU_NR_BINS ? bin : DRM_NPU_NR_BINS - 1;
}

/* The shortest time in a bin. */
static inline __u64 drm_npu_bin_start_ns(unsigned int bin)
{
	return bin < 16 ? bin * 16 : (16ULL + bin % 16) << (bin / 16 + 3);
}

static inline void drm_npu_times_add(struct drm_npu_times *times, __u64 latency_ns, __u64 queue_ns)
{
	times->latencies[drm_npu_bin_of(latency_ns)]++;
	times->queue_times[drm_npu_bin_of(queue_ns)]++;
}

/**
 * struct drm_npu_sources - List the devices, by ascending index. Never wakes one.
 * @devices: Input: only these, bit N for index N; 0 for all.
 * @sources: Input: room for &struct drm_npu_source, each cut or zero-padded to the stride.
 * @flags: Input: zero.
 * @count: Output: how many there are; may be more than fitted.
 * @times: Input: 0, or the address of a &struct drm_npu_times for each element of
 *	@sources, to get those of all the device's requests.
 *
 * On an accel node this lists that device alone, since a container may have been
 * given no other.
 */
struct drm_npu_sources {
	__u64 devices;
	struct drm_npu_array sources;
	__u32 flags;
	__u32 count;
	__u64 times;
};

#if defined(__cplusplus)
}
#endif

#endif /* NPU_LOG_H */
