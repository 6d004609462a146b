// SPDX-License-Identifier: MIT
/* Asking the npu driver and sysfs about a device. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "device.h"

#define OUR_DRIVER  "npu"
#define OUR_MODULE  "/sys/module/npu"
#define ACCEL_CLASS "/sys/class/accel"
#define NODE_PREFIX "accel"
#define MASK_BITS   64
#define NS_PER_US   1000

uint64_t device_mask(int chosen)
{
	return chosen >= 0 && chosen < MASK_BITS ? 1ULL << chosen : 0;
}

bool device_is_chosen(int chosen, uint32_t index)
{
	return chosen == NPU_DEVICE_ANY || index == chosen;
}

const char *device_label(const struct drm_npu_source *source)
{
	return *source->node ? basename(source->node) : source->name;
}

char *device_path(const struct drm_npu_source *source)
{
	return *source->node ? cli_asprintf("/dev/%s", source->node) : NULL;
}

bool device_is_accel(const struct drm_npu_source *source)
{
	return !strncmp(source->node, "accel/", strlen("accel/"));
}

bool device_is_ours(const struct drm_npu_source *source)
{
	return !strcmp(source->driver, OUR_DRIVER);
}

void driver_view_read(struct driver_view *view, const struct drm_npu_source *source)
{
	struct npu_device *device;
	int ret;

	*view = (struct driver_view){};
	if (!device_is_ours(source) || npu_device_open(source->index, NULL, &device))
		return;
	ret = npu_device_info(device, &view->info, sizeof(view->info));
	if (!ret)
		ret = npu_device_clients(device, &view->clients, sizeof(*view->clients));
	npu_device_close(device);

	view->known = ret >= 0;
	for (int i = 0; i < ret; i++) {
		if (view->clients[i].client_id != view->info.client_id)
			view->clients[view->nr_clients++] = view->clients[i];
	}
}

void driver_view_free(struct driver_view *view)
{
	free(view->clients);
	*view = (struct driver_view){};
}

/* The name of what the link @link of an accel node points to. */
static bool read_link_name(char name[DRM_NPU_NAME_SIZE], uint32_t index, const char *link)
{
	char *path = cli_asprintf(ACCEL_CLASS "/" NODE_PREFIX "%u/%s", index, link);
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target) - 1);

	free(path);
	if (length < 0)
		return false;
	target[length] = '\0';
	snprintf(name, DRM_NPU_NAME_SIZE, "%.*s", DRM_NPU_NAME_SIZE - 1, basename(target));
	return true;
}

static bool read_number(uint64_t *value, uint32_t index, const char *attribute)
{
	char *path = cli_asprintf(ACCEL_CLASS "/" NODE_PREFIX "%u/device/%s", index, attribute);
	FILE *file = fopen(path, "re");
	char text[32] = "", *end = text;

	free(path);
	if (!file)
		return false;
	if (fgets(text, sizeof(text), file))
		*value = strtoull(text, &end, 10);
	fclose(file);
	return end != text;
}

bool sysfs_device_read(struct sysfs_device *device, uint32_t index)
{
	uint64_t busy_us = 0;

	*device = (struct sysfs_device){};
	if (!read_link_name(device->driver, index, "device/driver"))
		return false;
	read_link_name(device->name, index, "device");
	device->has_busy_ns = read_number(&busy_us, index, "npu_busy_time_us");
	device->busy_ns = busy_us * NS_PER_US;
	return true;
}

void sysfs_find_others(bool found[NPU_MAX_DEVICES])
{
	DIR *folder = opendir(ACCEL_CLASS);
	const struct dirent *entry;

	memset(found, 0, NPU_MAX_DEVICES * sizeof(*found));
	if (!folder)
		return;
	while ((entry = readdir(folder))) {
		char driver[DRM_NPU_NAME_SIZE];
		unsigned long index;

		if (strncmp(entry->d_name, NODE_PREFIX, strlen(NODE_PREFIX)) != 0)
			continue;
		index = strtoul(entry->d_name + strlen(NODE_PREFIX), NULL, 10);
		if (index < NPU_MAX_DEVICES && read_link_name(driver, index, "device/driver"))
			found[index] = strcmp(driver, OUR_DRIVER) != 0;
	}
	closedir(folder);
}

char *device_explain_unfollowed(int err)
{
	if (err == -ENODEV && access(OUR_MODULE, F_OK))
		return cli_asprintf(
			"this is only what sysfs and fdinfo have; \"sudo modprobe npu\" adds each process's "
			"requests, busy time and queueing, and perf's npu/ events");
	if (err)
		return cli_asprintf("%s", npu_last_error());
	return cli_asprintf(
		"a device that the npu module does not follow has only what sysfs and fdinfo tell; see " OUR_MODULE
		"/parameters/follow");
}

char *device_explain_none(int chosen, int err)
{
	if (!err && chosen != NPU_DEVICE_ANY)
		return cli_asprintf("there is no NPU numbered %d; \"npu info\" lists the devices",
				    chosen);
	if (err || npu_device_list(NULL, 0) < 0)
		return cli_asprintf("%s", npu_last_error());
	return cli_asprintf("no NPU: the npu module drives or follows no device");
}

int device_fail_none(int chosen, int err)
{
	char *why = device_explain_none(chosen, err);
	int status = cli_error("%s", why);

	free(why);
	return status;
}
