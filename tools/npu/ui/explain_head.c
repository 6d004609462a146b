// SPDX-License-Identifier: MIT
/* The head of a profile in text: who ran what, on which device, and where the time went. */
#include <math.h>

#include <npu/runtime.h>

#include "causes_view.h"
#include "explain.h"
#include "request_row.h"
#include "text.h"

#define TIME(record, which) format_time((char[TEXT_NUMBER_SIZE]){}, record, NPU_TIME_##which)

static const char *format_time(char *buf, const struct drm_npu_request_record *record,
			       enum npu_time time)
{
	uint64_t ns = npu_record_time_ns(record, time);

	return ns == NPU_TIME_ABSENT ? "-" : text_format_ns(buf, ns);
}

static void print_identity(FILE *out, const struct drm_npu_request_record *record)
{
	bool has_model = request_has_model(record);
	const char *kind = has_model || record->device < DRM_NPU_FIRST_OTHER_INDEX ? "accel" :
										     "device ";

	text_print_fact(out, "Request", "%llu on %s%u, %s priority: %s", record->result.id, kind,
			record->device, npu_priority_name(record->priority),
			npu_status_name(record->result.status));
	if (has_model && npu_result_error(&record->result))
		text_print_fact(out, "Failure", "%s", npu_last_error());
	text_print_fact(out, "Process", "%s, PID %u, cgroup %s", record->who.comm, record->who.pid,
			npu_record_text(&record->header, &record->cgroup));
	if (has_model)
		text_print_fact(out, "Model", "%s, ID %llu, program hash %016llx",
				record->model_name, record->model_id, record->model_hash);
}

static void print_device(FILE *out, const struct drm_npu_request_record *record,
			 const struct drm_npu_source *source)
{
	if (source && !request_has_model(record))
		text_print_fact(out, "Driver", "%s, at /dev/%s; its busy time: %s", source->driver,
				source->node,
				npu_time_kind_description(source->time_kind) ?: "unknown");
	if (npu_has_target(&record->target)) {
		char *target = text_describe_target(&record->target);

		text_print_fact(out, "Target", "%s", target);
		free(target);
	}
}

static void print_time(FILE *out, const struct drm_npu_request_record *record)
{
	const __u64 *counters = record->result.counters.v;
	uint64_t shared_ns = npu_record_time_ns(record, NPU_TIME_SHARED);
	char cycles[4 * TEXT_NUMBER_SIZE] = "";

	if (counters[NPU_COUNTER_PREEMPT_CYCLES])
		snprintf(cycles, sizeof(cycles), "%s cycles, and %s for preemption: ",
			 TEXT_COUNT(counters[NPU_COUNTER_BUSY_CYCLES]),
			 TEXT_COUNT(counters[NPU_COUNTER_PREEMPT_CYCLES]));
	else if (npu_has_counter(record->counter_mask, NPU_COUNTER_BUSY_CYCLES))
		snprintf(cycles, sizeof(cycles),
			 "%s cycles: ", TEXT_COUNT(counters[NPU_COUNTER_BUSY_CYCLES]));

	if (npu_record_time_ns(record, NPU_TIME_MODELLED) != NPU_TIME_ABSENT)
		text_print_fact(out, "Time", "%s%s modelled + %s emulation, %s observed", cycles,
				TIME(record, MODELLED), TIME(record, EMULATION), TIME(record, RUN));
	else if (shared_ns && shared_ns != NPU_TIME_ABSENT)
		text_print_fact(
			out, "Time",
			"%s%s in flight, of which %s is its share and %s that of other jobs",
			cycles, TIME(record, RUN), TEXT_NS(counters[NPU_COUNTER_BUSY_NS]),
			TIME(record, SHARED));
	else
		text_print_fact(out, "Time", "%s%s observed", cycles, TIME(record, RUN));
}

static void print_latency(FILE *out, const struct drm_npu_request_record *record)
{
	text_print_fact(out, "Latency",
			"submit %s, queue %s, run %s, preempted %s, throttled %s, wake-up %s",
			TIME(record, SUBMIT), TIME(record, QUEUE), TIME(record, RUN),
			TIME(record, PREEMPTED), TIME(record, THROTTLED),
			request_has_model(record) && !record->collect_ns ?
				"unknown (not collected)" :
				TIME(record, WAKEUP));
}

static void print_costs(FILE *out, const struct drm_npu_request_record *record)
{
	const struct npu_counters *counters = &record->result.counters;
	double utilization = npu_mac_utilization(counters, &record->target);
	const __u64 *footprint = record->footprint;

	if (request_has_model(record)) {
		text_print_fact(out, "DRAM", "inputs %s, outputs %s, weights %s, scratch %s",
				TEXT_BYTES(footprint[DRM_NPU_ROLE_INPUT]),
				TEXT_BYTES(footprint[DRM_NPU_ROLE_OUTPUT]),
				TEXT_BYTES(footprint[DRM_NPU_ROLE_WEIGHTS]),
				TEXT_BYTES(footprint[DRM_NPU_ROLE_SCRATCH]));
		text_print_fact(out, "SRAM", "peak %s", TEXT_BYTES(record->sram_bytes));
	}
	if (isfinite(utilization))
		text_print_fact(out, "Bound", "%s; the MAC array was %.1f%% used while it ran",
				npu_bound_name(counters), 100 * utilization);
}

static void print_estimate(FILE *out, const struct drm_npu_request_record *record)
{
	text_print_fact(out, "Model", "%s, program hash %016llx", record->model_name,
			record->model_hash);
	print_device(out, record, NULL);
	text_print_fact(out, "Time", "%s cycles: %s modelled",
			TEXT_COUNT(record->result.counters.v[NPU_COUNTER_BUSY_CYCLES]),
			TIME(record, MODELLED));
}

static void print_request(FILE *out, const struct npu_profile *profile,
			  const struct explain_opts *opts)
{
	const struct drm_npu_request_record *record = npu_profile_record(profile);
	uint32_t version = npu_profile_raw_version(profile);

	print_identity(out, record);
	print_device(out, record, opts->source);
	if (record->isa_version && (opts->level == LEVEL_REQUEST || opts->level == LEVEL_RAW))
		text_print_fact(out, "Version", "device %u.%u, instruction set %u",
				record->hw_version >> 16, record->hw_version & 0xffff,
				record->isa_version);
	if (opts->level == LEVEL_RAW)
		text_print_fact(out, "Format", "raw profile %u.%u", version >> 16,
				version & 0xffff);
	print_time(out, record);
	if (opts->level == LEVEL_REQUEST)
		print_latency(out, record);
}

void explain_head(const struct npu_profile *profile, const struct explain_opts *opts,
		  struct printer *printer)
{
	const struct drm_npu_request_record *record = npu_profile_record(profile);

	if (opts->estimated)
		print_estimate(printer->out, record);
	else
		print_request(printer->out, profile, opts);
	if (opts->level == LEVEL_REQUEST || opts->estimated)
		print_costs(printer->out, record);
	putc('\n', printer->out);
	if (opts->level != LEVEL_REQUEST)
		return;
	table_print_counters(printer, &record->result.counters, record->counter_mask);
	if (npu_profile_nr_tasks(profile))
		causes_print(printer, npu_profile_causes(profile));
}
