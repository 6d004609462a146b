// SPDX-License-Identifier: MIT
/* The devices that report to the profiler. */
#include <string.h>

#include "log.h"
#include "util.h"

#define FIRST_ROOM 8

struct listing {
	uint64_t devices;
	size_t stride;
	char *sources;
	bool wants_times;
	struct drm_npu_times *times;
	uint32_t count;
};

static int make_room_for_times(struct listing *listing, struct drm_npu_sources *args)
{
	struct drm_npu_times *grown = reallocarray(listing->times, listing->count + args->count,
						   sizeof(*grown));

	if (!grown)
		return -ENOMEM;
	listing->times = grown;
	args->times = (uintptr_t)(grown + listing->count);
	return 0;
}

/* Append the sources that @fd knows: all of them, or for an accel node its own. */
static int append(int fd, struct listing *listing)
{
	struct drm_npu_sources args = { .devices = listing->devices, .count = FIRST_ROOM };
	int err;

	do {
		char *grown = reallocarray(listing->sources, listing->count + args.count,
					   listing->stride);

		if (!grown)
			return npu_fail_nomem();
		listing->sources = grown;
		if (listing->wants_times && make_room_for_times(listing, &args))
			return npu_fail_nomem();
		args.sources.pointer = (uintptr_t)(grown + listing->count * listing->stride);
		args.sources.count = args.count;
		args.sources.stride = listing->stride;
		err = npu_ioctl(fd, DRM_IOCTL_NPU_SOURCES, &args);
	} while (!err && args.count > args.sources.count);

	/* ENODEV is an accel node whose device has just been removed. */
	if (err && err != -ENODEV)
		return npu_fail(err, "cannot list the devices: %s", strerror(-err));
	listing->count += err ? 0 : args.count;
	return 0;
}

int npu_sources_on(struct npu_profiler *profiler, uint64_t devices, struct drm_npu_source **sources,
		   size_t size, struct drm_npu_times **times)
{
	struct listing listing = { .devices = devices, .stride = size, .wants_times = times };
	int err;

	*sources = NULL;
	if (!size || size > DRM_NPU_MAX_STRIDE)
		return npu_fail(-EINVAL, "%zu is not the size of struct drm_npu_source", size);
	err = npu_profiler_open(profiler);
	for (int i = 0; !err && i < profiler->count; i++)
		err = append(profiler->files[i].number, &listing);
	if (err) {
		free(listing.sources);
		free(listing.times);
		return err;
	}
	if (times)
		*times = listing.times;
	*sources = (struct drm_npu_source *)listing.sources;
	return (int)listing.count;
}

int npu_sources(uint64_t devices, struct drm_npu_source **sources, size_t size)
{
	struct npu_profiler profiler = {};
	int count = npu_sources_on(&profiler, devices, sources, size, NULL);

	npu_profiler_close(&profiler);
	return count;
}

static const struct {
	const char *name;
	const char *description;
} time_kinds[DRM_NPU_NR_TIME_KINDS] = {
	[DRM_NPU_TIME_DEVICE] = { "device",
				  "how long a request held the device, as its driver says" },
	[DRM_NPU_TIME_JOB] = { "job", "from handing a job to the device until its interrupt" },
	[DRM_NPU_TIME_OCCUPANCY] = { "occupancy",
				     "jobs overlap, and those in flight share each moment equally" },
};

const char *npu_time_kind_name(enum drm_npu_time_kind kind)
{
	return (size_t)kind < ARRAY_SIZE(time_kinds) ? time_kinds[kind].name : NULL;
}

const char *npu_time_kind_description(enum drm_npu_time_kind kind)
{
	return (size_t)kind < ARRAY_SIZE(time_kinds) ? time_kinds[kind].description : NULL;
}
