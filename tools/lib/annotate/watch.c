// SPDX-License-Identifier: MIT
/*
 * Callbacks that follow the switch.
 *
 * One thread waits in the kernel, where only the switch can wake it: a descriptor to wake it with
 * could be closed by the application. So any other news, a new callback or a new file, starts a
 * thread of its own, which tells the callbacks and stays only if nobody waits on that file yet. No
 * thread is ever joined, and libnpu is linked so that its code is never unloaded.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "switch.h"
#include "util.h"

struct watcher {
	struct watcher *next;
	npu_switch_fn fn;
	void *context;
	bool enabled; /* what it was last told */
};

/**
 * struct watch - The callbacks.
 * @lock: Covers @list, and is held while they run.
 * @list: The callbacks.
 * @used: There has been one.
 * @awaited: The npu_switch_attachment() on which a thread waits; 0 for none.
 * @exiting: The process is, so that the callbacks' data may be gone.
 */
static struct watch {
	pthread_mutex_t lock;
	struct watcher *list;
	atomic_bool used;
	atomic_uint awaited;
	atomic_bool exiting;
} watch = { .lock = PTHREAD_MUTEX_INITIALIZER };

static _Thread_local bool is_watch_thread;

static void tell_watchers(void)
{
	pthread_mutex_lock(&watch.lock);
	for (struct watcher *watcher = watch.list; watcher; watcher = watcher->next) {
		bool enabled = npu_switch_maybe_on();

		if (watcher->enabled != enabled && !watch.exiting)
			watcher->fn(enabled, watcher->context);
		watcher->enabled = enabled;
	}
	pthread_mutex_unlock(&watch.lock);
}

static void *watch_switch(void *unused)
{
	unsigned int attachment = npu_switch_attachment();
	bool waits = attachment && atomic_exchange(&watch.awaited, attachment) != attachment;
	uint32_t generation;

	is_watch_thread = true;
	pthread_setname_np(pthread_self(), "npu-switch");
	do {
		generation = npu_switch_generation();
		tell_watchers();
	} while (waits && attachment == npu_switch_attachment() && npu_switch_wait(generation));
	return unused;
}

/* Gives an errno. The application's signals are not ours to take. */
static int start_thread(void)
{
	pthread_attr_t attr;
	pthread_t thread;
	sigset_t all;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	err = pthread_attr_setsigmask_np(&attr, &all);
	err = err ?: pthread_create(&thread, &attr, watch_switch, NULL);
	pthread_attr_destroy(&attr);
	return err;
}

void npu_watch_refresh(void)
{
	if (watch.used)
		start_thread();
}

int npu_annotations_watch(npu_switch_fn fn, void *context)
{
	struct watcher *watcher = malloc(sizeof(*watcher));
	int err;

	if (!watcher)
		return npu_fail_nomem();
	watch.used = true;
	npu_switch_on();

	pthread_mutex_lock(&watch.lock);
	err = start_thread();
	if (!err) {
		*watcher = (struct watcher){ .next = watch.list, .fn = fn, .context = context };
		watch.list = watcher;
	}
	pthread_mutex_unlock(&watch.lock);
	if (!err)
		return 0;
	free(watcher);
	return npu_fail(-err, "cannot start a thread to watch the annotation switch: %s",
			strerror(err));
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

static void forget_watchers(void)
{
	watch = (struct watch){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

static void __attribute__((constructor)) watch_init(void)
{
	pthread_atfork(NULL, NULL, forget_watchers);
}

/* Let a running callback finish, unless it is the one that calls exit(). */
static void __attribute__((destructor)) watch_fini(void)
{
	watch.exiting = true;
	if (is_watch_thread)
		return;
	pthread_mutex_lock(&watch.lock);
	pthread_mutex_unlock(&watch.lock);
}
