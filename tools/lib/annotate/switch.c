// SPDX-License-Identifier: MIT
/* Finds the kernel's switch for annotations, and tells callbacks when it moves. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <npu/annotate.h>
#include <npu/runtime.h>

#include "switch.h"
#include "util.h"

#define MAX_DEVICES 64

union npu_switch_page npu_switch_page __attribute__((aligned(NPU_SWITCH_PAGE_SIZE))) = {
	.state.on = 1,
};

static struct {
	pthread_mutex_t lock;
	atomic_bool probed;
	atomic_int fd;
	bool mapped;
	bool inherited; /* through fork() */
	uid_t user;
	struct stat stat;
} file = { .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1 };

struct watcher {
	struct watcher *next;
	npu_switch_fn fn;
	void *context;
	bool enabled; /* what it was last told */
};

static struct {
	pthread_mutex_t lock; /* held while callbacks run */
	struct watcher *list;
	pthread_t thread;
	atomic_int wake_fd; /* -1 while there is no thread */
	atomic_bool stop;
} watch = { .lock = PTHREAD_MUTEX_INITIALIZER, .wake_fd = -1 };

static void wake_watch_thread(void)
{
	if (watch.wake_fd >= 0)
		eventfd_write(watch.wake_fd, 1);
}

static bool file_is_ours(void)
{
	struct stat now;

	return file.fd >= 0 && !fstat(file.fd, &now) && now.st_dev == file.stat.st_dev &&
	       now.st_ino == file.stat.st_ino;
}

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

static bool attach_locked(int device_fd)
{
	struct drm_npu_annotate_open args = {};

	if (ioctl(device_fd, DRM_IOCTL_NPU_ANNOTATE_OPEN, &args))
		return false;
	if (!map_switch(args.fd)) {
		close(args.fd);
		return false;
	}

	/* Other threads may be writing, so a number that is in use must stay valid. */
	if (file_is_ours()) {
		dup3(args.fd, file.fd, O_CLOEXEC);
		close(args.fd);
	} else {
		file.fd = args.fd;
	}
	fstat(file.fd, &file.stat);
	file.mapped = true;
	file.inherited = false;
	file.user = geteuid();
	file.probed = true;
	wake_watch_thread();
	return true;
}

static void probe_locked(void)
{
	char *error = strdup(npu_last_error());
	int indices[MAX_DEVICES], count = npu_device_list(indices, MAX_DEVICES);
	bool attached = false;

	for (int i = 0; i < count && i < MAX_DEVICES && !attached; i++) {
		char path[32];
		int fd;

		snprintf(path, sizeof(path), "/dev/accel/accel%d", indices[i]);
		fd = open(path, O_RDWR | O_CLOEXEC);
		if (fd >= 0) {
			attached = attach_locked(fd);
			close(fd);
		}
	}
	if (!file.mapped)
		__atomic_store_n(&npu_switch_page.state.on, 0, __ATOMIC_RELAXED);
	file.probed = true;

	if (error)
		npu_set_error("%s", error);
	free(error);
}

bool npu_switch_on(void)
{
	if (!file.probed) {
		int saved_errno = errno;

		pthread_mutex_lock(&file.lock);
		if (!file.probed)
			probe_locked();
		pthread_mutex_unlock(&file.lock);
		errno = saved_errno;
	}
	return npu_switch_maybe_on();
}

void npu_switch_attach(int device_fd)
{
	pthread_mutex_lock(&file.lock);
	if (!file_is_ours() || file.user != geteuid())
		attach_locked(device_fd);
	pthread_mutex_unlock(&file.lock);
}

void npu_switch_check_file(void)
{
	int saved_errno = errno;

	pthread_mutex_lock(&file.lock);
	if (!file_is_ours()) {
		file.fd = -1;
		probe_locked();
	}
	pthread_mutex_unlock(&file.lock);
	errno = saved_errno;
}

void npu_switch_write(const void *annotations, size_t size)
{
	int saved_errno = errno;

	if (write(file.fd, annotations, size) < 0)
		errno = saved_errno;
}

static void tell_watchers(bool enabled)
{
	pthread_mutex_lock(&watch.lock);
	for (struct watcher *watcher = watch.list; watcher; watcher = watcher->next) {
		if (watcher->enabled != enabled)
			watcher->fn(enabled, watcher->context);
		watcher->enabled = enabled;
	}
	pthread_mutex_unlock(&watch.lock);
}

static void *watch_switch(void *unused)
{
	/* Reading the file clears its poll state, so parent and child cannot watch the same one. */
	pthread_mutex_lock(&file.lock);
	if (file.inherited)
		probe_locked();
	pthread_mutex_unlock(&file.lock);

	while (!watch.stop) {
		bool enabled = npu_switch_on();
		struct pollfd fds[] = {
			{ .fd = watch.wake_fd, .events = POLLIN },
			{ .fd = file.fd, .events = POLLIN },
		};
		struct drm_npu_switch state;
		eventfd_t wakes;

		tell_watchers(enabled);
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
			continue;
		if (fds[0].revents && eventfd_read(fds[0].fd, &wakes))
			break;
		if (fds[1].revents && read(fds[1].fd, &state, sizeof(state)) < 0 && errno != EAGAIN)
			break;
	}
	return unused;
}

static int start_watch_thread(void)
{
	sigset_t all, old;
	int err;

	watch.wake_fd = eventfd(0, EFD_CLOEXEC);
	if (watch.wake_fd < 0)
		return npu_fail(-errno, "cannot watch the annotation switch: %m");

	/* The application's signals are not ours to take. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&watch.thread, NULL, watch_switch, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err) {
		close(atomic_exchange(&watch.wake_fd, -1));
		return npu_fail(-err, "cannot start a thread to watch the annotation switch: %s",
				strerror(err));
	}
	pthread_setname_np(watch.thread, "npu-switch");
	return 0;
}

int npu_annotations_watch(npu_switch_fn fn, void *context)
{
	struct watcher *watcher = malloc(sizeof(*watcher));
	int err;

	if (!watcher)
		return npu_fail_nomem();

	pthread_mutex_lock(&watch.lock);
	err = watch.wake_fd < 0 ? start_watch_thread() : 0;
	if (err) {
		free(watcher);
	} else {
		*watcher = (struct watcher){ .next = watch.list, .fn = fn, .context = context };
		watch.list = watcher;
		wake_watch_thread();
	}
	pthread_mutex_unlock(&watch.lock);
	return err;
}

void npu_annotations_unwatch(npu_switch_fn fn, void *context)
{
	pthread_mutex_lock(&watch.lock);
	for (struct watcher **link = &watch.list; *link; link = &(*link)->next) {
		struct watcher *watcher = *link;

		if (watcher->fn == fn && watcher->context == context) {
			*link = watcher->next;
			free(watcher);
			break;
		}
	}
	pthread_mutex_unlock(&watch.lock);
}

static void before_fork(void)
{
	pthread_mutex_lock(&file.lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&file.lock);
}

static void after_fork_in_child(void)
{
	after_fork();
	if (watch.wake_fd >= 0)
		close(atomic_exchange(&watch.wake_fd, -1));
	pthread_mutex_init(&watch.lock, NULL);
	watch.list = NULL;
	file.inherited = file.mapped;
}

static void __attribute__((constructor)) switch_init(void)
{
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* The thread must not outlive its code, if the library is unloaded. */
static void __attribute__((destructor)) switch_fini(void)
{
	if (watch.wake_fd < 0 || pthread_equal(pthread_self(), watch.thread))
		return;
	watch.stop = true;
	wake_watch_thread();
	pthread_join(watch.thread, NULL);
}
