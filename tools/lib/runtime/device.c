// SPDX-License-Identifier: MIT
/* Finding, opening and querying devices. */
#include "runtime.h"
#include "switch.h"

uint64_t npu_deadline(int64_t timeout_ns)
{
	uint64_t deadline;

	if (timeout_ns <= 0)
		return 0;
	deadline = timeout_ns == NPU_FOREVER ? INT64_MAX : npu_now_ns() + timeout_ns;
	return deadline < INT64_MAX ? deadline : INT64_MAX;
}

int npu_device_fail(const struct npu_device *device, int err, const char *action)
{
	return npu_fail(err, "cannot %s on accel%u: %s", action, device->info.index,
			err == -ENODEV ? "the device has been removed" : npu_descriptor_error(err));
}

int npu_device_call(const struct npu_device *device, unsigned long command, void *arg,
		    const char *action)
{
	int fd = npu_device_fd(device), err = npu_ioctl(fd, command, arg);

	return err && fd >= 0 ? npu_device_fail(device, err, action) : err;
}

int npu_device_list(int *indices, size_t max)
{
	return npu_node_list(indices, max);
}

static int check_opts(const struct npu_device *device, const struct npu_device_opts *opts)
{
	double tops = (double)device->info.ops_per_second / 1e12;

	if (tops < opts->min_tops)
		return npu_fail(-ENODEV, "accel%u has %g TOPS, and %g were asked for",
				device->info.index, tops, opts->min_tops);
	return opts->model ? npu_device_check_model(device, opts->model) : 0;
}

static int open_index(int index, const struct npu_device_opts *opts, struct npu_device **opened)
{
	struct npu_device *device = calloc(1, sizeof(*device));
	int ret;

	if (!device)
		return npu_fail_nomem();
	device->refs = 1;
	device->epoch = 1;
	device->info.index = index;
	pthread_mutex_init(&device->lock, NULL);
	pthread_cond_init(&device->collected, NULL);
	npu_device_enlist(device);

	ret = npu_device_fd(device);
	if (ret >= 0)
		ret = check_opts(device, opts);
	if (ret) {
		npu_device_close(device);
		return ret;
	}
	npu_switch_attach(device);
	*opened = device;
	return 0;
}

static bool less_busy(const struct drm_npu_info *a, const struct drm_npu_info *b)
{
	if ((a->state == DRM_NPU_STATE_FAILED) != (b->state == DRM_NPU_STATE_FAILED))
		return b->state == DRM_NPU_STATE_FAILED;
	if (a->nr_active != b->nr_active)
		return a->nr_active < b->nr_active;
	return a->nr_clients < b->nr_clients;
}

/* Take the least busy device that satisfies @opts. */
static int open_any(const struct npu_device_opts *opts, struct npu_device **opened)
{
	int indices[NPU_MAX_DEVICES] = {}, count = npu_device_list(indices, NPU_MAX_DEVICES);
	struct npu_device *best = NULL;
	int err = count < 0 ? count : -ENODEV;

	for (int i = 0; i < count; i++) {
		struct npu_device *device = NULL;

		err = open_index(indices[i], opts, &device);
		if (device && (!best || less_busy(&device->info, &best->info))) {
			npu_device_close(best);
			best = device;
		} else {
			npu_device_close(device);
		}
	}
	if (best) {
		*opened = best;
		return 0;
	}
	if (count > 1)
		npu_set_error("none of the %d NPUs can be used; the last: %s", count,
			      npu_last_error());
	return err;
}

int npu_device_open(int index, const struct npu_device_opts *user_opts, struct npu_device **device)
{
	struct npu_device_opts opts;
	int err = npu_opts_copy(&opts, sizeof(opts), user_opts);

	*device = NULL;
	if (err)
		return err;
	if (index == NPU_DEVICE_ANY)
		return open_any(&opts, device);
	return open_index(index, &opts, device);
}

struct npu_device *npu_device_get(struct npu_device *device)
{
	device->refs++;
	return device;
}

void npu_device_close(struct npu_device *device)
{
	if (!device || --device->refs)
		return;
	npu_device_delist(device);
	npu_descriptor_close(&device->file);
	pthread_cond_destroy(&device->collected);
	pthread_mutex_destroy(&device->lock);
	free(device);
}

int npu_device_index(const struct npu_device *device)
{
	return (int)device->info.index;
}

const struct npu_target *npu_device_target(const struct npu_device *device)
{
	return &device->info.target;
}

/* Returns how many elements there are. */
static int query(struct npu_device *device, enum drm_npu_query_type type, void *data,
		 uint32_t count, size_t size)
{
	struct drm_npu_query args = { .type = type, .data = { (uintptr_t)data, count, size } };
	int err = npu_device_call(device, DRM_IOCTL_NPU_QUERY, &args, "query the state");

	return err ? err : (int)args.count;
}

int npu_device_info(struct npu_device *device, struct drm_npu_info *info, size_t size)
{
	int ret = query(device, DRM_NPU_QUERY_INFO, info, 1, size);

	return ret < 0 ? ret : 0;
}

int npu_device_totals(struct npu_device *device, struct drm_npu_totals *totals, size_t size)
{
	int ret = query(device, DRM_NPU_QUERY_TOTALS, totals, 1, size);

	return ret < 0 ? ret : 0;
}

int npu_device_clients(struct npu_device *device, struct drm_npu_client **clients, size_t size)
{
	int room, count = 32;

	*clients = NULL;
	do {
		/* More may have come by the next try. */
		room = 2 * count;
		free(*clients);
		*clients = calloc(room, size);
		if (!*clients)
			return npu_fail_nomem();
		count = query(device, DRM_NPU_QUERY_CLIENTS, *clients, room, size);
	} while (count > room);

	if (count < 0) {
		free(*clients);
		*clients = NULL;
	}
	return count;
}
