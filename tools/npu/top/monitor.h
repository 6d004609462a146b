/* SPDX-License-Identifier: MIT */
/* The devices' totals and the requests behind them, in step, for as long as devices come and go. */
#ifndef NPU_MONITOR_H
#define NPU_MONITOR_H

#include <npu/log.h>
#include <npu/metrics.h>

/**
 * struct monitor_device - An NPU that is open.
 * @handle: NULL if there is none at this index.
 * @info: As of the latest update.
 * @totals: Likewise.
 * @period: What it did between the last two updates.
 * @listed: The latest search found it, whether or not it opened.
 */
struct monitor_device {
	struct npu_device *handle;
	struct drm_npu_info info;
	struct drm_npu_totals totals;
	struct npu_sample period;
	bool listed;
};

/**
 * struct monitor - Set the first four fields, and zero the rest.
 * @only: The device to watch, or NPU_DEVICE_ANY for all.
 * @count_request: Gets each request that retires after the first update.
 * @recall_request: Unless NULL, gets those that the log holds from before.
 * @context: For both.
 * @devices: By index.
 * @nr_devices: How many are open.
 * @open_error: Why a device did not open, or why there is none, at the latest update; else 0.
 * @open_message: The same for the user.
 * @log: NULL until a device has opened.
 * @sees_all: Whether the log shows all users' requests.
 * @lost: Requests that aged out of it unread.
 * @updated_ns: When the latest update was.
 */
struct monitor {
	int only;
	void (*count_request)(void *context, const struct drm_npu_request_record *record);
	void (*recall_request)(void *context, const struct drm_npu_request_record *record);
	void *context;
	struct monitor_device devices[NPU_MAX_DEVICES];
	int nr_devices;
	int open_error;
	char open_message[512];
	struct npu_log *log;
	bool sees_all;
	uint64_t lost;
	uint64_t updated_ns;
};

/* These give 0, or a negative errno with a message in npu_last_error(). */

/* End a period. Having no device is no failure: see @nr_devices. */
int monitor_update(struct monitor *monitor);

/* Read the log, which must be done whenever monitor_fd() is readable. That is -1 without a log. */
int monitor_drain(struct monitor *monitor);
int monitor_fd(const struct monitor *monitor);

void monitor_close(struct monitor *monitor);

/* For poll(): the milliseconds to @due_ns, rounded up. */
int monitor_timeout_ms(uint64_t due_ns);

/* The first end of a period that is still to come, on the grid of @due_ns. */
uint64_t monitor_next_due(uint64_t due_ns, uint64_t period_ns);

#define MONITOR_TIME_SIZE 32

/* A time of npu_now_ns() by the wall clock: local "12:34:56", or in UTC as RFC 3339 has it. */
const char *monitor_clock_time(char buf[MONITOR_TIME_SIZE], uint64_t ns, bool milliseconds);
const char *monitor_utc_time(char buf[MONITOR_TIME_SIZE], uint64_t ns);

#endif /* NPU_MONITOR_H */
