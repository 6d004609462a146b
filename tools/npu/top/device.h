/* SPDX-License-Identifier: MIT */
/* What the live commands know of a device beyond its &struct drm_npu_source. */
#ifndef NPU_DEVICE_H
#define NPU_DEVICE_H

#include <npu/log.h>
#include <npu/runtime.h>

/* For --device, which may be NPU_DEVICE_ANY. An index that no mask can hold gives all devices. */
uint64_t device_mask(int chosen);
bool device_is_chosen(int chosen, uint32_t index);

/* The last part of its node's path, such as "accel0" or "renderD128". */
const char *device_label(const struct drm_npu_source *source);

/* The path of its node, for free(); NULL if it has none. */
char *device_path(const struct drm_npu_source *source);

/* Whether its index is the N of /dev/accel/accelN. */
bool device_is_accel(const struct drm_npu_source *source);

/* Whether the npu driver has it. Only then has it a state, resets and clients with requests. */
bool device_is_ours(const struct drm_npu_source *source);

/**
 * struct driver_view - What the npu driver tells through a device's accel node.
 * @known: False for another driver's device, or a node that does not open.
 * @info: Its state.
 * @clients: Those that the caller may see, less the one that asked.
 * @nr_clients: How many those are.
 */
struct driver_view {
	bool known;
	struct drm_npu_info info;
	struct drm_npu_client *clients;
	int nr_clients;
};

void driver_view_read(struct driver_view *view, const struct drm_npu_source *source);
void driver_view_free(struct driver_view *view);

/**
 * struct sysfs_device - What sysfs has of /dev/accel/accelN, with or without the npu module.
 * @name: Its name on its bus.
 * @driver: The name of its driver.
 * @has_busy_ns: Whether the driver tells of its busy time, as Intel's does.
 * @busy_ns: The time for which it has had a job, since it was bound.
 */
struct sysfs_device {
	char name[DRM_NPU_NAME_SIZE];
	char driver[DRM_NPU_NAME_SIZE];
	bool has_busy_ns;
	uint64_t busy_ns;
};

bool sysfs_device_read(struct sysfs_device *device, uint32_t index);

/* Set @found for each accel node of a driver other than ours. */
void sysfs_find_others(bool found[NPU_MAX_DEVICES]);

/*
 * Why only sysfs and fdinfo are shown of a device, and what would show more, for free(). @err and
 * npu_last_error() are from listing the profiler's sources.
 */
char *device_explain_unfollowed(int err);

/* Why there is no device to show, for free(), with the same @err. */
char *device_explain_none(int chosen, int err);

/* Print that as an error, and give the exit status. */
int device_fail_none(int chosen, int err);

#endif /* NPU_DEVICE_H */
