// SPDX-License-Identifier: MIT
/*
 * The kernel's switch for annotations, and the file that they are written to.
 *
 * The application may close that file at any moment, from any thread, and reuse its number. So it is
 * used only through ioctls that every other file refuses, and a refusal makes us open it again.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "node.h"
#include "switch.h"
#include "util.h"

union npu_switch_page npu_switch_page __attribute__((aligned(NPU_SWITCH_PAGE_SIZE))) = {
	.state.on = 1,
};

/**
 * struct file - The annotation file.
 * @lock: Covers changes to the rest.
 * @probed: Some call has looked for the driver.
 * @descriptor: The file, which children share.
 * @number: Its number, for use without the lock; -EBADF if there is none.
 * @attachments: How many files there have been.
 * @user: Whose switch it has.
 * @lost: Annotations that found no file, and have not been reported.
 */
static struct file {
	pthread_mutex_t lock;
	atomic_bool probed;
	struct npu_descriptor descriptor;
	atomic_int number;
	atomic_uint attachments;
	uid_t user;
	uint64_t lost;
} file = { .lock = PTHREAD_MUTEX_INITIALIZER, .number = -EBADF };

static bool map_switch(int fd)
{
	size_t size = sysconf(_SC_PAGESIZE);
	void *trial;

	if ((uintptr_t)&npu_switch_page % size || size > sizeof(npu_switch_page))
		return false;

	/* A failed MAP_FIXED would leave a hole where the variable was, so try elsewhere first. */
	trial = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	if (trial == MAP_FAILED)
		return false;
	munmap(trial, size);
	return mmap(&npu_switch_page, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
}

static int write_annotations(const void *annotations, size_t size)
{
	struct drm_npu_annotate_write args = { .data = (uintptr_t)annotations, .size = size };

	return npu_ioctl(file.number, NPU_ANNOTATE_IOCTL_WRITE, &args);
}

static void report_lost_locked(void)
{
	const struct {
		struct drm_npu_annotation head;
		char text[(sizeof(NPU_LOST_NAME) + 7) & ~7U];
	} point = {
		{ .size = sizeof(point),
		  .kind = DRM_NPU_ANNOTATION_POINT,
		  .type = NPU_EVENT_LOST,
		  .item = file.lost },
		NPU_LOST_NAME,
	};

	if (file.lost && !write_annotations(&point, sizeof(point)))
		file.lost = 0;
}

static bool open_file(const struct npu_device *device, struct npu_descriptor *opened)
{
	struct drm_npu_annotate_open args = {};
	char *last_error = strdup(npu_last_error());
	int err, no_file = npu_profiler_call(device, DRM_IOCTL_NPU_ANNOTATE_OPEN, &args, &err);

	/* That message belongs to the application's own latest failure. */
	if (no_file && last_error)
		npu_set_error("%s", last_error);
	free(last_error);
	return !no_file && !err && !npu_descriptor_adopt(opened, args.fd);
}

static void attach_locked(const struct npu_device *device)
{
	struct npu_descriptor opened = {};

	if (open_file(device, &opened) && map_switch(opened.number)) {
		file.number = opened.number;
		npu_descriptor_close(&file.descriptor);
		file.descriptor = opened;
		file.user = geteuid();
		file.attachments++;
		report_lost_locked();
	} else {
		npu_descriptor_close(&opened);
		if (!file.attachments)
			__atomic_store_n(&npu_switch_page.state.on, 0, __ATOMIC_RELAXED);
	}
	file.probed = true;
}

/* Have a file if one can be had, and with @device one for the present user. Says if there is one. */
static bool ensure_file(const struct npu_device *device)
{
	int saved_errno = errno;
	unsigned int before;
	bool attached;

	pthread_mutex_lock(&file.lock);
	before = file.attachments;
	if (npu_descriptor_get_shared(&file.descriptor) < 0)
		file.number = -EBADF;
	if (file.number < 0 || (device && file.user != geteuid()))
		attach_locked(device);
	attached = file.attachments != before;
	pthread_mutex_unlock(&file.lock);

	if (attached)
		npu_watch_refresh();
	errno = saved_errno;
	return file.number >= 0;
}

bool npu_switch_on(void)
{
	if (!file.probed)
		ensure_file(NULL);
	return npu_switch_maybe_on();
}

void npu_switch_attach(const struct npu_device *device)
{
	ensure_file(device);
}

unsigned int npu_switch_attachment(void)
{
	return file.attachments;
}

static void count_lost(const char *annotations, size_t size)
{
	pthread_mutex_lock(&file.lock);
	for (size_t at = 0; at < size; file.lost++)
		at += ((const struct drm_npu_annotation *)(annotations + at))->size;
	pthread_mutex_unlock(&file.lock);
}

/* The kernel has counted what it drops with these two errors. */
static bool is_accounted_for(int err)
{
	return !err || err == -EAGAIN || err == -ENOMEM;
}

void npu_switch_write(const void *annotations, size_t size)
{
	int saved_errno = errno;

	if (!is_accounted_for(write_annotations(annotations, size)) &&
	    !(ensure_file(NULL) && is_accounted_for(write_annotations(annotations, size))))
		count_lost(annotations, size);
	errno = saved_errno;
}

bool npu_switch_wait(uint32_t generation)
{
	struct drm_npu_annotate_wait args = { .generation = generation };

	if (!npu_ioctl(file.number, NPU_ANNOTATE_IOCTL_WAIT, &args))
		return true;
	ensure_file(NULL);
	return false;
}

static void lock_file(void)
{
	pthread_mutex_lock(&file.lock);
}

static void unlock_file(void)
{
	pthread_mutex_unlock(&file.lock);
}

static void unlock_file_in_child(void)
{
	file.lost = 0;
	unlock_file();
}

static void __attribute__((constructor(NPU_INIT_ANNOTATIONS))) switch_init(void)
{
	pthread_atfork(lock_file, unlock_file, unlock_file_in_child);
}
