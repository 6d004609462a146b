// SPDX-License-Identifier: MIT
/* Finding and opening the device files of the npu module. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <npu/runtime.h>

#include "node.h"
#include "npu_log.h"
#include "util.h"

#define DRIVER_NAME   "npu"
#define DEVICE_FOLDER "/dev/accel"
#define NODE_PREFIX   "accel"

#define NODES_LIFETIME_NS 1000000000ULL

/* Without sysfs, as in some containers, only opening a node can tell. */
static bool may_be_ours(int index, char *name, size_t size)
{
	char path[64], driver[PATH_MAX];
	ssize_t length;

	snprintf(path, sizeof(path), "/sys/class/accel/accel%d/device/driver", index);
	length = readlink(path, driver, sizeof(driver) - 1);
	if (length < 0)
		return true;
	driver[length] = '\0';
	snprintf(name, size, "%s", basename(driver));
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

static bool module_is_loaded(void)
{
	return !access("/sys/module/" DRIVER_NAME, F_OK);
}

static int fail_no_device(void)
{
	if (!module_is_loaded())
		return npu_fail(
			-ENODEV,
			"no NPU: the npu driver is not loaded; run \"modprobe npu\" on a machine that has the device");
	return npu_fail(
		-ENODEV,
		"no NPU: the driver is loaded, but " DEVICE_FOLDER
		" has no device of it; give QEMU \"-device npu\", or pass the device into this container");
}

int npu_node_list(int *indices, size_t max)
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
			found[index] = may_be_ours(index, NULL, 0);
	}
	closedir(folder);

	for (int index = 0; index < NPU_MAX_DEVICES; index++) {
		if (found[index] && count < max)
			indices[count] = index;
		count += found[index];
	}
	return count ? (int)count : fail_no_device();
}

static bool is_missing(int err)
{
	return err == -ENOENT || err == -ENXIO || err == -ENODEV;
}

static int fail_present(const char *path, int err)
{
	if (err != -EACCES && err != -EPERM)
		return npu_fail(err, "cannot open %s: %s", path, strerror(-err));
	return npu_fail(
		-EACCES,
		"no permission to open %s; join the group that owns it (\"usermod -aG render USER\") and log in again",
		path);
}

static int fail_open(const char *path, int err)
{
	int count;

	if (!is_missing(err))
		return fail_present(path, err);
	count = npu_node_list(NULL, 0);
	if (count < 0)
		return count;
	return npu_fail(-ENODEV, "there is no NPU at %s; \"npu info\" lists the devices", path);
}

static int fail_foreign(const char *path, const char *driver)
{
	return npu_fail(
		-ENODEV,
		"%s belongs to the driver %s, and libnpu runs models only on the npu driver; \"npu info\" lists the devices",
		path, driver);
}

int npu_node_open(int index)
{
	char path[32], name[32] = "";
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };
	int fd, err;

	snprintf(path, sizeof(path), DEVICE_FOLDER "/" NODE_PREFIX "%d", index);
	/* Merely opening another driver's node may power its device up. */
	if (!may_be_ours(index, name, sizeof(name)))
		return fail_foreign(path, name);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return fail_open(path, -errno);

	err = npu_ioctl(fd, DRM_IOCTL_VERSION, &version);
	if (!err && !strcmp(name, DRIVER_NAME))
		return fd;
	close(fd);
	return err ? fail_open(path, err) : fail_foreign(path, name);
}

static int fail_no_profiler(void)
{
	if (!module_is_loaded())
		return npu_fail(-ENODEV,
				"no NPU: the npu driver is not loaded; run \"modprobe npu\"");
	return npu_fail(-ENODEV, "no NPU: the driver is loaded, but there is no " NPU_PROFILE_PATH
				 "; pass it into this container");
}

/* Takes @fd over, which may be a negative errno. */
static int add_file(struct npu_profiler *profiler, int fd)
{
	struct npu_descriptor *files;
	int err;

	if (fd < 0)
		return fd;
	files = reallocarray(profiler->files, profiler->count + 1, sizeof(*files));
	if (!files) {
		close(fd);
		return npu_fail_nomem();
	}
	profiler->files = files;
	err = npu_descriptor_adopt(&files[profiler->count], fd);
	profiler->count += !err;
	return err ? npu_fail(err, "cannot keep a device file: %s", strerror(-err)) : 0;
}

/* Open at most @max files. */
static int open_files(struct npu_profiler *profiler, int max)
{
	int fd = open(NPU_PROFILE_PATH, O_RDWR | O_CLOEXEC), open_err = -errno;
	int indices[NPU_MAX_DEVICES] = {}, count, err = 0;

	profiler->expires_ns = fd >= 0 ? UINT64_MAX : npu_now_ns() + NODES_LIFETIME_NS;
	if (fd >= 0)
		return add_file(profiler, fd);

	count = npu_node_list(indices, NPU_MAX_DEVICES);
	for (int i = 0; i < count && profiler->count < max; i++)
		err = add_file(profiler, npu_node_open(indices[i]));
	if (profiler->count)
		return 0;
	if (!is_missing(open_err))
		return fail_present(NPU_PROFILE_PATH, open_err);
	return err ?: fail_no_profiler();
}

int npu_profiler_open(struct npu_profiler *profiler)
{
	struct npu_profiler fresh = {};
	bool usable = profiler->count;
	int err;

	for (int i = 0; usable && i < profiler->count; i++)
		usable = npu_descriptor_get_shared(&profiler->files[i]) >= 0;
	if (usable && npu_now_ns() < profiler->expires_ns)
		return 0;

	err = open_files(&fresh, NPU_MAX_DEVICES);
	if (err) {
		profiler->expires_ns = npu_now_ns() + NODES_LIFETIME_NS;
		npu_profiler_close(&fresh);
		return usable ? 0 : err;
	}
	npu_profiler_close(profiler);
	*profiler = fresh;
	return 0;
}

void npu_profiler_close(struct npu_profiler *profiler)
{
	while (profiler->count)
		npu_descriptor_close(&profiler->files[--profiler->count]);
	free(profiler->files);
	profiler->files = NULL;
}

int npu_profiler_call(const struct npu_device *device, unsigned long command, void *arg,
		      int *result)
{
	int fd = device ? npu_descriptor_get(npu_device_file(device)) : -EBADF;
	struct npu_profiler profiler = {};
	int err = fd < 0 ? open_files(&profiler, 1) : 0;

	if (!err)
		*result = npu_ioctl(fd < 0 ? profiler.files[0].number : fd, command, arg);
	npu_profiler_close(&profiler);
	return err;
}
