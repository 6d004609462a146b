// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sends the tool each slow request, and every run on a device, so that it can tell who was in the way. */
#include "common.bpf.h"
#include "npuslower.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u64 threshold_ns;
struct slower_drops drops;

/* Those that passed the filter, if there is one. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_IN_FLIGHT);
	__type(key, __u64);
	__type(value, bool);
} requests SEC(".maps");

/* The tool sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

static __always_inline bool is_filtered(void)
{
	return filter.pid || filter.ancestor || filter.by_cgroup;
}

static __always_inline void describe(struct run_event *run, const struct request_event *request,
				     enum slower_event_type type, __u64 time_ns)
{
	run->id = request->id;
	run->time_ns = time_ns;
	run->type = type;
	run->device = request->device;
	run->pid = request->pid;
	COPY_FIELD(run->comm, request->comm);
}

static __always_inline int send_run(const struct request_event *request,
				    enum slower_event_type type, __u64 time_ns, __u64 begin_ns)
{
	struct run_event run = { .begin_ns = begin_ns };

	describe(&run, request, type, time_ns);
	if (bpf_ringbuf_output(&events, &run, sizeof(run), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&drops.runs, 1);
	return 0;
}

SEC("tracepoint/npu/npu_request_done")
int on_done(struct done_event *event)
{
	__u64 id = event->request.id;
	struct slow_event slow = {};

	if (event->run_start_ns)
		send_run(&event->request, EVENT_RUN_END, event->end_ns, event->run_start_ns);
	if (is_filtered() && bpf_map_delete_elem(&requests, &id))
		return 0;
	if (event->end_ns - event->submit_ns < threshold_ns)
		return 0;

	describe(&slow.end, &event->request, EVENT_SLOW, event->end_ns);
	slow.cgroup_id = event->request.cgroup_id;
	slow.model_id = event->request.model_id;
	slow.counter_mask = event->counter_mask;
	slow.submit_ns = event->submit_ns;
	slow.queued_ns = event->queued_ns;
	slow.start_ns = event->start_ns;
	slow.queue_ns = event->counters[NPU_COUNTER_QUEUE_NS];
	slow.busy_ns = event->counters[NPU_COUNTER_BUSY_NS];
	slow.throttled_ns = event->counters[NPU_COUNTER_THROTTLED_NS];
	slow.queue_throttled_ns = event->queue_throttled_ns;
	slow.preemptions = event->counters[NPU_COUNTER_PREEMPTIONS];
	slow.priority = event->request.priority;
	COPY_FIELD(slow.status, event->status);
	COPY_FIELD(slow.model, event->request.model);
	if (bpf_ringbuf_output(&events, &slow, sizeof(slow), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&drops.slow, 1);
	return 0;
}

SEC("tracepoint/npu/npu_request_preempt")
int on_preempt(struct preempt_event *event)
{
	return send_run(&event->request, EVENT_RUN_END, event->time_ns, event->run_start_ns);
}

SEC("tracepoint/npu/npu_request_resume")
int on_resume(struct switch_event *event)
{
	return send_run(&event->request, EVENT_RUN_BEGIN, event->time_ns, 0);
}

SEC("tracepoint/npu/npu_request_start")
int on_start(struct switch_event *event)
{
	return send_run(&event->request, EVENT_RUN_BEGIN, event->time_ns, 0);
}

/* Attached last, so that every request that it sees is followed to its end. */
SEC("tracepoint/npu/npu_request_submit")
int on_submit(struct request_event *event)
{
	__u64 id = event->id;
	bool wanted = true;

	if (is_filtered() && current_passes_filter() &&
	    bpf_map_update_elem(&requests, &id, &wanted, BPF_ANY))
		__sync_fetch_and_add(&drops.requests, 1);
	return 0;
}
