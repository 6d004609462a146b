/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The fields of these events are an interface: add to the end, and change none.
 * Text is in fixed arrays, zero-padded, which BPF can read and use as map keys.
 * What comes from users is made printable.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM npu

#if !defined(NPU_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define NPU_TRACE_H

#include <linux/pid.h>
#include <linux/string.h>
#include <linux/tracepoint.h>

#include "npu_builtin.h"
#include "npu_meta.h"
#include "npu_owner.h"
#include "npu_text.h"

#define NPU_TRACE_NAME(field, name) strscpy_pad(__entry->field, name, sizeof(__entry->field))
#define NPU_TRACE_TEXT(field, text) \
	npu_text_copy_printable(__entry->field, text, sizeof(__entry->field))

/* Most events fire in another's context, so each says whose request it is about. */
#define NPU_REQUEST_FIELDS					\
	__field(u64, id)					\
	__field(u64, cgroup_id)					\
	__field(u64, model_id)					\
	__field(u64, model_hash)				\
	__field(u32, pid)					\
	__field(u32, uid)					\
	__field(u32, device)					\
	__field(u32, priority)					\
	__array(char, comm, 16)					\
	__array(char, model, 64)

#define NPU_REQUEST_ASSIGN() do {						\
	__entry->id = req->id;							\
	__entry->cgroup_id = npu_owner_cgroup_id(req->owner);			\
	__entry->model_id = req->key.model;					\
	__entry->model_hash = req->meta ? req->meta->record.hash : 0;		\
	__entry->pid = pid_nr(req->owner->pids[0]);				\
	__entry->uid = __kuid_val(req->owner->uid);				\
	__entry->device = req->key.device;					\
	__entry->priority = req->key.priority;					\
	memcpy(__entry->comm, req->owner->printable_comm, sizeof(__entry->comm));	\
	memcpy(__entry->model, req->meta ? req->meta->printable_name : npu_no_model,	\
	       sizeof(__entry->model));						\
} while (0)

#define NPU_REQUEST_FORMAT \
	"id=%llu device=%u pid=%u comm=%s cgroup_id=%llu model=%s model_id=%llu priority=%u"
#define NPU_REQUEST_VALUES							\
	__entry->id, __entry->device, __entry->pid, __entry->comm,		\
	__entry->cgroup_id, __entry->model, __entry->model_id, __entry->priority

#define NPU_COUNTER_FIELD(name, NAME, unit, description) __field(u64, name)
#define NPU_COUNTER_ASSIGN(name, NAME, unit, description) \
	{ __entry->name = v[NPU_COUNTER_##NAME]; }
#define NPU_COUNTER_FORMAT(name, NAME, unit, description) " " #name "=%llu"
#define NPU_COUNTER_VALUE(name, NAME, unit, description) \
	, __entry->name

TRACE_EVENT(npu_request_submit,
	TP_PROTO(const struct npu_source_request *req,
		 const struct drm_npu_request_record *record),
	TP_ARGS(req, record),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		__field(u64, client_id)
		__field(u64, range)
		__field(u64, step)
		__field(u32, nr_tasks)
	),
	TP_fast_assign(
		NPU_REQUEST_ASSIGN();
		__entry->client_id = record->client_id;
		__entry->range = record->range;
		__entry->step = record->step;
		__entry->nr_tasks = req->meta ? req->meta->record.nr_tasks : 0;
	),
	TP_printk(NPU_REQUEST_FORMAT " client_id=%llu range=%llu step=%llu nr_tasks=%u",
		  NPU_REQUEST_VALUES, __entry->client_id, __entry->range, __entry->step,
		  __entry->nr_tasks)
);

DECLARE_EVENT_CLASS(npu_request_switch,
	TP_PROTO(const struct npu_source_request *req, u64 time_ns),
	TP_ARGS(req, time_ns),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		__field(u64, time_ns)
	),
	TP_fast_assign(
		NPU_REQUEST_ASSIGN();
		__entry->time_ns = time_ns;
	),
	TP_printk(NPU_REQUEST_FORMAT " time_ns=%llu", NPU_REQUEST_VALUES, __entry->time_ns)
);

DEFINE_EVENT(npu_request_switch, npu_request_start,
	TP_PROTO(const struct npu_source_request *req, u64 time_ns),
	TP_ARGS(req, time_ns)
);

DEFINE_EVENT(npu_request_switch, npu_request_resume,
	TP_PROTO(const struct npu_source_request *req, u64 time_ns),
	TP_ARGS(req, time_ns)
);

/* The end of a run repeats its start, since BPF may have missed that event. */
TRACE_EVENT(npu_request_preempt,
	TP_PROTO(const struct npu_source_request *req, u64 time_ns),
	TP_ARGS(req, time_ns),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		__field(u64, time_ns)
		__field(u64, run_start_ns)
	),
	TP_fast_assign(
		NPU_REQUEST_ASSIGN();
		__entry->time_ns = time_ns;
		__entry->run_start_ns = req->run_start_ns;
	),
	TP_printk(NPU_REQUEST_FORMAT " time_ns=%llu run_start_ns=%llu", NPU_REQUEST_VALUES,
		  __entry->time_ns, __entry->run_start_ns)
);

TRACE_EVENT(npu_request_done,
	TP_PROTO(const struct npu_source_request *req,
		 const struct drm_npu_request_record *record),
	TP_ARGS(req, record),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		__array(char, status, 16)
		__field(u64, submit_ns)
		__field(u64, queued_ns)
		__field(u64, start_ns)
		__field(u64, end_ns)
		__field(u64, run_start_ns)
		NPU_COUNTERS(NPU_COUNTER_FIELD)
		__field(u64, counter_mask)
		__field(u64, queue_throttled_ns)
	),
	TP_fast_assign(
		const struct drm_npu_result *result = &record->result;
		const u64 *v = result->counters.v;

		NPU_REQUEST_ASSIGN();
		NPU_TRACE_NAME(status, npu_status_name(result->status));
		__entry->submit_ns = result->submit_ns;
		__entry->queued_ns = result->queued_ns;
		__entry->start_ns = result->start_ns;
		__entry->end_ns = result->end_ns;
		__entry->run_start_ns = req->run_start_ns;
		NPU_COUNTERS(NPU_COUNTER_ASSIGN)
		__entry->counter_mask = record->counter_mask;
		__entry->queue_throttled_ns = record->queue_throttled_ns;
	),
	TP_printk(NPU_REQUEST_FORMAT " model_hash=%016llx status=%s run_start_ns=%llu"
		  NPU_COUNTERS(NPU_COUNTER_FORMAT) " counter_mask=0x%llx",
		  NPU_REQUEST_VALUES, __entry->model_hash, __entry->status,
		  __entry->run_start_ns NPU_COUNTERS(NPU_COUNTER_VALUE), __entry->counter_mask)
);

/* A class of its own, since __perf_count() does not compile in TRACE_EVENT(). */
DECLARE_EVENT_CLASS(npu_request_collect,
	TP_PROTO(const struct npu_source_request *req, u64 time_ns, u64 busy_cycles),
	TP_ARGS(req, time_ns, __perf_count(busy_cycles)),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		__field(u64, time_ns)
		__field(u64, wakeup_ns)
		__field(u64, busy_cycles)
	),
	TP_fast_assign(
		NPU_REQUEST_ASSIGN();
		__entry->time_ns = time_ns;
		__entry->wakeup_ns = time_ns - min(time_ns, req->end_ns);
		__entry->busy_cycles = busy_cycles;
	),
	TP_printk(NPU_REQUEST_FORMAT " wakeup_ns=%llu busy_cycles=%llu",
		  NPU_REQUEST_VALUES, __entry->wakeup_ns, __entry->busy_cycles)
);

DEFINE_EVENT(npu_request_collect, npu_request_collect,
	TP_PROTO(const struct npu_source_request *req, u64 time_ns, u64 busy_cycles),
	TP_ARGS(req, time_ns, busy_cycles)
);

/* @row is the place of its main layer in the model's table. */
TRACE_EVENT(npu_task_done,
	TP_PROTO(const struct npu_source_request *req, const struct npu_task_record *task, u32 row),
	TP_ARGS(req, task, row),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		__field(u32, index)
		__field(s32, layer_id)
		__field(u64, start_cycle)
		__field(u64, end_cycle)
		__array(char, engine, 8)
		__array(char, opcode, 16)
		__array(char, op, 32)
		__array(char, layer, 128)
		NPU_TASK_COUNTERS(NPU_COUNTER_FIELD)
	),
	TP_fast_assign(
		const struct npu_source_model *model = &req->meta->model;
		u64 v[NPU_NR_COUNTERS] = {};

		npu_task_record_add(task, v);
		NPU_REQUEST_ASSIGN();
		__entry->index = task->index;
		__entry->layer_id = npu_layer_id(model, row);
		__entry->start_cycle = task->start;
		__entry->end_cycle = task->start + task->cycles;
		NPU_TRACE_NAME(engine, npu_engine_names[task->engine]);
		NPU_TRACE_NAME(opcode, npu_name_of(req->source->ops->opcode_name, task->opcode));
		NPU_TRACE_TEXT(op, npu_layer_op(model, row));
		NPU_TRACE_TEXT(layer, npu_layer_name(model, row));
		NPU_TASK_COUNTERS(NPU_COUNTER_ASSIGN)
	),
	TP_printk(NPU_REQUEST_FORMAT " index=%u engine=%s opcode=%s layer_id=%d layer=%s"
		  NPU_TASK_COUNTERS(NPU_COUNTER_FORMAT),
		  NPU_REQUEST_VALUES, __entry->index, __entry->engine, __entry->opcode,
		  __entry->layer_id, __entry->layer NPU_TASK_COUNTERS(NPU_COUNTER_VALUE))
);

TRACE_EVENT(npu_layer_done,
	TP_PROTO(const struct npu_source_request *req, u32 row, const u64 *v),
	TP_ARGS(req, row, v),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		NPU_TASK_COUNTERS(NPU_COUNTER_FIELD)
		__field(s32, layer_id)
		__array(char, op, 32)
		__array(char, label, 64)
	),
	TP_fast_assign(
		const struct npu_source_model *model = &req->meta->model;

		NPU_REQUEST_ASSIGN();
		__entry->layer_id = npu_layer_id(model, row);
		NPU_TRACE_TEXT(op, npu_layer_op(model, row));
		NPU_TRACE_TEXT(label, npu_layer_label(model, row));
		NPU_TASK_COUNTERS(NPU_COUNTER_ASSIGN)
	),
	TP_printk(NPU_REQUEST_FORMAT " layer_id=%d op=%s label=%s"
		  NPU_TASK_COUNTERS(NPU_COUNTER_FORMAT),
		  NPU_REQUEST_VALUES, __entry->layer_id, __entry->op,
		  __entry->label NPU_TASK_COUNTERS(NPU_COUNTER_VALUE))
);

TRACE_EVENT(npu_fault,
	TP_PROTO(const struct npu_source_request *req, const struct npu_source_fault *fault),
	TP_ARGS(req, fault),
	TP_STRUCT__entry(
		NPU_REQUEST_FIELDS
		__array(char, fault, 16)
		__field(u64, address)
		__field(u32, task)
		__field(u32, slot)
	),
	TP_fast_assign(
		NPU_REQUEST_ASSIGN();
		NPU_TRACE_NAME(fault, npu_name_of(req->source->ops->fault_name, fault->code));
		__entry->address = fault->address;
		__entry->task = fault->task;
		__entry->slot = fault->slot;
	),
	TP_printk(NPU_REQUEST_FORMAT " fault=%s task=%d slot=%d address=0x%llx", NPU_REQUEST_VALUES,
		  __entry->fault, __entry->task, __entry->slot, __entry->address)
);

DECLARE_EVENT_CLASS(npu_model,
	TP_PROTO(const struct npu_meta *meta),
	TP_ARGS(meta),
	TP_STRUCT__entry(
		__field(u64, model_id)
		__field(u64, model_hash)
		__field(u32, nr_tasks)
		__field(u32, nr_layers)
		__field(u32, sram_bytes)
		__array(char, model, 64)
	),
	TP_fast_assign(
		__entry->model_id = meta->model.id;
		__entry->model_hash = meta->model.hash;
		__entry->nr_tasks = meta->model.nr_tasks;
		__entry->nr_layers = meta->model.nr_layers;
		__entry->sram_bytes = meta->model.sram_bytes;
		memcpy(__entry->model, meta->printable_name, sizeof(__entry->model));
	),
	TP_printk("model=%s model_id=%llu model_hash=%016llx nr_tasks=%u nr_layers=%u sram_bytes=%u",
		  __entry->model, __entry->model_id, __entry->model_hash, __entry->nr_tasks,
		  __entry->nr_layers, __entry->sram_bytes)
);

DEFINE_EVENT(npu_model, npu_model_create,
	TP_PROTO(const struct npu_meta *meta),
	TP_ARGS(meta)
);

DEFINE_EVENT(npu_model, npu_model_destroy,
	TP_PROTO(const struct npu_meta *meta),
	TP_ARGS(meta)
);

TRACE_EVENT_FN(npu_annotation,
	TP_PROTO(const struct npu_owner *owner, const struct drm_npu_annotation *annotation),
	TP_ARGS(owner, annotation),
	TP_STRUCT__entry(
		__field(u64, time_ns)
		__field(u64, duration_ns)
		__field(u64, id)
		__field(u64, parent)
		__field(u64, item)
		__field(u64, cgroup_id)
		__field(u32, pid)
		__field(u32, type)
		__array(char, comm, 16)
		__array(char, kind, 8)
		__array(char, text, 128)
	),
	TP_fast_assign(
		__entry->time_ns = annotation->time_ns;
		__entry->duration_ns = annotation->duration_ns;
		__entry->id = annotation->id;
		__entry->parent = annotation->parent;
		__entry->item = annotation->item;
		__entry->cgroup_id = npu_owner_cgroup_id(owner);
		__entry->pid = pid_nr(owner->pids[0]);
		__entry->type = annotation->type;
		memcpy(__entry->comm, owner->printable_comm, sizeof(__entry->comm));
		NPU_TRACE_NAME(kind, npu_kind_names[annotation->kind]);
		NPU_TRACE_TEXT(text, npu_annotation_text(annotation));
	),
	TP_printk("pid=%u kind=%s type=%u id=%llu parent=%llu item=%llu duration_ns=%llu text=%s",
		  __entry->pid, __entry->kind, __entry->type, __entry->id, __entry->parent,
		  __entry->item, __entry->duration_ns, __entry->text),
	npu_annotate_trace_register, npu_annotate_trace_unregister
);

#endif /* NPU_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE npu_trace
#include <trace/define_trace.h>
