/* SPDX-License-Identifier: MIT */
/*
 * The parts of a collector.
 *
 * A feed is where counts come from: a monitor, which reads the log unless the devices' totals will
 * do. Collectors of one scope share it, so that their number is bound neither by the driver's limit
 * on readers nor by that on open files. A buffer holds what one collector has counted.
 */
#ifndef LIBNPU_COLLECTOR_H
#define LIBNPU_COLLECTOR_H

#include <sys/queue.h>

#include <npu/monitor.h>

#include "descriptor.h"

/* How long the requests of npu_monitor_period() took. */
const struct drm_npu_times *npu_monitor_times(const struct npu_monitor *monitor, size_t nth);

/* Give a monitor that has a callback a reader, or take that away. */
int npu_monitor_open_log(struct npu_monitor *monitor, const struct npu_log_opts *filter);
void npu_monitor_close_log(struct npu_monitor *monitor);

/**
 * struct npu_feed - The devices and the reader of one scope.
 * @filter: For the reader; its devices are those that were asked for.
 * @uses_log: False if the devices' totals are all that is needed.
 * @own_only: The caller need not see all of a cgroup.
 * @monitor: It has a reader while a collector that needs one is enabled.
 * @serials: The devices that there were when the feed was made.
 * @nr_devices: How many those are.
 * @device: The index of the only one, or NPU_SAMPLE_NO_DEVICE.
 * @counter_mask: The counters that any of them has.
 * @refs: How many collectors it has.
 * @enabled: Those that are enabled.
 * @link: Its place among all feeds.
 */
struct npu_feed {
	struct npu_log_opts filter;
	bool uses_log;
	bool own_only;
	struct npu_monitor *monitor;
	uint64_t serials[NPU_MAX_DEVICES];
	size_t nr_devices;
	int32_t device;
	uint64_t counter_mask;
	unsigned int refs;
	LIST_HEAD(, npu_collector) enabled;
	LIST_ENTRY(npu_feed) link;
};

/* @record gets the feed and each of its records. */
int npu_feed_create(const struct npu_collector_opts *opts,
		    void (*record)(void *feed, const struct drm_npu_record *record),
		    struct npu_feed **created);
void npu_feed_destroy(struct npu_feed *feed);
bool npu_feed_equal(const struct npu_feed *a, const struct npu_feed *b);

/* -EACCES if the caller would see only part of the scope. */
int npu_feed_open_log(struct npu_feed *feed);

/*
 * End a period of the monitor. @gain receives a flag if a device has gone, and what the others did
 * unless the feed uses the log. npu_feed_add_times() then gives the times of that work.
 */
int npu_feed_update(struct npu_feed *feed, struct npu_sample *gain);
void npu_feed_add_times(const struct npu_feed *feed, struct drm_npu_times *sum);

/* At most so many of the scope's requests were in flight at the latest update. */
uint64_t npu_feed_in_flight(const struct npu_feed *feed);

/**
 * struct npu_waiter - What the worker sleeps on. Start from all zeroes.
 * @epoll: Has the readers and @wake.
 * @wake: An eventfd.
 */
struct npu_waiter {
	struct npu_descriptor epoll;
	struct npu_descriptor wake;
};

/* Make the files unless they are there. Returns 1 if they are new, and so have no reader yet. */
int npu_waiter_open(struct npu_waiter *waiter);
void npu_waiter_close(struct npu_waiter *waiter);
int npu_waiter_add(struct npu_waiter *waiter, int fd);
void npu_waiter_remove(struct npu_waiter *waiter, int fd);
void npu_waiter_wake(struct npu_waiter *waiter);

/* It may return early. */
void npu_waiter_sleep(const struct npu_waiter *waiter, uint64_t until_ns);

/**
 * struct npu_sample_buffer - A ring of unread samples.
 * @samples: Room for @capacity.
 * @capacity: At least 1.
 * @first: The place of the oldest.
 * @count: How many there are.
 * @ready: An eventfd that is readable while @count is not 0; none until somebody asks for it.
 */
struct npu_sample_buffer {
	struct npu_sample *samples;
	size_t capacity;
	size_t first;
	size_t count;
	struct npu_descriptor ready;
};

int npu_sample_buffer_init(struct npu_sample_buffer *buffer, size_t capacity);
void npu_sample_buffer_fini(struct npu_sample_buffer *buffer);
int npu_sample_buffer_fd(struct npu_sample_buffer *buffer);
void npu_sample_buffer_push(struct npu_sample_buffer *buffer, const struct npu_sample *sample);

/* Take up to @max, or with NULL @samples drop them. Returns how many. */
size_t npu_sample_buffer_pop(struct npu_sample_buffer *buffer, struct npu_sample *samples,
			     size_t max);

/* npu_sample_add() for the counts and marks alone, and not for what says which sample it is. */
void npu_sample_add_work(struct npu_sample *sum, const struct npu_sample *sample);

void npu_times_add(struct drm_npu_times *sum, const struct drm_npu_times *times);
void npu_sample_set_times(struct npu_sample *sample, const struct drm_npu_times *times);

void npu_record_sample(const struct drm_npu_request_record *record, struct npu_sample *sample);

#endif /* LIBNPU_COLLECTOR_H */
