/* SPDX-License-Identifier: GPL-2.0-only */
/* The events that only this driver has. Their fields are an interface: add to the end. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM npu

#if !defined(NPU_DRIVER_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define NPU_DRIVER_TRACE_H

#include <linux/string.h>
#include <linux/tracepoint.h>

#include "npu_builtin.h"

TRACE_EVENT(npu_reset,
	TP_PROTO(u32 device, u64 id, u32 status),
	TP_ARGS(device, id, status),
	TP_STRUCT__entry(
		__field(u64, id)
		__field(u32, device)
		__array(char, status, 16)
	),
	TP_fast_assign(
		__entry->id = id;
		__entry->device = device;
		strscpy_pad(__entry->status, npu_status_name(status), sizeof(__entry->status));
	),
	TP_printk("device=%u id=%llu status=%s", __entry->device, __entry->id, __entry->status)
);

DECLARE_EVENT_CLASS(npu_buffer,
	TP_PROTO(u32 device, u64 client_id, u64 buffer_id, u64 size, bool imported),
	TP_ARGS(device, client_id, buffer_id, size, imported),
	TP_STRUCT__entry(
		__field(u64, client_id)
		__field(u64, buffer_id)
		__field(u64, size)
		__field(u32, device)
		__field(u32, imported)
	),
	TP_fast_assign(
		__entry->client_id = client_id;
		__entry->buffer_id = buffer_id;
		__entry->size = size;
		__entry->device = device;
		__entry->imported = imported;
	),
	TP_printk("device=%u client_id=%llu buffer_id=%llu size=%llu imported=%u", __entry->device,
		  __entry->client_id, __entry->buffer_id, __entry->size, __entry->imported)
);

DEFINE_EVENT(npu_buffer, npu_buffer_create,
	TP_PROTO(u32 device, u64 client_id, u64 buffer_id, u64 size, bool imported),
	TP_ARGS(device, client_id, buffer_id, size, imported)
);

DEFINE_EVENT(npu_buffer, npu_buffer_destroy,
	TP_PROTO(u32 device, u64 client_id, u64 buffer_id, u64 size, bool imported),
	TP_ARGS(device, client_id, buffer_id, size, imported)
);

#endif /* NPU_DRIVER_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE npu_driver_trace
#include <trace/define_trace.h>
