/* SPDX-License-Identifier: MIT */
/* The calls of <npu/log.h> for a caller that keeps the profiler's files open. */
#ifndef LIBNPU_LOG_PRIVATE_H
#define LIBNPU_LOG_PRIVATE_H

#include <npu/log.h>

#include "node.h"

int npu_log_open_on(struct npu_profiler *profiler, const struct npu_log_opts *opts,
		    struct npu_log **log);

/* @times, unless it is NULL, gets an array for free() too. */
int npu_sources_on(struct npu_profiler *profiler, uint64_t devices, struct drm_npu_source **sources,
		   size_t size, struct drm_npu_times **times);

#endif /* LIBNPU_LOG_PRIVATE_H */
