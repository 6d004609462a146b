// SPDX-License-Identifier: MIT
/* The slowest requests, and what ran ahead of them. */
#include <string.h>

#include "slowest.h"

struct slow_request {
	struct npu_slow_request api;
	struct drm_npu_request_record record;
	const struct npu_scan_device *device;
	struct index blockers;
};

struct blocker {
	struct key key; /* the model, and the PID */
	struct npu_blocker api;
	char comm[sizeof(((struct drm_npu_identity *)0)->comm)];
};

int npu_slowest_add(struct slowest *slowest, const struct npu_scan *scan)
{
	uint64_t latency_ns = metric_of(scan->event, METRIC_LATENCY);
	size_t place = slowest->count;
	struct slow_request *slow;

	if (place == slowest->limit) {
		if (!place || slowest->requests[place - 1]->api.latency_ns >= latency_ns)
			return 0;
		slow = slowest->requests[--place];
	} else {
		slow = calloc(1, sizeof(*slow));
		if (!slow)
			return npu_fail_nomem();
		slowest->count++;
	}
	for (; place && slowest->requests[place - 1]->api.latency_ns < latency_ns; place--)
		slowest->requests[place] = slowest->requests[place - 1];
	slowest->requests[place] = slow;

	slow->record = *scan->event->request;
	slow->record.cgroup = slow->record.runs = slow->record.tasks = (struct drm_npu_span){};
	slow->device = scan->request.device;
	slow->api = (struct npu_slow_request){
		.record = &slow->record,
		.model = scan->request.has_model ? slow->record.model_name : NULL,
		.latency_ns = latency_ns,
	};
	return 0;
}

static int blame(struct slow_request *slow, const struct npu_scan *scan)
{
	const struct drm_npu_request_record *other = scan->event->request;
	const struct drm_npu_result *result = &slow->record.result;
	struct blocker *blocker;
	uint64_t busy_ns;

	if (scan->request.device != slow->device || other->result.id == result->id ||
	    other->result.end_ns <= result->queued_ns || other->result.start_ns >= result->end_ns)
		return 0;
	busy_ns = npu_runs_busy_ns(&scan->runs, result->queued_ns, result->end_ns);
	if (!busy_ns)
		return 0;
	blocker = index_get(&slow->blockers, model_key(scan, other->who.pid), sizeof(*blocker),
			    NULL);
	if (!blocker)
		return npu_fail_nomem();
	blocker->api.pid = other->who.pid;
	blocker->api.comm = memcpy(blocker->comm, other->who.comm, sizeof(blocker->comm));
	blocker->api.model = scan->request.has_model ? blocker->key.text : NULL;
	blocker->api.requests++;
	blocker->api.last_id = other->result.id;
	blocker->api.busy_ns += busy_ns;
	return 0;
}

int npu_slowest_blame(struct slowest *slowest, const struct npu_scan *scan)
{
	int err = 0;

	for (size_t i = 0; !err && i < slowest->count; i++)
		err = blame(slowest->requests[i], scan);
	return err;
}

static int longest_first(const void *a, const void *b)
{
	const struct blocker *x = a, *y = b;

	return COMPARE(y->api.busy_ns, x->api.busy_ns);
}

static void finish(struct slow_request *slow, const struct others *others)
{
	const struct drm_npu_result *result = &slow->record.result;
	uint64_t unexplained_ns = minus(minus(result->end_ns, result->queued_ns),
					result->counters.v[NPU_COUNTER_BUSY_NS]);
	uint64_t around_ns = npu_others_around(others, result->queued_ns, result->end_ns);
	const struct blocker *blocker;

	index_sort(&slow->blockers, longest_first);
	index_for_each(blocker, &slow->blockers)
		unexplained_ns = minus(unexplained_ns, blocker->api.busy_ns);
	slow->api.has_totals = others->nr_periods;
	slow->api.unrecorded_ns = MIN(unexplained_ns, around_ns);
}

void npu_slowest_finish(struct slowest *slowest, const struct activity *activity)
{
	for (size_t i = 0; i < slowest->count; i++) {
		struct slow_request *slow = slowest->requests[i];

		finish(slow, npu_activity_others(activity, slow->device));
	}
}

const struct npu_slow_request *npu_slowest_at(const struct slowest *slowest, size_t place)
{
	return place < slowest->count ? &slowest->requests[place]->api : NULL;
}

const struct npu_blocker *npu_slow_request_blocker(const struct npu_slow_request *request,
						   size_t place)
{
	const struct blocker *blocker = index_at(&OUTER(request, struct slow_request)->blockers,
						 place);

	return blocker ? &blocker->api : NULL;
}

void npu_slowest_free(struct slowest *slowest)
{
	while (slowest->count) {
		struct slow_request *slow = slowest->requests[--slowest->count];

		index_free(&slow->blockers, NULL);
		free(slow);
	}
}
