// SPDX-License-Identifier: MIT
/*
 * Streams and queries.
 *
 * An enabled collector counts into its open sample. The end of a period or a span closes that, into
 * the buffer and the summary. A worker thread ends periods and keeps the readers drained, and every
 * call catches up first, so that no result depends on when the worker last ran.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "collector.h"
#include "util.h"

#define NS_PER_SECOND	1000000000ULL
#define DEFAULT_SAMPLES 1024

/**
 * struct npu_collector - A stream or a query. The hub's lock covers what changes.
 * @type: What a sample stands for.
 * @period_ns: Of a stream.
 * @model: The name to count, or NULL.
 * @generation: npu_fork_generation() when it was created.
 * @feed: Where its counts come from.
 * @link: Its place in the feed's list, while @enabled.
 * @enabled: Whether it counts.
 * @used: It has been enabled since it was created or reset.
 * @error: Why its feed failed, which lasts until a reset; or 0.
 * @due_ns: When the period ends.
 * @open: What it has counted since the last sample was closed.
 * @closed: The sum of all before that.
 * @open_times: How long the requests of @open took.
 * @closed_times: The same for @closed.
 * @buffer: The unread samples.
 */
struct npu_collector {
	enum npu_collector_type type;
	uint64_t period_ns;
	char *model;
	unsigned int generation;
	struct npu_feed *feed;
	LIST_ENTRY(npu_collector) link;
	bool enabled;
	bool used;
	int error;
	uint64_t due_ns;
	struct npu_sample open;
	struct npu_sample closed;
	struct drm_npu_times open_times;
	struct drm_npu_times closed_times;
	struct npu_sample_buffer buffer;
};

/**
 * struct hub - What the collectors of a process share.
 * @control: Held, outside @lock, across a call that may start or stop the worker.
 * @lock: Covers the rest, the feeds and the collectors.
 * @feeds: All that have a collector.
 * @nr_enabled: The worker runs while this is not 0.
 * @worker: Its thread.
 * @waiter: Wakes it for a reader, or as a collector comes or goes.
 */
static struct hub {
	pthread_mutex_t control;
	pthread_mutex_t lock;
	LIST_HEAD(, npu_feed) feeds;
	unsigned int nr_enabled;
	pthread_t worker;
	struct npu_waiter waiter;
} hub = { .control = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER };

static void begin_sample(struct npu_collector *collector, uint64_t start_ns)
{
	collector->open = (struct npu_sample){
		.start_ns = start_ns,
		.end_ns = start_ns,
		.device = collector->feed->device,
		.counter_mask = collector->feed->counter_mask,
	};
	memset(&collector->open_times, 0, sizeof(collector->open_times));
}

/* Among the samples of single requests, one without a request says what is missing. */
static void push_gap(struct npu_collector *collector, struct npu_sample gap)
{
	gap.start_ns = gap.end_ns = npu_now_ns();
	gap.device = collector->open.device;
	gap.counter_mask = collector->open.counter_mask;
	if (collector->type == NPU_COLLECT_REQUESTS && gap.flags)
		npu_sample_buffer_push(&collector->buffer, &gap);
}

static void close_sample(struct npu_collector *collector)
{
	npu_sample_set_times(&collector->open, &collector->open_times);
	npu_times_add(&collector->closed_times, &collector->open_times);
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
	drm_npu_times_add(&collector->open_times, record->result.end_ns - record->result.submit_ns,
			  record->result.counters.v[NPU_COUNTER_QUEUE_NS]);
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

static void count_record(void *context, const struct drm_npu_record *record)
{
	struct npu_feed *feed = context;
	struct npu_collector *collector;

	LIST_FOREACH(collector, &feed->enabled, link) {
		if (record->type == DRM_NPU_RECORD_REQUEST)
			count_request(collector, (const void *)record);
		else if (record->type == DRM_NPU_RECORD_LOST)
			count_loss(collector, (const void *)record);
	}
}

static void close_log(struct npu_feed *feed)
{
	const struct npu_log *log = npu_monitor_log(feed->monitor);

	/* A child of fork() may still have the file, which would then stay in the epoll. */
	if (log)
		npu_waiter_remove(&hub.waiter, npu_log_fd(log));
	npu_monitor_close_log(feed->monitor);
}

/* Nobody can say how much was missed, so the collectors' counts are no longer to be trusted. */
static void fail_collectors(struct npu_feed *feed, int err)
{
	struct npu_collector *collector;

	LIST_FOREACH(collector, &feed->enabled, link)
		collector->error = err;
	close_log(feed);
}

/* Hand what the reader has to the enabled collectors. */
static void drain(struct npu_feed *feed)
{
	int err = npu_monitor_drain(feed->monitor);

	if (err)
		fail_collectors(feed, err);
}

/* Hand them what the devices' totals tell, too. */
static int update(struct npu_feed *feed)
{
	struct npu_collector *collector;
	struct npu_sample gain;
	int err = npu_feed_update(feed, &gain);

	if (err)
		fail_collectors(feed, err);
	LIST_FOREACH(collector, &feed->enabled, link) {
		npu_sample_add_work(&collector->open, &gain);
		if (!err && !feed->uses_log)
			npu_feed_add_times(feed, &collector->open_times);
	}
	return err;
}

/* Bring the open sample up to the present. */
static void catch_up(struct npu_collector *collector)
{
	struct npu_feed *feed = collector->feed;
	struct npu_sample *open = &collector->open;

	if (feed->uses_log)
		drain(feed);
	else
		update(feed);
	open->end_ns = npu_now_ns();
	if (feed->uses_log)
		open->available_ns = (open->end_ns - open->start_ns) * feed->nr_devices;
}

/* Periods keep to the grid that began at the enable, however late one is ended. */
static void end_period_if_due(struct npu_collector *collector)
{
	struct npu_sample *open = &collector->open;

	if (collector->type != NPU_COLLECT_PERIODS || npu_now_ns() < collector->due_ns)
		return;
	if (collector->feed->uses_log)
		update(collector->feed);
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
	struct npu_feed *feed;

	LIST_FOREACH(feed, &hub.feeds, link) {
		drain(feed);
		LIST_FOREACH(collector, &feed->enabled, link) {
			end_period_if_due(collector);
			if (collector->type == NPU_COLLECT_PERIODS)
				next_ns = MIN(next_ns, collector->due_ns);
		}
	}
	return next_ns;
}

/* The application may have closed the waiter's files, and left a reader's. */
static int open_waiter(void)
{
	int ret = npu_waiter_open(&hub.waiter);
	struct npu_feed *feed;

	if (ret <= 0)
		return ret;
	LIST_FOREACH(feed, &hub.feeds, link) {
		const struct npu_log *log = npu_monitor_log(feed->monitor);

		if (log)
			npu_waiter_add(&hub.waiter, npu_log_fd(log));
	}
	return 0;
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "npu-metrics");
	pthread_mutex_lock(&hub.lock);
	while (hub.nr_enabled) {
		uint64_t next_ns = serve_collectors();
		struct npu_waiter waiter;

		open_waiter();
		waiter = hub.waiter;
		pthread_mutex_unlock(&hub.lock);
		npu_waiter_sleep(&waiter, next_ns);
		pthread_mutex_lock(&hub.lock);
	}
	pthread_mutex_unlock(&hub.lock);
	return NULL;
}

/* The application's signals are not for the worker. */
static int start_worker(void)
{
	pthread_attr_t attr;
	sigset_t all;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attr);
	err = pthread_attr_setsigmask_np(&attr, &all);
	err = err ?: pthread_create(&hub.worker, &attr, work, NULL);
	pthread_attr_destroy(&attr);
	if (!err)
		return 0;
	npu_waiter_close(&hub.waiter);
	return npu_fail(-err, "cannot start the thread that collects metrics: %s", strerror(err));
}

static int hold_worker(void)
{
	int err = open_waiter();

	if (!err && !hub.nr_enabled)
		err = start_worker();
	if (!err) {
		hub.nr_enabled++;
		npu_waiter_wake(&hub.waiter);
	}
	return err;
}

/* May drop and retake the lock. */
static void release_worker(void)
{
	if (--hub.nr_enabled)
		return;
	npu_waiter_wake(&hub.waiter);
	pthread_mutex_unlock(&hub.lock);
	pthread_join(hub.worker, NULL);
	pthread_mutex_lock(&hub.lock);
	npu_waiter_close(&hub.waiter);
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
	while (!LIST_EMPTY(&hub.feeds)) {
		struct npu_feed *feed = LIST_FIRST(&hub.feeds);

		LIST_FIRST(&hub.feeds) = LIST_NEXT(feed, link);
		npu_feed_destroy(feed);
	}
	npu_waiter_close(&hub.waiter);
	hub.nr_enabled = 0;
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

	if (collector->generation != npu_fork_generation())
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

static int attach_feed(struct npu_collector *collector, void *opts)
{
	struct npu_feed *feed, *made;
	int err = npu_feed_create(opts, count_record, &made);

	if (err)
		return err;
	LIST_FOREACH(feed, &hub.feeds, link) {
		if (npu_feed_equal(feed, made))
			break;
	}
	/* A trial reader shows whether the caller may see the scope. */
	err = feed ? 0 : npu_feed_open_log(made);
	npu_monitor_close_log(made->monitor);
	if (feed || err) {
		npu_feed_destroy(made);
	} else {
		feed = made;
		LIST_INSERT_HEAD(&hub.feeds, feed, link);
	}
	if (feed)
		feed->refs++;
	collector->feed = feed;
	return err;
}

int npu_collector_create(const struct npu_collector_opts *user_opts, struct npu_collector **created)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct npu_collector *collector;
	struct npu_collector_opts opts;
	int err;

	*created = NULL;
	err = npu_opts_copy(&opts, sizeof(opts), user_opts);
	err = err ?: check_opts(&opts);
	if (err)
		return err;
	pthread_once(&once, prepare_for_forks);

	collector = calloc(1, sizeof(*collector));
	if (!collector)
		return npu_fail_nomem();
	collector->type = opts.type;
	collector->period_ns = opts.period_ns ?: NS_PER_SECOND;
	collector->generation = npu_fork_generation();
	err = npu_sample_buffer_init(&collector->buffer, opts.nr_samples ?: DEFAULT_SAMPLES);
	if (!err && opts.model && !(collector->model = strdup(opts.model)))
		err = npu_fail_nomem();
	err = err ?: call(collector, attach_feed, &opts);
	if (err)
		npu_collector_destroy(collector);
	else
		*created = collector;
	return err;
}

/* Find the point from which the collector counts. */
static int find_start(struct npu_collector *collector)
{
	struct npu_feed *feed = collector->feed;
	int err;

	if (!feed->uses_log)
		return update(feed);
	drain(feed);
	if (npu_monitor_log(feed->monitor))
		return 0;

	err = npu_feed_open_log(feed);
	err = err ?: npu_waiter_add(&hub.waiter, npu_log_fd(npu_monitor_log(feed->monitor)));
	if (err)
		close_log(feed);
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
	LIST_INSERT_HEAD(&collector->feed->enabled, collector, link);
	return 0;
}

int npu_collector_enable(struct npu_collector *collector)
{
	return call(collector, enable, NULL);
}

static int disable(struct npu_collector *collector, void *unused)
{
	struct npu_feed *feed = collector->feed;
	struct npu_sample state = {};

	if (!collector->enabled)
		return npu_fail(-EALREADY, "the collector is not enabled");
	end_period_if_due(collector);

	/* In this order, a request that retires just now is flagged or counted, or both. */
	update(feed);
	state.unfinished_requests = npu_feed_in_flight(feed);
	catch_up(collector);
	state.flags = (state.unfinished_requests ? NPU_SAMPLE_UNFINISHED : 0) |
		      (collector->open.flags & NPU_SAMPLE_REMOVED);
	npu_sample_add_work(&collector->open, &state);
	push_gap(collector, state);
	close_sample(collector);

	collector->enabled = false;
	LIST_REMOVE(collector, link);
	if (LIST_EMPTY(&feed->enabled))
		close_log(feed);
	release_worker();
	return 0;
}

int npu_collector_disable(struct npu_collector *collector)
{
	return call(collector, disable, NULL);
}

static int detach_feed(struct npu_collector *collector, void *unused)
{
	struct npu_feed *feed = collector->feed;

	if (collector->enabled)
		disable(collector, NULL);
	if (!--feed->refs) {
		LIST_REMOVE(feed, link);
		npu_feed_destroy(feed);
	}
	return 0;
}

void npu_collector_destroy(struct npu_collector *collector)
{
	if (!collector)
		return;
	if (collector->feed && collector->generation == npu_fork_generation())
		call(collector, detach_feed, NULL);
	npu_sample_buffer_fini(&collector->buffer);
	free(collector->model);
	free(collector);
}

static int check_results(const struct npu_collector *collector)
{
	if (!collector->used)
		return npu_fail(-ENODATA, "the collector has counted nothing; enable it first");
	if (collector->error)
		return npu_fail(collector->error, "the collector has missed work: %s",
				npu_descriptor_error(collector->error));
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
		drain(collector->feed);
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
	struct drm_npu_times times = collector->closed_times;
	struct npu_sample *summary = argument;

	*summary = collector->closed;
	if (collector->enabled) {
		catch_up(collector);
		npu_sample_add(summary, &collector->open);
		npu_times_add(&times, &collector->open_times);
	}
	npu_sample_set_times(summary, &times);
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
	memset(&collector->closed_times, 0, sizeof(collector->closed_times));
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
