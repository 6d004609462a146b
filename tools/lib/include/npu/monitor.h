/* SPDX-License-Identifier: MIT */
/*
 * The devices' totals and the requests behind them, in step, for as long as devices come and go.
 *
 * The collectors of <npu/metrics.h> are built on this. It suits a program with an event loop of its
 * own, such as an exporter: it starts no thread, and hands over each record of the log. A monitor
 * is for one thread at a time.
 */
#ifndef LIBNPU_MONITOR_H
#define LIBNPU_MONITOR_H

#include <npu/log.h>
#include <npu/metrics.h>

#ifdef __cplusplus
extern "C" {
#endif

struct npu_monitor;

/**
 * struct npu_monitor_opts - What to watch. By default: the totals of all devices.
 * @size: sizeof(struct npu_monitor_opts).
 * @devices: Only these devices, bit N for index N; 0 for all.
 * @log: Read the log too, with this filter and for those devices; NULL for no log.
 * @record: Gets each record of the log, from inside the calls below.
 * @context: Passed to @record.
 */
struct npu_monitor_opts {
	size_t size;
	uint64_t devices;
	const struct npu_log_opts *log;
	void (*record)(void *context, const struct drm_npu_record *record);
	void *context;
};

/* Begin the first period. Having no device is no failure; having no module gives -ENODEV. */
NPU_API int npu_monitor_open(const struct npu_monitor_opts *opts, struct npu_monitor **monitor);
NPU_API void npu_monitor_close(struct npu_monitor *monitor);

/* End a period. Each request that has been handed over is then in its device's totals. */
NPU_API int npu_monitor_update(struct npu_monitor *monitor);

/* The reader, or NULL. Call npu_monitor_drain() whenever its npu_log_fd() is readable. */
NPU_API struct npu_log *npu_monitor_log(const struct npu_monitor *monitor);
NPU_API int npu_monitor_drain(struct npu_monitor *monitor);

/*
 * Each device as of the latest update, and what it did in the period that this ended. Count @nth up
 * from 0; past the end they give NULL. What they give lasts until the next update.
 */
NPU_API const struct drm_npu_source *npu_monitor_source(const struct npu_monitor *monitor,
							size_t nth);
NPU_API const struct npu_sample *npu_monitor_period(const struct npu_monitor *monitor, size_t nth);

#ifdef __cplusplus
}
#endif

#endif /* LIBNPU_MONITOR_H */
