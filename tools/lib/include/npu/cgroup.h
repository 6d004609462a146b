/* SPDX-License-Identifier: MIT */
/* Cgroups, as the profiler knows them: those of the version 2 hierarchy. */
#ifndef NPU_CGROUP_H
#define NPU_CGROUP_H

#include <npu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Open a cgroup's directory, and return the descriptor. @name is that directory, or a path below
 * the hierarchy's root as /proc/PID/cgroup gives it. Anything else gives -ENOENT.
 */
NPU_API int npu_cgroup_open(const char *name);

/* The ID that records and filters have for the cgroup @name. */
NPU_API int npu_cgroup_id(const char *name, uint64_t *id);

/* The path that records have for the cgroup @name, for free(). The cgroup need not exist. */
NPU_API int npu_cgroup_path(const char *name, char **path);

/* Whether the cgroup @inner is @outer or below it. Both are such paths. */
NPU_API bool npu_cgroup_contains(const char *outer, const char *inner);

/*
 * NULL, unless this host groups its processes with cgroup v1 alone, so that every request is the
 * root cgroup's. Then it is a sentence that says so, to be shown wherever cgroups are.
 */
NPU_API const char *npu_cgroup_note(void);

#ifdef __cplusplus
}
#endif

#endif /* NPU_CGROUP_H */
