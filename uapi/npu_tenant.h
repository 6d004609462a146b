/* SPDX-License-Identifier: MIT */
#ifndef NPU_TENANT_H
#define NPU_TENANT_H

#include "npu_log.h"

#if defined(__cplusplus)
extern "C" {
#endif

/**
 * DOC: Tenants
 *
 * The module keeps an account for each cgroup, user and device, which a request
 * is charged to as it retires. A cgroup may also have a limit, which holds on each
 * device that has DRM_NPU_SOURCE_SCHEDULED.
 *
 * These ioctls work where those of npu_log.h do. An account is seen by those who
 * may see all its requests, and a limit by all whose cgroup namespace it is in.
 */

#define DRM_IOCTL_NPU_ACCOUNTS		DRM_IOCTL_NPU(ACCOUNTS, listing)
#define DRM_IOCTL_NPU_LIMITS		DRM_IOCTL_NPU(LIMITS, listing)
#define DRM_IOCTL_NPU_LIMIT_SET		DRM_IOCTL_NPU(LIMIT_SET, limit)

#define DRM_NPU_DEFAULT_WEIGHT		100
#define DRM_NPU_MAX_WEIGHT		10000
#define DRM_NPU_MIN_CAP			10
#define DRM_NPU_NO_CAP			10000	/* all of a device */
#define DRM_NPU_MAX_LIMIT_DEPTH		32	/* deeper cgroups share their ancestor's turn */

/* The listing has all users' accounts. */
#define DRM_NPU_LISTING_SEES_ALL	(1U << 0)

/**
 * struct drm_npu_listing - Get the next accounts or limits, as records like the log's.
 * @position: Input: 0 at first. Output: what to pass to go on.
 * @buffer: Input: where to put them.
 * @size: Input: size of the buffer. Output: size of the records, which is 0 at the end.
 * @flags: Input: zero. Output: DRM_NPU_LISTING_*.
 *
 * EMSGSIZE means that the next record does not fit, and @size is then its size.
 */
struct drm_npu_listing {
	__u64 position;
	__u64 buffer;
	__u32 size;
	__u32 flags;
};

/**
 * struct drm_npu_limit - What a cgroup and those below it get of each device.
 * @cgroup_id: The cgroup, which is not the root.
 * @weight: Its share against that of its siblings, from 1. In a setting, 0 leaves it as it is.
 * @cap: The most, in hundredths of a percent. In a setting, 0 leaves it as it is.
 *
 * Setting one needs CAP_SYS_ADMIN, and acts on work that is running. It lasts until
 * the cgroup is removed. ENOENT: no such cgroup. E2BIG: it is too deep.
 */
struct drm_npu_limit {
	__u64 cgroup_id;
	__u32 weight;
	__u32 cap;
};

/**
 * struct drm_npu_limit_record - A limit that is not the default.
 * @header: DRM_NPU_RECORD_LIMIT.
 * @limit: The limit.
 * @cgroup: Text: its cgroup, from the root of the reader's cgroup namespace.
 */
struct drm_npu_limit_record {
	struct drm_npu_record header;
	struct drm_npu_limit limit;
	struct drm_npu_span cgroup;
};

#define DRM_NPU_NR_BUCKETS		20

/* The longest time in a bucket of an account: 10 us, 20 us, 50 us, and so on to 10 s. */
static inline __u64 drm_npu_bucket_limit_ns(unsigned int bucket)
{
	static const __u32 us[DRM_NPU_NR_BUCKETS - 1] = {
		10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000, 50000,
		100000, 200000, 500000, 1000000, 2000000, 5000000, 10000000,
	};

	return bucket < DRM_NPU_NR_BUCKETS - 1 ? us[bucket] * 1000ULL : ~0ULL;
}

/**
 * struct drm_npu_account - The sums over some retired requests.
 * @counters: Their cost.
 * @latency_ns: Their times from submission to end.
 * @latencies: How many had a latency in each bucket.
 * @queue_times: How many had a queue_ns in each bucket.
 */
struct drm_npu_account {
	struct npu_counters counters;
	__u64 latency_ns;
	__u64 latencies[DRM_NPU_NR_BUCKETS];
	__u64 queue_times[DRM_NPU_NR_BUCKETS];
};

/**
 * struct drm_npu_account_record - What one user's tasks in one cgroup had of one device.
 * @header: DRM_NPU_RECORD_ACCOUNT.
 * @cgroup: Text: the cgroup, as in a request's record. It has no elements in the account
 *	that takes the work of all who found no room for their own.
 * @cgroup_id: Its ID. A cgroup that takes the path of a removed one takes its accounts.
 * @uid: The user, in the reader's user namespace.
 * @device: The index of the device, which may have gone.
 * @node: Its file under /dev.
 * @counter_mask: The counters that the device has.
 * @created_ns: When the first request was submitted.
 * @removed_ns: When the cgroup was removed; 0 if it is there.
 * @nr_active: Requests that have not yet retired.
 * @sums: The sums, which leave out the cgroups below.
 */
struct drm_npu_account_record {
	struct drm_npu_record header;
	struct drm_npu_span cgroup;
	__u64 cgroup_id;
	__u32 uid;
	__u32 device;
	char node[DRM_NPU_NAME_SIZE];
	__u64 counter_mask;
	__u64 created_ns;
	__u64 removed_ns;
	__u64 nr_active;
	struct drm_npu_account sums;
};

#if defined(__cplusplus)
}
#endif

#endif /* NPU_TENANT_H */
