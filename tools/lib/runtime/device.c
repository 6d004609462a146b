// SPDX-License-Identifier: MIT
/* Finding, opening and querying devices. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "switch.h"
#include "runtime.h"

#define DRIVER_NAME   "npu"
#define DEVICE_FOLDER "/dev/accel"
#define NODE_PREFIX   "accel"

uint64_t npu_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t npu_deadline(int64_t timeout_ns)
{
	uint64_t deadline;

	if (timeout_ns <= 0)
		return 0;
	deadline = timeout_ns == NPU_FOREVER ? INT64_MAX : npu_now_ns() + timeout_ns;
	return deadline < INT64_MAX ? deadline : INT64_MAX;
}

int npu_ioctl(int fd, unsigned long command, void *arg)
{
	while (ioctl(fd, command, arg) < 0) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int npu_device_fail(const struct npu_device *device, int err, const char *action)
{
	return npu_fail(err, "cannot %s on accel%u: %s", action, device->info.index,
			err == -ENODEV ? "the device has been removed" : strerror(-err));
}

int npu_device_call(const struct npu_device *device, unsigned long command, void *arg,
		    const char *action)
{
	int err = npu_ioctl(device->fd, command, arg);

	return err ? npu_device_fail(device, err, action) : 0;
}

/* Without sysfs, as in some containers, only opening a node can tell. */
static bool may_be_ours(int index)
{
	char path[64], driver[PATH_MAX];
	ssize_t length;

	snprintf(path, sizeof(path), "/sys/class/accel/accel%d/device/driver", index);
	length = readlink(path, driver, sizeof(driver) - 1);
	if (length < 0)
		return true;
	driver[length] = '\0';
	return !strcmp(basename(driver), DRIVER_NAME);
}

static int node_index(const char *name)
{
	unsigned long index;
	char *end;

	if (strncmp(name, NODE_PREFIX, strlen(NODE_PREFIX)) != 0)
		return -1;
	name += strlen(NODE_PREFIX);
	index = strtoul(name, &end, 10);
	return end != name && !*end && index < NPU_MAX_DEVICES ? (int)index : -1;
}

static int fail_no_device(void)
{
	if (access("/sys/module/" DRIVER_NAME, F_OK))
		return npu_fail(
			-ENODEV,
			"no NPU: the npu driver is not loaded; run \"modprobe npu\" on a machine that has the device");
	return npu_fail(
		-ENODEV,
		"no NPU: the driver is loaded, but " DEVICE_FOLDER
		" has no device of it; give QEMU \"-device npu\", or pass the device into this container");
}

int npu_device_list(int *indices, size_t max)
{
	bool found[NPU_MAX_DEVICES] = {};
	DIR *folder = opendir(DEVICE_FOLDER);
	const struct dirent *entry;
	size_t count = 0;

	if (!folder && errno != ENOENT)
		return npu_fail(-errno, "cannot list " DEVICE_FOLDER ": %m");
	if (!folder)
		return fail_no_device();
	while ((entry = readdir(folder))) {
		int index = node_index(entry->d_name);

		if (index >= 0)
			found[index] = may_be_ours(index);
	}
	closedir(folder);

	for (int index = 0; index < NPU_MAX_DEVICES; index++) {
		if (found[index] && count < max)
			indices[count] = index;
		count += found[index];
	}
	return count ? (int)count : fail_no_device();
}

static int fail_open(const char *path, int err)
{
	int count;

	if (err == -EACCES || err == -EPERM)
		return npu_fail(
			-EACCES,
			"no permission to open %s; join the group that owns it (\"usermod -aG render USER\") and log in again",
			path);
	if (err != -ENOENT && err != -ENXIO && err != -ENODEV)
		return npu_fail(err, "cannot open %s: %s", path, strerror(-err));
	count = npu_device_list(NULL, 0);
	if (count < 0)
		return count;
	return npu_fail(-ENODEV, "there is no NPU at %s; \"npu info\" lists the devices", path);
}

/* Returns the file descriptor. */
static int open_node(int index)
{
	char path[32], name[32] = "";
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };
	int fd, err;

	snprintf(path, sizeof(path), DEVICE_FOLDER "/" NODE_PREFIX "%d", index);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return fail_open(path, -errno);

	err = npu_ioctl(fd, DRM_IOCTL_VERSION, &version);
	if (!err && !strcmp(name, DRIVER_NAME))
		return fd;
	close(fd);
	if (err)
		return fail_open(path, err);
	return npu_fail(-ENODEV, "%s belongs to the driver %s; \"npu info\" lists the NPUs", path,
			name);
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
	struct npu_device *device;
	int fd = open_node(index), err;

	if (fd < 0)
		return fd;
	device = calloc(1, sizeof(*device));
	if (!device) {
		close(fd);
		return npu_fail_nomem();
	}
	device->refs = 1;
	device->fd = fd;
	device->info.index = index;
	pthread_mutex_init(&device->lock, NULL);
	pthread_cond_init(&device->collected, NULL);

	err = npu_device_info(device, &device->info, sizeof(device->info));
	if (!err)
		err = check_opts(device, opts);
	if (err) {
		npu_device_close(device);
		return err;
	}
	npu_switch_attach(fd);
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

/* Take the least busy device that satisfies @opts, or with @first the first one. */
static int open_any(const struct npu_device_opts *opts, bool first, struct npu_device **opened)
{
	int indices[NPU_MAX_DEVICES] = {}, count = npu_device_list(indices, NPU_MAX_DEVICES);
	struct npu_device *best = NULL;
	int err = count < 0 ? count : -ENODEV;

	for (int i = 0; i < count && !(best && first); i++) {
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
		return open_any(&opts, false, device);
	return open_index(index, &opts, device);
}

struct npu_device *npu_device_get(struct npu_device *device)
{
	device->refs++;
	return device;
}

int npu_device_get_any(struct npu_device *device, struct npu_device **any)
{
	static const struct npu_device_opts no_demands;

	if (!device)
		return open_any(&no_demands, true, any);
	*any = npu_device_get(device);
	return 0;
}

void npu_device_close(struct npu_device *device)
{
	if (!device || --device->refs)
		return;
	close(device->fd);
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

int npu_device_fd(const struct npu_device *device)
{
	return device->fd;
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
