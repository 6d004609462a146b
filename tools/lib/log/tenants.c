// SPDX-License-Identifier: MIT
/* The cgroups' accounts and limits. */
#include <string.h>

#include <npu/cgroup.h>
#include <npu/tenant.h>

#include "node.h"
#include "util.h"

#define BUFFER_SIZE (256U << 10)

struct visitor {
	void (*account)(void *context, const struct drm_npu_account_record *account,
			const char *cgroup);
	void (*limit)(void *context, const struct drm_npu_limit *limit, const char *cgroup);
	void *context;
};

static void visit_record(const struct visitor *visitor, const struct drm_npu_record *record)
{
	const struct drm_npu_account_record *account = (const void *)record;
	const struct drm_npu_limit_record *limit = (const void *)record;

	if (record->type == DRM_NPU_RECORD_ACCOUNT && visitor->account)
		visitor->account(visitor->context, account,
				 npu_record_text(record, &account->cgroup));
	else if (record->type == DRM_NPU_RECORD_LIMIT && visitor->limit)
		visitor->limit(visitor->context, &limit->limit,
			       npu_record_text(record, &limit->cgroup));
}

static int list(unsigned long command, const struct visitor *visitor)
{
	char *buffer = malloc(BUFFER_SIZE);
	struct drm_npu_listing args = { .buffer = (uintptr_t)buffer };
	int err = buffer ? 0 : npu_fail_nomem(), result = 0;

	while (!err) {
		const struct drm_npu_record *record;

		args.size = BUFFER_SIZE;
		args.flags = 0;
		err = npu_profiler_call(NULL, command, &args, &result);
		if (!err && result)
			err = npu_fail(result, "cannot list the tenants: %s", strerror(-result));
		if (err || !args.size)
			break;
		for (uint32_t at = 0; at < args.size; at += record->size) {
			record = (const void *)(buffer + at);
			visit_record(visitor, record);
		}
	}
	free(buffer);
	return err ?: (int)args.flags;
}

int npu_accounts(void (*visit)(void *context, const struct drm_npu_account_record *account,
			       const char *cgroup),
		 void *context)
{
	return list(DRM_IOCTL_NPU_ACCOUNTS,
		    &(struct visitor){ .account = visit, .context = context });
}

int npu_limits(void (*visit)(void *context, const struct drm_npu_limit *limit, const char *cgroup),
	       void *context)
{
	return list(DRM_IOCTL_NPU_LIMITS, &(struct visitor){ .limit = visit, .context = context });
}

void npu_account_add(struct drm_npu_account *sum, const struct drm_npu_account *account)
{
	for (int i = 0; i < NPU_MAX_COUNTERS; i++)
		sum->counters.v[i] += account->counters.v[i];
	sum->latency_ns += account->latency_ns;
	for (int i = 0; i < DRM_NPU_NR_BUCKETS; i++) {
		sum->latencies[i] += account->latencies[i];
		sum->queue_times[i] += account->queue_times[i];
	}
}

int npu_limit_set(const char *cgroup, uint32_t weight, uint32_t cap)
{
	struct drm_npu_limit args = { .weight = weight, .cap = cap };
	uint64_t id = 0;
	int err, result = 0;

	if (weight > DRM_NPU_MAX_WEIGHT || cap > DRM_NPU_NO_CAP || (cap && cap < DRM_NPU_MIN_CAP))
		return npu_fail(-EINVAL, "a weight is from 1 to %d, and a cap from %d to %d",
				DRM_NPU_MAX_WEIGHT, DRM_NPU_MIN_CAP, DRM_NPU_NO_CAP);
	err = npu_cgroup_id(cgroup, &id);
	args.cgroup_id = id;
	err = err ?: npu_profiler_call(NULL, DRM_IOCTL_NPU_LIMIT_SET, &args, &result);
	if (err || !result)
		return err;
	if (result == -EPERM)
		return npu_fail(result, "setting a limit needs CAP_SYS_ADMIN; run as root");
	if (result == -EINVAL)
		return npu_fail(result, "the root cgroup has no limit; name one below it");
	if (result == -E2BIG)
		return npu_fail(result, "only cgroups up to %d levels deep can have a limit",
				DRM_NPU_MAX_LIMIT_DEPTH);
	return npu_fail(result, "cannot set the limit of %s: %s", cgroup, strerror(-result));
}
