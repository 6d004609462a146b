// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client's requests of one priority, which finish in order. One that is stopped
 * before it runs waits for its turn, and then finishes without going to the device.
 */

#include "npu_client.h"
#include "npu_queue.h"
#include "npu_request.h"

struct npu_request *npu_queue_first(struct list_head *list)
{
	return list_first_entry_or_null(list, struct npu_request, sched.queue_node);
}

void npu_request_end(struct npu_request *req, enum drm_npu_status status, u64 end_ns)
{
	struct drm_npu_result *result = &req->result;

	req->sched.state = NPU_REQUEST_ENDED;
	result->status = status;
	result->end_ns = max3(end_ns, result->queued_ns, req->run.end_ns);
	if (!result->start_ns) {
		result->start_ns = result->end_ns;
		result->counters.v[NPU_COUNTER_QUEUE_NS] = result->end_ns - result->queued_ns;
	}
}

static void npu_request_finish(struct npu_request *req)
{
	list_del(&req->sched.queue_node);
	req->sched.state = NPU_REQUEST_FINISHED;
	npu_results_finish(req);
}

void npu_request_requeue(struct npu_request *req)
{
	req->sched.state = NPU_REQUEST_READY;
	list_move(&req->sched.queue_node, &req->sched.queue->waiting);
}

bool npu_request_mark_stopped(struct npu_request *req, enum drm_npu_status status)
{
	if (req->sched.stop || req->sched.state >= NPU_REQUEST_ENDED)
		return false;

	req->sched.stop = status;
	if (req->sched.state == NPU_REQUEST_BLOCKED)
		npu_job_stop_waiting(req->job);
	return true;
}

/* Finish the requests at the front that are over. Return whether the next can be issued. */
bool npu_queue_advance(struct npu_sched *sched, struct npu_queue *queue)
{
	enum drm_npu_status stop;
	struct npu_request *req;

	while ((req = npu_queue_first(&queue->issued)) && req->sched.state == NPU_REQUEST_ENDED)
		npu_request_finish(req);

	while ((req = npu_queue_first(&queue->waiting)) && req->sched.state == NPU_REQUEST_READY) {
		stop = req->sched.stop ?: sched->dead_status;
		if (!stop)
			return true;
		if (!list_empty(&queue->issued))
			break;

		npu_request_end(req, stop, sched->now);
		npu_request_finish(req);
	}
	return false;
}

void npu_queue_init(struct npu_queue *queue, unsigned int priority)
{
	INIT_LIST_HEAD(&queue->issued);
	INIT_LIST_HEAD(&queue->waiting);
	RB_CLEAR_NODE(&queue->node);
	queue->priority = priority;
	queue->level = priority;
}
