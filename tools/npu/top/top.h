/* SPDX-License-Identifier: MIT */
/*
 * The parts of npu top.
 *
 * top_frame.c gathers a frame each period: the devices, and rows that share out each one's time.
 * top_print.c spells a frame, top_screen.c shows it in a terminal, and top_layers.c follows one
 * process down to its layers.
 */
#ifndef NPU_TOP_H
#define NPU_TOP_H

#include "fdinfo.h"
#include "monitor.h"
#include "table.h"

#define TOP_HISTORY   512
#define TOP_MAX_NOTES 4

enum top_row_kind {
	TOP_PROCESS,
	TOP_UNFINISHED, /* requests still in flight, of several processes */
	TOP_OTHERS,	/* all that the log did not show */
};

/**
 * struct top_device - A device of any driver.
 * @key: N of /dev/accel/accelN, and its driver.
 * @npu: NULL if fdinfo is all that there is to go by.
 * @present: It is in this frame.
 * @period_ns: The time that the frame covers.
 * @utilization: NaN if its driver does not tell.
 * @nr_frames: Frames so far; frame N is at N % TOP_HISTORY below.
 * @utilizations: The history.
 * @bandwidths: Likewise, as shares of the peak.
 */
struct top_device {
	struct key key;
	const struct monitor_device *npu;
	bool present;
	uint64_t period_ns;
	double utilization;
	uint64_t nr_frames;
	float utilizations[TOP_HISTORY];
	float bandwidths[TOP_HISTORY];
};

/**
 * struct top_row - What a process, or the rest, did on one device in a frame.
 * @key: The device and the PID; and the command, if the PID is 0: outside our namespace.
 * @kind: What it stands for.
 * @device: Its device.
 * @comm: Its command.
 * @cgroup: Its cgroup, or NULL.
 * @state: "running", "queued", "idle" or "exited"; NULL if unknown.
 * @priority: Of its latest request; NULL before the first.
 * @model: Likewise; "" before the first.
 * @is_client: It has the device open.
 * @in_flight: Its requests that have not retired.
 * @has_memory: Whether @memory is known.
 * @memory: Bytes in its buffers.
 * @held_ns: The part of the frame for which it held the device.
 * @share: The same as a share; NaN if unknown.
 * @counters: Of its requests that retired in the frame, in full.
 */
struct top_row {
	struct key key;
	enum top_row_kind kind;
	const struct top_device *device;
	char comm[FDINFO_NAME_SIZE];
	char *cgroup;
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
};

enum top_order {
	TOP_BY_SHARE,
	TOP_BY_REQUESTS,
	TOP_BY_QUEUE,
	TOP_BY_MEMORY,
	TOP_BY_PID,
	TOP_NR_ORDERS
};

/**
 * struct top - Set the first three fields, @scan's proc and @monitor's device; zero the rest.
 * @period_ns: Between frames.
 * @order: Of @rows.
 * @fdinfo_only: Open no device.
 * @monitor: The NPUs.
 * @scan: All drivers' clients.
 * @gathering: The rows of the frame to come.
 * @starts_ns: When that began, for each NPU.
 * @devices: Of &struct top_device.
 * @rows: Of the latest frame. They stay as they are until the next.
 * @nr_rows: How many.
 * @time_ns: When it ended.
 * @lost: The requests that it misses.
 * @notes: What else it misses, and what to do about it.
 * @nr_notes: How many.
 */
struct top {
	uint64_t period_ns;
	enum top_order order;
	bool fdinfo_only;
	struct monitor monitor;
	struct fdinfo_scan scan;
	struct index gathering;
	uint64_t starts_ns[NPU_MAX_DEVICES];
	struct index devices;
	struct top_row *rows;
	size_t nr_rows;
	uint64_t time_ns;
	uint64_t lost;
	char *notes[TOP_MAX_NOTES];
	size_t nr_notes;
};

extern const char *const top_order_names[TOP_NR_ORDERS + 1];

/* top_frame.c. Each update ends a frame, and gives NULL or a message for free(). */
char *top_update(struct top *top);
void top_sort(struct top *top);
void top_free(struct top *top);
double top_request_rate(const struct top_row *row); /* these two give NaN if unknown */
double top_mean_queue_ns(const struct top_row *row);
double top_device_metric(const struct top_device *device, const char *name);

/* top_layers.c. Errors are libnpu's. */
struct top_layers;
int top_layers_open(uint32_t pid, int device, struct top_layers **opened);
void top_layers_close(struct top_layers *layers);
int top_layers_fd(const struct top_layers *layers); /* -1 for NULL, which drains to nothing */
int top_layers_drain(struct top_layers *layers);
char *top_layers_describe(const struct top_layers *layers); /* a line, for free() */
void top_layers_print(struct top_layers *layers, enum format format, struct printer *printer,
		      size_t max_rows);

/* top_print.c. Lines are escaped, and for free(). Without @row, the headings. */
char *top_device_line(const struct top_device *device);
char *top_row_line(const struct top_row *row, size_t width);
void top_print_text(const struct top *top);
void top_print_json(const struct top *top, struct printer *printer); /* into an open object */
struct table *top_begin_csv(struct printer *printer);
void top_print_csv(const struct top *top, struct table *table);

/* top_screen.c. Shows @count frames, or all with 0; @layers is taken over. Returns the exit status. */
int top_screen_run(struct top *top, uint64_t count, struct top_layers *layers);

#endif /* NPU_TOP_H */
