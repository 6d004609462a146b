// SPDX-License-Identifier: MIT
/*
 * Sharing out each device's time among processes.
 *
 * A device's time comes from its totals, and a process's from the requests in the log, so neither
 * depends on a process being alive when /proc is read. A request's time is cut at the start of the
 * frame. What is left over was spent on requests that are unfinished or hidden, and gets a row too.
 * Of a device that the profiler does not follow there is only sysfs, and its clients' fdinfo.
 */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "top.h"

#define LOG_LATENCY_MS 1000

const char *const top_order_names[TOP_NR_ORDERS + 1] = { "share",  "requests", "queue",
							 "memory", "pid",      "p99" };

static struct top_row *get_row(struct top *top, uint64_t device, uint32_t pid, const char *comm)
{
	struct key key = { device, pid, pid ? NULL : comm };
	struct top_row *row = cli_nonnull(index_get(&top->gathering, key, sizeof(*row), NULL));

	if (comm)
		snprintf(row->comm, sizeof(row->comm), "%s", comm);
	return row;
}

static void release_row(void *row)
{
	free(((struct top_row *)row)->cgroup);
	free(((struct top_row *)row)->latencies);
}

static uint64_t held_since(const struct drm_npu_request_record *record, uint64_t start_ns)
{
	uint64_t busy_ns = record->result.counters.v[NPU_COUNTER_BUSY_NS];
	uint64_t held_ns = 0, ran_ns = 0;

	if (record->result.start_ns >= start_ns)
		return busy_ns;
	for (uint32_t i = 0; i < record->runs.count; i++) {
		const struct drm_npu_run *run = npu_record_element(&record->header, &record->runs,
								   i);

		ran_ns += run->end_ns - run->start_ns;
		if (run->end_ns > start_ns)
			held_ns += run->end_ns - MAX(run->start_ns, start_ns);
	}
	/* Where jobs overlap, each has only a share of the time that it ran. */
	if (!record->model_id && ran_ns > busy_ns)
		held_ns = (double)held_ns * busy_ns / ran_ns;
	return MIN(held_ns, busy_ns);
}

static void recall_request(struct top *top, const struct drm_npu_request_record *record)
{
	struct top_row *row = get_row(top, record->device, record->who.pid, record->who.comm);

	/* A driver that knows no models has one priority, which tells nothing. */
	if (record->model_id || record->priority != DRM_NPU_PRIORITY_NORMAL)
		row->priority = npu_priority_name(record->priority);
	memcpy(row->model, record->model_name, sizeof(row->model));
}

static void clear_counts(struct top_row *row)
{
	row->held_ns = 0;
	row->counters = (struct npu_counters){};
	row->latencies = NULL;
}

/* A process has changed its tenant, and what it has done so far stays with the old one. */
static void split_row(struct top *top, struct top_row *row)
{
	char *serial = cli_asprintf("/%zu", top->gathering.count);
	struct key key = { row->key.major, row->key.minor, serial };
	struct top_row *past = cli_nonnull(index_get(&top->gathering, key, sizeof(*past), NULL));

	key = past->key;
	*past = *row;
	past->key = key;
	row->cgroup = NULL;
	clear_counts(row);
	free(serial);
}

static void count_request(struct top *top, const struct drm_npu_request_record *record)
{
	const char *cgroup = npu_record_text(&record->header, &record->cgroup);
	struct top_row *row = get_row(top, record->device, record->who.pid, record->who.comm);

	if (row->latencies && (row->uid != record->who.uid || strcmp(row->cgroup, cgroup) != 0))
		split_row(top, row);
	row->has_uid = true;
	row->uid = record->who.uid;
	row->latencies = row->latencies ?: cli_calloc(DRM_NPU_NR_BINS, sizeof(*row->latencies));
	row->latencies[drm_npu_bin_of(npu_record_time_ns(record, NPU_TIME_LATENCY))]++;
	row->held_ns += held_since(record, top->starts_ns[record->device % NPU_MAX_DEVICES]);
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		row->counters.v[i] += record->result.counters.v[i];
	recall_request(top, record);
	if (!row->cgroup || strcmp(row->cgroup, cgroup) != 0) {
		free(row->cgroup);
		row->cgroup = cli_nonnull(strdup(cgroup));
	}
}

static void take_record(void *context, const struct drm_npu_record *record)
{
	const struct drm_npu_request_record *request = (const void *)record;
	struct top *top = context;

	if (record->type == DRM_NPU_RECORD_LOST && !top->recalling)
		top->gathered_lost += ((const struct drm_npu_lost_record *)record)->requests;
	if (record->type != DRM_NPU_RECORD_REQUEST ||
	    !device_is_chosen(top->chosen, request->device))
		return;
	if (top->recalling)
		recall_request(top, request);
	else
		count_request(top, request);
}

static bool has_exited(uint32_t pid)
{
	return pid && kill(pid, 0) && errno == ESRCH;
}

static const struct fdinfo_client *find_fdinfo(const struct top *top, int device, uint64_t id)
{
	const struct fdinfo_client *client;

	index_for_each(client, &top->scan.clients) {
		if (client->key.major == device && client->key.minor == id)
			return client;
	}
	return NULL;
}

/* A file that several processes have belongs to the one that used it last, while that lives. */
static void add_driver_client(struct top *top, int device, const struct drm_npu_client *client)
{
	const struct fdinfo_client *fdinfo = find_fdinfo(top, device, client->client_id);
	bool orphaned = fdinfo && has_exited(client->pid);
	struct top_row *row = orphaned ? get_row(top, device, fdinfo->pid, NULL) :
					 get_row(top, device, client->pid, client->comm);

	if (!row->in_flight || client->state == DRM_NPU_CLIENT_RUNNING)
		row->state = npu_client_state_name(client->state);
	row->is_client = row->has_memory = true;
	row->in_flight += client->active_requests;
	row->memory += fdinfo ? fdinfo->memory : client->bytes_allocated - client->bytes_freed;
}

static void add_fdinfo_client(struct top *top, const struct fdinfo_client *client)
{
	const struct top_device *device = top_find_device(top, client->key.major);
	struct top_row *row;

	if (!device || device->view.known || (!top->fdinfo_only && client->pid == getpid()))
		return;
	row = get_row(top, client->key.major, client->pid, NULL);
	if (!row->is_client || isnan(row->share))
		row->share = client->share;
	else if (!isnan(client->share))
		row->share += client->share;
	row->device = device;
	row->is_client = true;
	row->has_memory |= client->has_memory;
	row->memory += client->memory;
}

static void add_clients(struct top *top)
{
	const struct fdinfo_client *client;
	const struct top_device *device;

	index_for_each(device, &top->devices) {
		for (int i = 0; i < device->view.nr_clients; i++)
			add_driver_client(top, device->key.major, &device->view.clients[i]);
	}
	index_for_each(client, &top->scan.clients)
		add_fdinfo_client(top, client);
}

static struct top_row *add_to_frame(struct top *top, struct top_row *gathered)
{
	struct top_row *row = &top->rows[top->nr_rows++];

	*row = *gathered;
	gathered->latencies = NULL;
	row->key.text = NULL;
	row->cgroup = row->cgroup ? cli_nonnull(strdup(row->cgroup)) : NULL;
	return row;
}

static void describe_process(struct top *top, struct top_row *row)
{
	uint32_t pid = row->key.minor;
	char *comm, *uids;

	if (!row->is_client) {
		if (has_exited(pid))
			row->state = "exited";
		else if (pid && row->device->view.known)
			row->state = "idle";
		return;
	}
	if (!pid || row->counters.v[NPU_COUNTER_REQUESTS])
		return;
	comm = fdinfo_process_line(&top->scan, pid, "comm", "");
	if (comm)
		snprintf(row->comm, sizeof(row->comm), "%s", comm);
	free(comm);
	free(row->cgroup);
	row->cgroup = fdinfo_process_line(&top->scan, pid, "cgroup", "0::");
	uids = fdinfo_process_line(&top->scan, pid, "status", "Uid:\t");
	row->has_uid = uids && strchr(uids, '\t');
	row->uid = row->has_uid ? strtoul(strchr(uids, '\t'), NULL, 10) : 0;
	free(uids);
}

/* Give the time and the counts that no retired request explains to whoever can have spent them. */
static void add_remainder(struct top *top, const struct top_device *device, struct top_row *first,
			  uint64_t left_ns)
{
	struct top_row rest = { .key.major = device->key.major,
				.kind = TOP_UNFINISHED,
				.device = device,
				.comm = "(running)",
				.held_ns = left_ns };
	uint64_t requests = device->period->counters.v[NPU_COUNTER_REQUESTS];
	bool others_ran = !device->source->nr_active;
	struct top_row *active = NULL;
	uint64_t in_flight = 0;
	size_t nr_active = 0;

	for (struct top_row *row = first; row < top->rows + top->nr_rows; row++) {
		requests -= MIN(requests, row->counters.v[NPU_COUNTER_REQUESTS]);
		in_flight += row->in_flight;
		nr_active += row->in_flight > 0;
		active = row->in_flight ? row : active;
	}
	/* Only the npu driver tells whose the requests in flight are. */
	if (device->view.known)
		others_ran = device->source->nr_active > in_flight || !nr_active;
	if (top->lost || (!top->sees_all && (requests || others_ran))) {
		rest.kind = TOP_OTHERS;
		rest.counters.v[NPU_COUNTER_REQUESTS] = requests;
		strcpy(rest.comm, "(others)");
	} else if (nr_active == 1) {
		active->held_ns += left_ns;
		return;
	}
	if (left_ns || rest.counters.v[NPU_COUNTER_REQUESTS])
		add_to_frame(top, &rest);
}

static void share_out_followed(struct top *top, struct top_device *device)
{
	const struct npu_sample *period = device->period;
	uint64_t left_ns = MIN(period->counters.v[NPU_COUNTER_BUSY_NS], period->available_ns);
	struct top_row *first = top->rows + top->nr_rows, *row;

	device->period_ns = period->available_ns;
	device->utilization = top_device_metric(device, "utilization");
	index_for_each(row, &top->gathering) {
		if (row->key.major != device->key.major ||
		    (!row->is_client && !row->counters.v[NPU_COUNTER_REQUESTS]))
			continue;
		row->device = device;
		row->held_ns = MIN(row->held_ns, left_ns);
		left_ns -= row->held_ns;
		describe_process(top, row);
		add_to_frame(top, row);
	}
	add_remainder(top, device, first, left_ns);
	for (row = first; row < top->rows + top->nr_rows; row++)
		row->share = device->period_ns ? (double)row->held_ns / device->period_ns : NAN;
}

/* Some drivers count a client as busy while it waits its turn, so the sum can pass the whole. */
static void share_out_unfollowed(struct top *top, struct top_device *device, uint64_t period_ns)
{
	struct top_row *first = top->rows + top->nr_rows, *row;
	bool known = false;
	double sum = 0;

	index_for_each(row, &top->gathering) {
		if (row->device != device || !row->is_client)
			continue;
		known |= !isnan(row->share);
		sum += isnan(row->share) ? 0 : row->share;
		describe_process(top, row);
		add_to_frame(top, row);
	}
	for (row = first; row < top->rows + top->nr_rows; row++) {
		row->share /= fmax(sum, 1);
		row->held_ns = isnan(row->share) ? 0 : row->share * period_ns;
	}
	device->period_ns = period_ns;
	if (device->has_sysfs_busy)
		sum = (double)device->sysfs_busy_ns / period_ns;
	device->utilization = known || device->has_sysfs_busy ? fmin(sum, 1) : NAN;
}

static void clear_frame(struct top *top)
{
	top_clear_groups(top);
	while (top->nr_rows)
		release_row(&top->rows[--top->nr_rows]);
	free(top->rows);
	top->rows = NULL;
	while (top->nr_notes)
		free(top->notes[--top->nr_notes]);
}

static int clients_first(const void *a, const void *b)
{
	return COMPARE(((const struct top_row *)b)->is_client,
		       ((const struct top_row *)a)->is_client);
}

/* A client's row stays, to remember its model and priority. */
static void begin_gathering(struct top *top)
{
	const struct top_device *device;
	struct top_row *row;
	size_t kept = 0;

	index_for_each(row, &top->gathering)
		kept += row->is_client;
	index_sort(&top->gathering, clients_first);
	index_truncate(&top->gathering, kept, release_row);
	index_for_each(row, &top->gathering) {
		row->device = NULL;
		row->state = NULL;
		row->is_client = row->has_memory = false;
		row->in_flight = row->memory = 0;
		free(row->latencies);
		clear_counts(row);
	}
	index_for_each(device, &top->devices) {
		if (!device->source)
			continue;
		top->starts_ns[device->key.major % NPU_MAX_DEVICES] = device->period->end_ns;
		fdinfo_add_source(&top->scan, device->source);
	}
}

int top_log_fd(const struct top *top)
{
	return top->monitor ? npu_log_fd(npu_monitor_log(top->monitor)) : -1;
}

int top_drain(struct top *top)
{
	return top->monitor ? npu_monitor_drain(top->monitor) : 0;
}

/* The requests that the log still has give the model and priority of clients that are idle now. */
static int open_monitor(struct top *top)
{
	NPU_OPTS(npu_log_opts, log, .flags = DRM_NPU_LOG_FROM_OLDEST, .latency_ms = LOG_LATENCY_MS);
	NPU_OPTS(npu_monitor_opts, opts, .devices = device_mask(top->chosen), .log = &log,
		 .record = take_record, .context = top);
	struct drm_npu_reader_status status = {};
	int err;

	top->recalling = true;
	err = npu_monitor_open(&opts, &top->monitor);
	top->recalling = false;
	if (!err)
		npu_log_status(npu_monitor_log(top->monitor), &status);
	top->sees_all = status.flags & DRM_NPU_READER_SEES_ALL;
	free(top->unfollowed_note);
	top->unfollowed_note = device_explain_unfollowed(err);
	return err;
}

static void add_limits(struct top *top)
{
	struct index limits = {};

	if (!top->monitor || limits_read(&limits))
		return;
	for (struct top_row *row = top->rows; row < top->rows + top->nr_rows; row++) {
		const struct drm_npu_source *source = row->device->source;

		if (row->cgroup && source && source->flags & DRM_NPU_SOURCE_SCHEDULED)
			row->limit = limits_in_force(&limits, row->cgroup);
	}
	index_free(&limits, NULL);
}

static void share_out(struct top *top, uint64_t scan_period_ns)
{
	struct top_device *device;

	top->rows = cli_calloc(top->gathering.count + top->devices.count, sizeof(*top->rows));
	index_for_each(device, &top->devices) {
		if (device->source)
			share_out_followed(top, device);
		else
			share_out_unfollowed(top, device, scan_period_ns);
		top_extend_history(device);
	}
	add_limits(top);
	top_arrange(top);
}

char *top_update(struct top *top)
{
	uint64_t scanned_ns = top->scan.time_ns;
	int err = fdinfo_update(&top->scan), open_err = 0;

	if (err)
		return cli_asprintf("cannot list the processes in %s: %s", top->scan.proc,
				    strerror(-err));
	if (top->monitor) {
		/* Ask for the clients just before the totals, so that the two agree on who ran. */
		err = top_drain(top);
		top_ask_driver(top);
		if (err || npu_monitor_update(top->monitor))
			return cli_asprintf("%s", npu_last_error());
	} else if (!top->fdinfo_only) {
		/* The module may be loaded at any time. */
		open_err = open_monitor(top);
	}

	clear_frame(top);
	top_list_devices(top);
	if (!scanned_ns && !top->devices.count && !top->fdinfo_only)
		return device_explain_none(top->chosen, open_err);
	add_clients(top);
	top->time_ns = npu_now_ns();
	top->lost = top->gathered_lost;
	top->gathered_lost = 0;
	if (scanned_ns)
		share_out(top, top->scan.time_ns - scanned_ns);
	top_write_notes(top);
	begin_gathering(top);
	return NULL;
}

double top_request_rate(const struct top_row *row)
{
	if (!row->device->source || row->kind == TOP_UNFINISHED || !row->device->period_ns)
		return NAN;
	return 1e9 * row->counters.v[NPU_COUNTER_REQUESTS] / row->device->period_ns;
}

double top_mean_queue_ns(const struct top_row *row)
{
	uint64_t requests = row->counters.v[NPU_COUNTER_REQUESTS];

	return row->kind <= TOP_USER && requests ?
		       (double)row->counters.v[NPU_COUNTER_QUEUE_NS] / requests :
		       NAN;
}

double top_p99_ns(const struct top_row *row)
{
	return row->latencies ? (double)npu_bins_percentile(row->latencies, 99) : NAN;
}

/* Larger comes first, and unknown last. */
static double rank(const struct top_row *row, enum top_order order)
{
	const double values[TOP_NR_ORDERS] = {
		[TOP_BY_SHARE] = row->share,
		[TOP_BY_REQUESTS] = top_request_rate(row),
		[TOP_BY_QUEUE] = top_mean_queue_ns(row),
		[TOP_BY_MEMORY] = row->memory,
	};
	double value = order == TOP_BY_P99 ? top_p99_ns(row) : values[order];

	return isnan(value) ? -1 : value;
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct top_row *x = a, *y = b;
	const struct top *top = context;
	double first = rank(x, top->order), second = rank(y, top->order);

	return COMPARE(x->kind, y->kind)		   ?:
		       COMPARE(second, first)		   ?:
		       COMPARE(x->key.minor, y->key.minor) ?:
							     COMPARE(x->key.major, y->key.major);
}

void top_arrange(struct top *top)
{
	if (top->nr_rows)
		qsort_r(top->rows, top->nr_rows, sizeof(*top->rows), compare_rows, top);
	top_group(top);
	if (top->nr_groups)
		qsort_r(top->groups, top->nr_groups, sizeof(*top->groups), compare_rows, top);
}

void top_free(struct top *top)
{
	clear_frame(top);
	index_free(&top->gathering, release_row);
	index_free(&top->devices, top_release_device);
	fdinfo_free(&top->scan);
	npu_monitor_close(top->monitor);
	free(top->unfollowed_note);
}
