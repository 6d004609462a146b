// SPDX-License-Identifier: MIT
/*
 * The NPU's counters as PAPI's software-defined events, sde:::NPU::NAME.
 *
 * PAPI reads a running total at PAPI_start() and subtracts it from later ones. The totals are the
 * summary of one collector, which is enabled by the first read.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sde_lib.h>

#include <npu/log.h>
#include <npu/metrics.h>

#define LIBRARY_NAME "NPU"

/* An event is a counter's number, or this. */
#define EVENT_LOST NPU_MAX_COUNTERS

/**
 * struct bridge - The running totals.
 * @lock: Covers the rest.
 * @collector: NULL in the child of a fork(), until it reads.
 * @enabled: Whether @collector is.
 * @failed: A failure has been reported.
 * @inherited: The totals at the fork(), from which the child goes on.
 * @totals: As last read.
 */
static struct bridge {
	pthread_mutex_t lock;
	struct npu_collector *collector;
	bool enabled;
	bool failed;
	struct npu_sample inherited;
	struct npu_sample totals;
} bridge = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* A callback has no way to give PAPI an error. */
static void complain(const char *message)
{
	if (!bridge.failed)
		fprintf(stderr, "libnpu_papi: cannot count NPU events: %s\n", message);
	bridge.failed = true;
}

static bool create_collector(void)
{
	static const char *const scopes[] = {
		[NPU_SCOPE_PROCESS] = "process",
		[NPU_SCOPE_FAMILY] = "family",
		[NPU_SCOPE_SYSTEM] = "system",
	};
	const char *scope = getenv("NPU_PAPI_SCOPE");
	NPU_OPTS(npu_collector_opts, opts, .nr_samples = 1);

	while (scope && *scope && (!scopes[opts.scope] || strcmp(scopes[opts.scope], scope) != 0)) {
		if (opts.scope++ == NPU_SCOPE_SYSTEM) {
			complain("NPU_PAPI_SCOPE must be process, family or system");
			return false;
		}
	}
	if (npu_collector_create(&opts, &bridge.collector))
		complain(npu_last_error());
	return bridge.collector;
}

static void update_totals(void)
{
	struct npu_sample summary;

	if (!bridge.collector && (bridge.failed || !create_collector()))
		return;
	if (!bridge.enabled)
		bridge.enabled = !npu_collector_enable(bridge.collector);
	if (!bridge.enabled || npu_collector_summary(bridge.collector, &summary)) {
		complain(npu_last_error());
		return;
	}
	if (summary.lost_requests)
		complain(
			"requests aged out of the profile log unread; raise the module's log_size_kib");
	bridge.totals = bridge.inherited;
	npu_sample_add(&bridge.totals, &summary);
}

static long long read_event(void *event)
{
	const int *number = event;
	long long value;

	pthread_mutex_lock(&bridge.lock);
	update_totals();
	value = *number == EVENT_LOST ? bridge.totals.lost_requests :
					bridge.totals.counters.v[*number];
	pthread_mutex_unlock(&bridge.lock);
	return value;
}

static void before_fork(void)
{
	pthread_mutex_lock(&bridge.lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&bridge.lock);
}

static void after_fork_in_child(void)
{
	npu_collector_destroy(bridge.collector);
	bridge.collector = NULL;
	bridge.enabled = false;
	bridge.inherited = bridge.totals;
	after_fork();
}

static void add_event(papi_sde_fptr_struct_t *sde, papi_handle_t handle, const char *name,
		      int number, const char *description)
{
	static int numbers[EVENT_LOST + 1];

	numbers[number] = number;
	sde->register_counter_cb(handle, name, PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long,
				 read_event, &numbers[number]);
	sde->describe_counter(handle, name, description);
}

static papi_handle_t add_events(papi_sde_fptr_struct_t *sde, uint64_t counter_mask)
{
	papi_handle_t handle = sde->init(LIBRARY_NAME);
	const struct npu_metric *metric;

	if (counter_mask & NPU_COUNTER_BIT(NPU_COUNTER_BUSY_CYCLES))
		add_event(sde, handle, "cycles", NPU_COUNTER_BUSY_CYCLES,
			  "The same as busy_cycles");
	for (size_t i = 0; (metric = npu_metric_at(NULL, i)); i++) {
		if (metric->kind == NPU_METRIC_COUNTER &&
		    counter_mask & NPU_COUNTER_BIT(metric->counter))
			add_event(sde, handle, metric->name, metric->counter, metric->description);
	}
	add_event(sde, handle, "lost_requests", EVENT_LOST,
		  "Requests that the other events missed");
	return handle;
}

/* For "papi_native_avail -sde". */
papi_handle_t papi_sde_hook_list_events(papi_sde_fptr_struct_t *fptr_struct)
{
	return add_events(fptr_struct, NPU_ALL_COUNTER_MASK);
}

/* The counters that any device has. */
static uint64_t available_counters(void)
{
	struct drm_npu_source *sources;
	uint64_t mask = 0;

	for (int left = npu_sources(0, &sources, sizeof(*sources)); left > 0; left--)
		mask |= sources[left - 1].counter_mask;
	free(sources);
	return mask;
}

/* Events that cannot count stay unregistered: PAPI reads those as -1, where ours would give 0. */
__attribute__((constructor)) static void start_bridge(void)
{
	papi_sde_fptr_struct_t sde = {};

	if (!create_collector())
		return;
	/* After libnpu's own handlers, so that the locks are taken in the usual order. */
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
	POPULATE_SDE_FPTR_STRUCT(sde);
	add_events(&sde, available_counters());
}
