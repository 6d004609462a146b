// SPDX-License-Identifier: MIT
/*
 * Streams and queries.
 *
 * An enabled collector counts into its open sample. The end of a period or a span closes that, into
 * the buffer and the summary. A worker thread ends periods and keeps the readers drained, and every
 * call catches up first, so that no result depends on when the worker last ran.
 */
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "collector.h"
#include "util.h"

#define NS_PER_SECOND	1000000000ULL
#define DEFAULT_SAMPLES 1024

/**
 * struct npu_collector - A stream or a query. The hub's lock covers what changes.
 * @type: What a sample stands for.
 * @period_ns: Of a stream.
 * @model: The name to count, or NULL.
 * @generation: The hub's, when it was created.
 * @source: Where its counts come from.
 * @link: Its place in the source's list, while @enabled.
 * @enabled: Whether it counts.
 * @used: It has been enabled since it was created or reset.
 * @error: Why its reader failed, which lasts until a reset; or 0.
 * @due_ns: When the period ends.
 * @open: What it has counted since the last sample was closed.
 * @closed: The sum of all before that.
 * @buffer: The unread samples.
 * @totals: Of each device, as far as they are in @open, if the source has no reader.
 */
struct npu_collector {
	enum npu_collector_type type;
	uint64_t period_ns;
	char *model;
	unsigned int generation;
	struct npu_source *source;
	LIST_ENTRY(npu_collector) link;
	bool enabled;
	bool used;
	int error;
	uint64_t due_ns;
	struct npu_sample open;
	struct npu_sample closed;
	struct npu_sample_buffer buffer;
	struct drm_npu_totals totals[];
};

/**
 * struct hub - What the collectors of a process share.
 * @control: Held, outside @lock, across a call that may start or stop the worker.
 * @lock: Covers the rest, the sources and the collectors.
 * @generation: Rises in the child of a fork(), which has no worker.
 * @sources: All that have a collector.
 * @nr_enabled: The worker runs while this is not 0.
 * @worker: Its thread.
 * @epoll_fd: What it waits for: the readers and @wake_fd.
 * @wake_fd: Tells it that a collector has come or gone.
 */
static struct hub {
	pthread_mutex_t control;
	pthread_mutex_t lock;
	unsigned int generation;
	LIST_HEAD(, npu_source) sources;
	unsigned int nr_enabled;
	pthread_t worker;
	int epoll_fd;
	int wake_fd;
} hub = { .control = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER };

static void begin_sample(struct npu_collector *collector, uint64_t start_ns)
{
	const struct npu_source_key *key = &collector->source->key;

	collector->open = (struct npu_sample){
		.start_ns = start_ns,
		.end_ns = start_ns,
		.device = key->nr_devices == 1 ? key->indices[0] : NPU_SAMPLE_NO_DEVICE,
	};
}

/* Among the samples of single requests, one without a request says what is missing. */
static void push_gap(struct npu_collector *collector, struct npu_sample gap)
{
	gap.start_ns = gap.end_ns = npu_now_ns();
	gap.device = collector->open.device;
	if (collector->type == NPU_COLLECT_REQUESTS && gap.flags)
		npu_sample_buffer_push(&collector->buffer, &gap);
}

static void close_sample(struct npu_collector *collector)
{
	npu_sample_add(&collector->closed, &collector->open);
	if (collector->type != NPU_COLLECT_REQUESTS)
		npu_sample_buffer_push(&collector->buffer, &collector->open);
	begin_sample(collector, collector->open.end_ns);
}

static void count_request(struct npu_collector *collector,
			  const struct drm_npu_request_record *record)
{
	struct npu_sample sample;

	if (collector->model && strcmp(collector->model, record->model_name) != 0)
		return;
	npu_sample_add_counters(&collector->open, &record->result.counters, &record->target);
	if (collector->type == NPU_COLLECT_REQUESTS) {
		npu_record_sample(record, &sample);
		npu_sample_buffer_push(&collector->buffer, &sample);
	}
}

static void count_loss(struct npu_collector *collector, const struct drm_npu_lost_record *record)
{
	collector->open.flags |= NPU_SAMPLE_LOST;
	collector->open.lost_requests += record->requests;
	push_gap(collector, (struct npu_sample){ .flags = NPU_SAMPLE_LOST,
						 .lost_requests = record->requests });
}

/* Hand what the reader has to the enabled collectors. */
static void drain(struct npu_source *source)
{
	const struct drm_npu_record *record;
	struct npu_collector *collector;
	int ret;

	if (!source->log)
		return;
	while ((ret = npu_log_next(source->log, &record)) > 0) {
		LIST_FOREACH(collector, &source->enabled, link) {
			if (record->type == DRM_NPU_RECORD_REQUEST)
				count_request(collector, (const void *)record);
			else if (record->type == DRM_NPU_RECORD_LOST)
				count_loss(collector, (const void *)record);
		}
	}
	if (ret == -EAGAIN || ret == -EINTR)
		return;
	LIST_FOREACH(collector, &source->enabled, link)
		collector->error = ret;
}

/* Time comes from the driver with the counters, so that busy_ns never outruns it. */
static void count_totals(struct npu_collector *collector, int nth)
{
	struct npu_device *device = collector->source->devices[nth];
	struct drm_npu_totals *before = &collector->totals[nth], now;
	struct npu_counters gained;

	if (npu_device_totals(device, &now, sizeof(now))) {
		collector->open.flags |= NPU_SAMPLE_REMOVED;
		return;
	}
	for (int i = 0; i < NPU_MAX_COUNTERS; i++)
		gained.v[i] = now.counters.v[i] - before->counters.v[i];
	npu_sample_add_counters(&collector->open, &gained, npu_device_target(device));
	collector->open.available_ns += now.time_ns - before->time_ns;
	*before = now;
}

/* Bring the open sample up to the present. */
static void catch_up(struct npu_collector *collector)
{
	struct npu_source *source = collector->source;
	struct npu_sample *open = &collector->open;

	drain(source);
	for (int i = 0; !source->key.uses_log && i < source->key.nr_devices; i++)
		count_totals(collector, i);
	open->end_ns = npu_now_ns();
	if (source->key.uses_log)
		open->available_ns = (open->end_ns - open->start_ns) * source->key.nr_devices;
}

/* Periods keep to the grid that began at the enable, however late one is ended. */
static void end_period_if_due(struct npu_collector *collector)
{
	struct npu_sample *open = &collector->open;

	if (collector->type != NPU_COLLECT_PERIODS || npu_now_ns() < collector->due_ns)
		return;
	if (collector->source->key.uses_log)
		npu_source_note_state(collector->source, false, open);
	catch_up(collector);
	open->missed_periods = (open->end_ns - collector->due_ns) / collector->period_ns;
	if (open->missed_periods)
		open->flags |= NPU_SAMPLE_MISSED;
	collector->due_ns += (open->missed_periods + 1) * collector->period_ns;
	close_sample(collector);
}

/* Returns when the next period ends, or UINT64_MAX. */
static uint64_t serve_collectors(void)
{
	struct npu_collector *collector;
	uint64_t next_ns = UINT64_MAX;
	struct npu_source *source;

	LIST_FOREACH(source, &hub.sources, link) {
		drain(source);
		LIST_FOREACH(collector, &source->enabled, link) {
			end_period_if_due(collector);
			if (collector->type == NPU_COLLECT_PERIODS)
				next_ns = MIN(next_ns, collector->due_ns);
		}
	}
	return next_ns;
}

static void *work(void *unused)
{
	struct pollfd anything = { .fd = hub.epoll_fd, .events = POLLIN };

	pthread_setname_np(pthread_self(), "npu-metrics");
	pthread_mutex_lock(&hub.lock);
	while (hub.nr_enabled) {
		uint64_t next_ns = serve_collectors(), now_ns = npu_now_ns();
		uint64_t wait_ns = next_ns - MIN(next_ns, now_ns);
		struct timespec timeout = { wait_ns / NS_PER_SECOND, wait_ns % NS_PER_SECOND };
		eventfd_t wakes;

		pthread_mutex_unlock(&hub.lock);
		ppoll(&anything, 1, next_ns == UINT64_MAX ? NULL : &timeout, NULL);
		eventfd_read(hub.wake_fd, &wakes);
		pthread_mutex_lock(&hub.lock);
	}
	pthread_mutex_unlock(&hub.lock);
	return NULL;
}

static int watch(int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(hub.epoll_fd, EPOLL_CTL_ADD, fd, &event) ? errno : 0;
}

static void close_worker_files(void)
{
	if (hub.epoll_fd >= 0)
		close(hub.epoll_fd);
	if (hub.wake_fd >= 0)
		close(hub.wake_fd);
}

/* The application's signals are not for the worker. */
static int start_worker(void)
{
	pthread_attr_t attr;
	sigset_t all;
	int err;

	hub.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	hub.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sigfillset(&all);
	pthread_attr_init(&attr);
	err = hub.epoll_fd < 0 || hub.wake_fd < 0 ? errno : watch(hub.wake_fd);
	err = err ?: pthread_attr_setsigmask_np(&attr, &all);
	err = err ?: pthread_create(&hub.worker, &attr, work, NULL);
	pthread_attr_destroy(&attr);
	if (!err)
		return 0;
	close_worker_files();
	return npu_fail(-err, "cannot start the thread that collects metrics: %s", strerror(err));
}

static int hold_worker(void)
{
	int err = hub.nr_enabled ? 0 : start_worker();

	if (!err) {
		hub.nr_enabled++;
		eventfd_write(hub.wake_fd, 1);
	}
	return err;
}

/* May drop and retake the lock. */
static void release_worker(void)
{
	if (--hub.nr_enabled)
		return;
	eventfd_write(hub.wake_fd, 1);
	pthread_mutex_unlock(&hub.lock);
	pthread_join(hub.worker, NULL);
	pthread_mutex_lock(&hub.lock);
	close_worker_files();
}

static void lock_hub(void)
{
	pthread_mutex_lock(&hub.control);
	pthread_mutex_lock(&hub.lock);
}

static void unlock_hub(void)
{
	pthread_mutex_unlock(&hub.lock);
	pthread_mutex_unlock(&hub.control);
}

/* A reader that the child kept would share its place in the log with the parent's. */
static void start_afresh_in_child(void)
{
	while (!LIST_EMPTY(&hub.sources)) {
		struct npu_source *source = LIST_FIRST(&hub.sources);

		LIST_FIRST(&hub.sources) = LIST_NEXT(source, link);
		npu_source_destroy(source);
	}
	if (hub.nr_enabled)
		close_worker_files();
	hub.nr_enabled = 0;
	hub.generation++;
	unlock_hub();
}

static void prepare_for_forks(void)
{
	pthread_atfork(lock_hub, unlock_hub, start_afresh_in_child);
}

/* Lock the hub and call @operation, unless the collector is a parent's. */
static int call(struct npu_collector *collector, int (*operation)(struct npu_collector *, void *),
		void *argument)
{
	int ret;

	if (collector->generation != hub.generation)
		return npu_fail(-ECHILD,
				"the collector is the parent's; create another after fork()");
	lock_hub();
	ret = operation(collector, argument);
	unlock_hub();
	return ret;
}

static int check_opts(const struct npu_collector_opts *opts)
{
	if ((unsigned int)opts->type > NPU_COLLECT_PERIODS ||
	    (unsigned int)opts->scope > NPU_SCOPE_SYSTEM)
		return npu_fail(-EINVAL, "the collector's type or scope is unknown");
	if (opts->period_ns && opts->type != NPU_COLLECT_PERIODS)
		return npu_fail(-EINVAL, "a period needs the type NPU_COLLECT_PERIODS");
	if (opts->period_ns &&
	    (opts->period_ns < NPU_MIN_PERIOD_NS || opts->period_ns > NPU_MAX_PERIOD_NS))
		return npu_fail(-EINVAL, "the period must be from 1 ms to 24 hours");
	if (opts->nr_samples > NPU_MAX_SAMPLES)
		return npu_fail(-E2BIG, "a collector keeps at most %u samples", NPU_MAX_SAMPLES);
	if (opts->pid && opts->scope != NPU_SCOPE_PROCESS && opts->scope != NPU_SCOPE_FAMILY)
		return npu_fail(-EINVAL, "a PID needs NPU_SCOPE_PROCESS or NPU_SCOPE_FAMILY");
	if (!opts->cgroup != (opts->scope != NPU_SCOPE_CGROUP))
		return npu_fail(-EINVAL, "a cgroup and NPU_SCOPE_CGROUP go together");
	if (opts->model && (!*opts->model || strlen(opts->model) >= DRM_NPU_NAME_SIZE))
		return npu_fail(-EINVAL, "a model's name has 1 to %d bytes", DRM_NPU_NAME_SIZE - 1);
	return 0;
}

static int attach_source(struct npu_collector *collector, void *key)
{
	struct npu_source *source;
	int err;

	LIST_FOREACH(source, &hub.sources, link) {
		if (npu_source_key_equal(&source->key, key))
			break;
	}
	if (!source) {
		err = npu_source_create(key, &source);
		if (err)
			return err;
		LIST_INSERT_HEAD(&hub.sources, source, link);
	}
	source->refs++;
	collector->source = source;
	return 0;
}

int npu_collector_create(const struct npu_collector_opts *user_opts, struct npu_collector **created)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct npu_collector *collector;
	struct npu_collector_opts opts;
	struct npu_source_key key;
	int err;

	*created = NULL;
	err = npu_opts_copy(&opts, sizeof(opts), user_opts);
	err = err ?: check_opts(&opts);
	err = err ?: npu_source_key_init(&key, &opts);
	if (err)
		return err;
	pthread_once(&once, prepare_for_forks);

	collector = calloc(1, sizeof(*collector) + key.nr_devices * sizeof(collector->totals[0]));
	if (!collector)
		return npu_fail_nomem();
	collector->type = opts.type;
	collector->period_ns = opts.period_ns ?: NS_PER_SECOND;
	collector->generation = hub.generation;
	err = npu_sample_buffer_init(&collector->buffer, opts.nr_samples ?: DEFAULT_SAMPLES);
	if (!err && opts.model && !(collector->model = strdup(opts.model)))
		err = npu_fail_nomem();
	err = err ?: call(collector, attach_source, &key);
	if (err)
		npu_collector_destroy(collector);
	else
		*created = collector;
	return err;
}

/* Find the point from which the collector counts. */
static int find_start(struct npu_collector *collector)
{
	struct npu_source *source = collector->source;
	int err = 0;

	if (source->log) {
		drain(source);
		return 0;
	}
	if (!source->key.uses_log) {
		for (int i = 0; i < source->key.nr_devices && !err; i++)
			err = npu_device_totals(source->devices[i], &collector->totals[i],
						sizeof(collector->totals[i]));
		return err;
	}

	err = npu_source_open_log(source);
	if (!err && (err = watch(npu_log_fd(source->log)))) {
		npu_source_close_log(source);
		return npu_fail(-err, "cannot watch the profile log: %s", strerror(err));
	}
	return err;
}

static int enable(struct npu_collector *collector, void *unused)
{
	int err;

	if (collector->enabled)
		return npu_fail(-EALREADY, "the collector is enabled already");
	err = hold_worker();
	if (err)
		return err;
	err = find_start(collector);
	if (err) {
		release_worker();
		return err;
	}
	begin_sample(collector, npu_now_ns());
	collector->due_ns = collector->open.start_ns + collector->period_ns;
	collector->enabled = collector->used = true;
	LIST_INSERT_HEAD(&collector->source->enabled, collector, link);
	return 0;
}

int npu_collector_enable(struct npu_collector *collector)
{
	return call(collector, enable, NULL);
}

static int disable(struct npu_collector *collector, void *unused)
{
	struct npu_source *source = collector->source;
	struct npu_sample state = {};

	if (!collector->enabled)
		return npu_fail(-EALREADY, "the collector is not enabled");
	end_period_if_due(collector);

	/* In this order, a request that retires just now is flagged or counted, or both. */
	npu_source_note_state(source, true, &state);
	catch_up(collector);
	collector->open.flags |= state.flags;
	collector->open.unfinished_requests = state.unfinished_requests;
	push_gap(collector, state);
	close_sample(collector);

	collector->enabled = false;
	LIST_REMOVE(collector, link);
	if (source->log && LIST_EMPTY(&source->enabled)) {
		epoll_ctl(hub.epoll_fd, EPOLL_CTL_DEL, npu_log_fd(source->log), NULL);
		npu_source_close_log(source);
	}
	release_worker();
	return 0;
}

int npu_collector_disable(struct npu_collector *collector)
{
	return call(collector, disable, NULL);
}

static int detach_source(struct npu_collector *collector, void *unused)
{
	struct npu_source *source = collector->source;

	if (collector->enabled)
		disable(collector, NULL);
	if (!--source->refs) {
		LIST_REMOVE(source, link);
		npu_source_destroy(source);
	}
	return 0;
}

void npu_collector_destroy(struct npu_collector *collector)
{
	if (!collector)
		return;
	if (collector->source && collector->generation == hub.generation)
		call(collector, detach_source, NULL);
	npu_sample_buffer_fini(&collector->buffer);
	free(collector->model);
	free(collector);
}

static int check_results(const struct npu_collector *collector)
{
	if (!collector->used)
		return npu_fail(-ENODATA, "the collector has counted nothing; enable it first");
	if (collector->error)
		return npu_fail(collector->error, "cannot read the profile log: %s",
				strerror(-collector->error));
	return 0;
}

struct room {
	struct npu_sample *samples;
	size_t max;
};

static int take_samples(struct npu_collector *collector, void *argument)
{
	const struct room *room = argument;

	if (collector->enabled && collector->type == NPU_COLLECT_SPANS)
		return npu_fail(-EBUSY, "the span has not ended; disable the collector first");
	if (collector->enabled) {
		drain(collector->source);
		end_period_if_due(collector);
	}
	return check_results(collector) ?:
		       (int)npu_sample_buffer_pop(&collector->buffer, room->samples, room->max);
}

int npu_collector_read(struct npu_collector *collector, struct npu_sample *samples, size_t max)
{
	return call(collector, take_samples, &(struct room){ samples, max });
}

static int summarize(struct npu_collector *collector, void *argument)
{
	struct npu_sample *summary = argument;

	*summary = collector->closed;
	if (collector->enabled) {
		catch_up(collector);
		npu_sample_add(summary, &collector->open);
	}
	return check_results(collector);
}

int npu_collector_summary(struct npu_collector *collector, struct npu_sample *summary)
{
	return call(collector, summarize, summary);
}

static int reset(struct npu_collector *collector, void *unused)
{
	if (collector->enabled)
		return npu_fail(-EBUSY, "the collector is enabled; disable it before a reset");
	npu_sample_buffer_pop(&collector->buffer, NULL, SIZE_MAX);
	collector->closed = (struct npu_sample){};
	collector->used = false;
	collector->error = 0;
	return 0;
}

int npu_collector_reset(struct npu_collector *collector)
{
	return call(collector, reset, NULL);
}

static int get_fd(struct npu_collector *collector, void *unused)
{
	return npu_sample_buffer_fd(&collector->buffer);
}

int npu_collector_fd(struct npu_collector *collector)
{
	return call(collector, get_fd, NULL);
}
