// SPDX-License-Identifier: MIT
/*
 * Sharing out each device's time among processes.
 *
 * An NPU's time comes from its totals, and a process's from the requests in the log, so neither
 * depends on a process being alive when /proc is read. A request's time is cut at the start of the
 * frame. What is left over was spent on requests that are unfinished or hidden, and gets a row too.
 * Of another driver's device there is only its clients' fdinfo.
 */
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "top.h"

#define DRIVER_NAME "npu"

const char *const top_order_names[TOP_NR_ORDERS + 1] = { "share", "requests", "queue", "memory",
							 "pid" };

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
}

static uint64_t held_since(const struct drm_npu_request_record *record, uint64_t start_ns)
{
	uint64_t busy_ns = record->result.counters.v[NPU_COUNTER_BUSY_NS], held_ns = 0;

	if (record->result.start_ns >= start_ns)
		return busy_ns;
	for (uint32_t i = 0; i < record->runs.count; i++) {
		const struct drm_npu_run *run = npu_record_element(&record->header, &record->runs,
								   i);

		if (run->end_ns > start_ns)
			held_ns += run->end_ns - MAX(run->start_ns, start_ns);
	}
	return MIN(held_ns, busy_ns);
}

static void recall_request(void *context, const struct drm_npu_request_record *record)
{
	struct top_row *row = get_row(context, record->device, record->who.pid, record->who.comm);

	row->priority = npu_priority_name(record->priority);
	memcpy(row->model, record->model_name, sizeof(row->model));
}

static void count_request(void *context, const struct drm_npu_request_record *record)
{
	const char *cgroup = npu_record_text(&record->header, &record->cgroup);
	struct top *top = context;
	struct top_row *row = get_row(top, record->device, record->who.pid, record->who.comm);

	row->held_ns += held_since(record, top->starts_ns[record->device % NPU_MAX_DEVICES]);
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		row->counters.v[i] += record->result.counters.v[i];
	recall_request(top, record);
	if (!row->cgroup || strcmp(row->cgroup, cgroup) != 0) {
		free(row->cgroup);
		row->cgroup = cli_nonnull(strdup(cgroup));
	}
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
static void add_npu_client(struct top *top, int device, const struct drm_npu_client *client)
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

static void add_npu_clients(struct top *top, int index)
{
	const struct monitor_device *npu = &top->monitor.devices[index];
	struct drm_npu_client *clients = NULL;
	int count = npu->handle ? npu_device_clients(npu->handle, &clients, sizeof(*clients)) : 0;

	for (int i = 0; i < count; i++) {
		if (clients[i].client_id != npu->info.client_id)
			add_npu_client(top, index, &clients[i]);
	}
	free(clients);
}

static struct top_device *get_device(struct top *top, uint64_t index, const char *driver)
{
	struct key key = { .major = index, .text = driver };

	return cli_nonnull(index_get(&top->devices, key, sizeof(struct top_device), NULL));
}

static void add_fdinfo_client(struct top *top, const struct fdinfo_client *client)
{
	const struct monitor *monitor = &top->monitor;
	uint64_t index = client->key.major;
	struct top_device *device;
	struct top_row *row;

	if (!top->fdinfo_only && client->pid == getpid())
		return;
	if ((monitor->only != NPU_DEVICE_ANY && index != monitor->only) ||
	    (index < NPU_MAX_DEVICES && monitor->devices[index].handle))
		return;
	device = get_device(top, index, client->key.text);
	device->present = true;
	row = get_row(top, index, client->pid, NULL);
	if (!row->is_client || isnan(row->share))
		row->share = client->share;
	else if (!isnan(client->share))
		row->share += client->share;
	row->device = device;
	row->is_client = true;
	row->has_memory |= client->has_memory;
	row->memory += client->memory;
}

static struct top_row *add_to_frame(struct top *top, const struct top_row *gathered)
{
	struct top_row *row = &top->rows[top->nr_rows++];

	*row = *gathered;
	row->key.text = NULL;
	row->cgroup = row->cgroup ? cli_nonnull(strdup(row->cgroup)) : NULL;
	return row;
}

static void describe_process(struct top *top, struct top_row *row)
{
	uint32_t pid = row->key.minor;
	char *comm;

	if (!row->is_client) {
		row->state = !pid || has_exited(pid) ? "exited" : "idle";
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
	uint64_t requests = device->npu->period.counters.v[NPU_COUNTER_REQUESTS];
	struct top_row *active = NULL;
	uint64_t in_flight = 0;
	size_t nr_active = 0;

	for (struct top_row *row = first; row < top->rows + top->nr_rows; row++) {
		requests -= MIN(requests, row->counters.v[NPU_COUNTER_REQUESTS]);
		in_flight += row->in_flight;
		nr_active += row->in_flight > 0;
		active = row->in_flight ? row : active;
	}
	if (top->lost || (!top->monitor.sees_all &&
			  (requests || device->npu->info.nr_active > in_flight || !nr_active))) {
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

static void share_out_npu(struct top *top, struct top_device *device)
{
	const struct npu_sample *period = &device->npu->period;
	uint64_t left_ns = period->counters.v[NPU_COUNTER_BUSY_NS];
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
static void share_out_other(struct top *top, struct top_device *device, uint64_t period_ns)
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
	device->utilization = known ? fmin(sum, 1) : NAN;
}

static void extend_history(struct top_device *device)
{
	size_t place = device->nr_frames++ % TOP_HISTORY;

	device->utilizations[place] = device->utilization;
	device->bandwidths[place] = NAN;
	if (device->npu) {
		const struct npu_target *target = &device->npu->info.target;

		device->bandwidths[place] =
			top_device_metric(device, "dram_bandwidth") /
			(1e6 * target->clock_mhz * target->dram_bytes_per_cycle);
	}
}

static bool other_drivers_have_nodes(const struct top *top)
{
	int nr_npus = npu_device_list(NULL, 0);
	size_t count = 0;
	glob_t nodes;

	if (!glob("/dev/accel/accel*", GLOB_NOSORT, NULL, &nodes)) {
		count = nodes.gl_pathc;
		globfree(&nodes);
	}
	return top->monitor.only == NPU_DEVICE_ANY && count > MAX(nr_npus, 0);
}

static void write_notes(struct top *top)
{
	const struct monitor *monitor = &top->monitor;
	char **note = top->notes;

	if (monitor->open_error && (monitor->open_error != -ENODEV || !top->nr_rows))
		*note++ = cli_asprintf("%s", monitor->open_message);
	if (monitor->nr_devices && !monitor->sees_all)
		*note++ = cli_asprintf(
			"other users' work is under (others); run as root or grant CAP_PERFMON to see it");
	if (top->scan.nr_hidden && (top->fdinfo_only || other_drivers_have_nodes(top)))
		*note++ = cli_asprintf(
			"other drivers' figures miss %u processes; run as root to read their fdinfo",
			top->scan.nr_hidden);
	if (top->lost)
		*note++ = cli_asprintf(
			"%" PRIu64
			" requests aged out unread and are under (others); raise log_size_kib",
			top->lost);
	top->nr_notes = note - top->notes;
}

static void clear_frame(struct top *top)
{
	while (top->nr_rows)
		release_row(&top->rows[--top->nr_rows]);
	free(top->rows);
	top->rows = NULL;
	while (top->nr_notes)
		free(top->notes[--top->nr_notes]);
}

static int absent_last(const void *a, const void *b)
{
	return COMPARE(((const struct top_device *)b)->present,
		       ((const struct top_device *)a)->present);
}

static int clients_first(const void *a, const void *b)
{
	return COMPARE(((const struct top_row *)b)->is_client,
		       ((const struct top_row *)a)->is_client);
}

/* A client's row stays, to remember its model and priority. */
static void begin_gathering(struct top *top)
{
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
		row->in_flight = row->memory = row->held_ns = 0;
		row->counters = (struct npu_counters){};
	}
	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		top->starts_ns[i] = top->monitor.devices[i].totals.time_ns;
}

static void list_devices(struct top *top)
{
	const struct fdinfo_client *client;
	struct top_device *device;
	size_t kept = 0;

	index_for_each(device, &top->devices) {
		device->present = false;
		device->npu = NULL;
	}
	for (int i = 0; i < NPU_MAX_DEVICES; i++) {
		if (!top->monitor.devices[i].handle)
			continue;
		device = get_device(top, i, DRIVER_NAME);
		device->present = true;
		device->npu = &top->monitor.devices[i];
	}
	index_for_each(client, &top->scan.clients)
		add_fdinfo_client(top, client);

	index_for_each(device, &top->devices)
		kept += device->present;
	index_sort(&top->devices, absent_last);
	index_truncate(&top->devices, kept, NULL);
}

char *top_update(struct top *top)
{
	uint64_t scanned_ns = top->scan.time_ns;
	struct monitor *monitor = &top->monitor;
	struct top_device *device;
	int err = fdinfo_update(&top->scan);

	if (err)
		return cli_asprintf("cannot list the processes in %s: %s", top->scan.proc,
				    strerror(-err));
	monitor->count_request = count_request;
	monitor->recall_request = recall_request;
	monitor->context = top;
	/* The first update opens the devices. After it, keep the clients close to the totals in time. */
	err = scanned_ns || top->fdinfo_only ? monitor_drain(monitor) : monitor_update(monitor);
	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		add_npu_clients(top, i);
	if (err || (!top->fdinfo_only && monitor_update(monitor)))
		return cli_asprintf("%s", npu_last_error());

	clear_frame(top);
	list_devices(top);
	if (!scanned_ns && !top->devices.count && !top->fdinfo_only &&
	    (monitor->open_error != -ENODEV || !other_drivers_have_nodes(top)))
		return cli_asprintf("%s", monitor->open_message);

	top->time_ns = npu_now_ns();
	top->lost = monitor->lost;
	monitor->lost = 0;
	top->rows = cli_calloc(top->gathering.count + top->devices.count, sizeof(*top->rows));
	index_for_each(device, &top->devices) {
		if (!scanned_ns)
			continue;
		if (device->npu)
			share_out_npu(top, device);
		else
			share_out_other(top, device, top->scan.time_ns - scanned_ns);
		extend_history(device);
	}
	write_notes(top);
	top_sort(top);
	begin_gathering(top);
	return NULL;
}

double top_request_rate(const struct top_row *row)
{
	if (!row->device->npu || row->kind == TOP_UNFINISHED || !row->device->period_ns)
		return NAN;
	return 1e9 * row->counters.v[NPU_COUNTER_REQUESTS] / row->device->period_ns;
}

double top_mean_queue_ns(const struct top_row *row)
{
	uint64_t requests = row->counters.v[NPU_COUNTER_REQUESTS];

	return row->kind == TOP_PROCESS && requests ?
		       (double)row->counters.v[NPU_COUNTER_QUEUE_NS] / requests :
		       NAN;
}

double top_device_metric(const struct top_device *device, const char *name)
{
	return device->npu ? npu_metric_value(npu_metric_find(name), &device->npu->period) : NAN;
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

	return isnan(values[order]) ? -1 : values[order];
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

void top_sort(struct top *top)
{
	qsort_r(top->rows, top->nr_rows, sizeof(*top->rows), compare_rows, top);
}

void top_free(struct top *top)
{
	clear_frame(top);
	index_free(&top->gathering, release_row);
	index_free(&top->devices, NULL);
	fdinfo_free(&top->scan);
	monitor_close(&top->monitor);
}
