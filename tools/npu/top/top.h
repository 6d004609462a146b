/* SPDX-License-Identifier: MIT */
/*
 * The parts of npu top.
 *
 * top_frame.c gathers a frame each period: the devices, which top_devices.c lists, and rows that
 * share out each one's time. top_groups.c adds those up by tenant, top_print.c spells a frame,
 * top_screen.c shows it in a terminal, and top_layers.c follows one process down to its layers.
 */
#ifndef NPU_TOP_H
#define NPU_TOP_H

#include <npu/monitor.h>

#include "clock.h"
#include "device.h"
#include "fdinfo.h"
#include "limits_view.h"
#include "table.h"

#define TOP_HISTORY   512
#define TOP_MAX_NOTES 7

enum top_row_kind {
	TOP_PROCESS,
	TOP_CGROUP,
	TOP_USER,
	TOP_UNFINISHED, /* requests still in flight, of several processes */
	TOP_OTHERS,	/* all that the log did not show */
};

/**
 * struct top_device - A device of any driver.
 * @key: Its index, and its driver.
 * @source: NULL if the profiler does not follow it, so that sysfs and fdinfo are all there is.
 * @period: What it did in the frame; NULL without @source.
 * @view: What the npu driver tells of it.
 * @sysfs: As last read, without @source.
 * @has_sysfs_busy: Whether @sysfs_busy_ns is known.
 * @sysfs_busy_ns: Its busy time in the frame, according to sysfs.
 * @present: It is in this frame.
 * @period_ns: The time that the frame covers.
 * @utilization: NaN if its driver does not tell.
 * @nr_frames: Frames so far; frame N is at N % TOP_HISTORY below.
 * @utilizations: The history of @utilization.
 * @bandwidths: The history of DRAM traffic over elapsed time, as a share of the peak.
 */
struct top_device {
	struct key key;
	const struct drm_npu_source *source;
	const struct npu_sample *period;
	struct driver_view view;
	struct sysfs_device sysfs;
	bool has_sysfs_busy;
	uint64_t sysfs_busy_ns;
	bool present;
	uint64_t period_ns;
	double utilization;
	uint64_t nr_frames;
	float utilizations[TOP_HISTORY];
	float bandwidths[TOP_HISTORY];
};

/**
 * struct top_row - What a process, a tenant or the rest did on one device in a frame.
 * @key: The device and the PID; and the command, if the PID is 0: outside our namespace.
 *	What a process did in the frame before it changed its cgroup or user has a text too.
 * @kind: What it stands for.
 * @device: Its device.
 * @comm: Its command.
 * @cgroup: Its cgroup, or NULL.
 * @limit: What holds for @cgroup on this device; all zeroes if that is unknown, or nothing does.
 * @has_uid: Whether @uid is known.
 * @uid: Its effective user.
 * @nr_processes: Of a tenant.
 * @state: "running", "queued", "idle" or "exited"; NULL if unknown.
 * @priority: The priority of its latest request; NULL if unknown.
 * @model: The model of its latest request; "" if unknown.
 * @is_client: It has the device open.
 * @in_flight: Its requests that have not retired.
 * @has_memory: Whether @memory is known.
 * @memory: Bytes in its buffers.
 * @held_ns: The part of the frame for which it held the device.
 * @share: @held_ns as a share of the frame; NaN if unknown.
 * @counters: Of its requests that retired in the frame, in full.
 * @latencies: Of those, in the bins of &struct drm_npu_times; NULL if there are none.
 */
struct top_row {
	struct key key;
	enum top_row_kind kind;
	const struct top_device *device;
	char comm[FDINFO_NAME_SIZE];
	char *cgroup;
	struct drm_npu_limit limit;
	bool has_uid;
	uint32_t uid;
	uint32_t nr_processes;
	const char *state;
	const char *priority;
	char model[DRM_NPU_NAME_SIZE];
	bool is_client;
	uint64_t in_flight;
	bool has_memory;
	uint64_t memory;
	uint64_t held_ns;
	double share;
	struct npu_counters counters;
	__u64 *latencies;
};

enum top_order {
	TOP_BY_SHARE,
	TOP_BY_REQUESTS,
	TOP_BY_QUEUE,
	TOP_BY_MEMORY,
	TOP_BY_PID,
	TOP_BY_P99,
	TOP_NR_ORDERS
};

enum top_view {
	TOP_OF_PROCESSES,
	TOP_OF_CGROUPS,
	TOP_OF_USERS,
	TOP_NR_VIEWS
};

/**
 * struct top - Set the first five fields and @scan's proc; zero the rest.
 * @period_ns: Between frames.
 * @order: Of @rows and @groups.
 * @view: Which of those to show.
 * @fdinfo_only: Open no device.
 * @chosen: The device to show, or NPU_DEVICE_ANY for all.
 * @monitor: NULL for as long as the profiler does not open.
 * @recalling: The monitor is handing over the requests from before the first frame.
 * @sees_all: Whether the log shows all users' requests.
 * @unfollowed_note: What to say of a device that is not among the monitor's.
 * @gathered_lost: Requests that the frame to come misses.
 * @scan: All drivers' clients.
 * @gathering: The rows of the frame to come.
 * @starts_ns: When that began, for each device.
 * @devices: Of &struct top_device.
 * @rows: Of the latest frame. They stay as they are until the next.
 * @nr_rows: How many rows there are.
 * @groups: @rows by cgroup or by user, whose names they borrow; none in the view of processes.
 * @nr_groups: How many those are.
 * @time_ns: When it ended.
 * @lost: The requests that it misses.
 * @notes: What else it misses, and what to do about it.
 * @nr_notes: How many notes there are.
 */
struct top {
	uint64_t period_ns;
	enum top_order order;
	enum top_view view;
	bool fdinfo_only;
	int chosen;
	struct npu_monitor *monitor;
	bool recalling;
	bool sees_all;
	char *unfollowed_note;
	uint64_t gathered_lost;
	struct fdinfo_scan scan;
	struct index gathering;
	uint64_t starts_ns[NPU_MAX_DEVICES];
	struct index devices;
	struct top_row *rows;
	size_t nr_rows;
	struct top_row *groups;
	size_t nr_groups;
	uint64_t time_ns;
	uint64_t lost;
	char *notes[TOP_MAX_NOTES];
	size_t nr_notes;
};

extern const char *const top_order_names[TOP_NR_ORDERS + 1];
extern const char *const top_view_names[TOP_NR_VIEWS + 1];

/* top_frame.c. Each update ends a frame, and gives NULL or a message for free(). */
char *top_update(struct top *top);
void top_arrange(struct top *top); /* after a change of the order or the view */
void top_free(struct top *top);
double top_request_rate(const struct top_row *row); /* these three give NaN if unknown */
double top_mean_queue_ns(const struct top_row *row);
double top_p99_ns(const struct top_row *row);
int top_log_fd(const struct top *top); /* for poll(); -1 without a log */
int top_drain(struct top *top);

/* top_groups.c */
void top_group(struct top *top);
void top_clear_groups(struct top *top);
const struct top_row *top_shown(const struct top *top, size_t *count); /* the rows of the view */

/* top_devices.c */
void top_ask_driver(struct top *top); /* renews the view of each device of the latest frame */
void top_list_devices(struct top *top);
struct top_device *top_find_device(const struct top *top, uint64_t index);
void top_release_device(void *device);
double top_device_metric(const struct top_device *device, const char *name); /* NaN if unknown */
double top_peak_bandwidth(const struct top_device *device);		     /* 0 if unknown */
void top_extend_history(struct top_device *device);
void top_write_notes(struct top *top);

/* top_layers.c. Errors are libnpu's. */
struct top_layers;
int top_layers_open(uint32_t pid, int device, struct top_layers **opened);
void top_layers_close(struct top_layers *layers);
int top_layers_fd(const struct top_layers *layers); /* -1 for NULL, which drains to nothing */
int top_layers_drain(struct top_layers *layers);
char *top_layers_describe(const struct top_layers *layers); /* a line, for free() */
void top_layers_print(struct top_layers *layers, enum format format, struct printer *printer,
		      size_t max_rows);

/* top_print.c. Lines are escaped, and for free(). NULL gives the headings. */
char *top_device_line(const struct top_device *device);
char *top_row_line(const struct top_row *row, enum top_view view, size_t width);
void top_print_text(const struct top *top);
void top_print_json(const struct top *top, struct printer *printer); /* into an open object */
struct table *top_begin_csv(struct printer *printer);
void top_print_csv(const struct top *top, struct table *table);

/* top_screen.c. Shows @count frames, or all with 0; @layers is taken over. Returns the exit status. */
int top_screen_run(struct top *top, uint64_t count, struct top_layers *layers);

#endif /* NPU_TOP_H */
