// SPDX-License-Identifier: MIT
/* npuslower: each slow request, where its time went, and who held the device meanwhile. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include <npu/log.h>
#include <npu/runtime.h>

#include "history.h"
#include "session.h"
#include "text.h"

#include "npuslower.skel.h"

#define NS_PER_MS	   1000000
#define NS_PER_SECOND	   1000000000
#define DEFAULT_BUFFER_KIB 4096
#define MAX_BUFFER_KIB	   (1U << 20)
#define MAX_HOLDERS_SHOWN  3
#define NAME_WIDTH	   15

/* A request is reported as it ends, before anybody wakes up for it. */
static const enum npu_phase phases[] = { NPU_PHASE_SUBMIT, NPU_PHASE_QUEUE, NPU_PHASE_RUN,
					 NPU_PHASE_PREEMPTED, NPU_PHASE_THROTTLED };

#define NR_PHASES ARRAY_SIZE(phases)

enum {
	OPTION_BUFFER = CLI_KEY_FIRST
};

/* A time may be NPU_TIME_ABSENT, and so may @preemptions. @model is NULL if there is none. */
struct row {
	struct slow_event slow;
	const char *model;
	__u64 preemptions;
	__u64 total_ns;
	__u64 shared_ns;
	__u64 phase_ns[NR_PHASES];
	struct blame blame;
};

struct layout {
	const char *heading;
	void (*print)(FILE *out, struct row *row);
};

struct slower {
	struct session session;
	bool has_threshold;
	uint64_t threshold_ns;
	uint32_t buffer_kib;
	const struct layout *layout;
	struct history devices[NPU_MAX_DEVICES];
};

static double in_ms(__u64 ns)
{
	return (double)ns / NS_PER_MS;
}

static void print_time_of_day(FILE *out, __u64 monotonic_ns)
{
	struct timespec now;
	char text[16] = "";
	struct tm fields;
	time_t then;

	clock_gettime(CLOCK_REALTIME, &now);
	then = (now.tv_sec * NS_PER_SECOND + now.tv_nsec - (npu_now_ns() - monotonic_ns)) /
	       NS_PER_SECOND;
	if (localtime_r(&then, &fields))
		strftime(text, sizeof(text), "%T", &fields);
	fputs(text, out);
}

/* A space, then @name, padded to @width columns. */
static void print_name(FILE *out, const char *name, size_t width)
{
	char *escaped = text_escape(name);

	fprintf(out, " %s%*s", escaped, (int)(width - MIN(width, text_width(escaped))), "");
	free(escaped);
}

static void print_text(FILE *out, struct row *row)
{
	const struct slow_event *slow = &row->slow;
	const struct blame *blame = &row->blame;
	__u64 others_ns = 0;

	print_time_of_day(out, slow->end.time_ns);
	fprintf(out, " %-7llu %-3u %-7u", slow->end.id, slow->end.device, slow->end.pid);
	print_name(out, slow->end.comm, NAME_WIDTH);
	print_name(out, row->model ?: "-", NAME_WIDTH);
	fprintf(out, " %-9s %9.2f", slow->status, in_ms(row->total_ns));
	for (int phase = 0; phase < NR_PHASES; phase++) {
		if (row->phase_ns[phase] == NPU_TIME_ABSENT)
			fprintf(out, " %7s", "-");
		else
			fprintf(out, " %7.2f", in_ms(row->phase_ns[phase]));
	}

	for (size_t i = 0; i < blame->count; i++) {
		const struct holder *holder = &blame->holders[i];

		if (i < MAX_HOLDERS_SHOWN) {
			print_name(out, holder->comm, 0);
			fprintf(out, "[%u]:%.2f", holder->pid, in_ms(holder->ns));
		} else {
			others_ns += holder->ns;
		}
	}
	if (others_ns)
		fprintf(out, " others:%.2f", in_ms(others_ns));
	if (blame->unknown_ns)
		fprintf(out, " unknown:%.2f", in_ms(blame->unknown_ns));
	fprintf(out, " idle:%.2f\n", in_ms(blame->idle_ns));
}

static void print_json_text(FILE *out, const char *key, const char *text)
{
	fprintf(out, "\"%s\": ", key);
	if (text)
		text_print_json(out, text);
	fputs(text ? ", " : "null, ", out);
}

static void print_json_number(FILE *out, const char *key, const char *suffix, __u64 value)
{
	if (value == NPU_TIME_ABSENT)
		fprintf(out, "\"%s%s\": null, ", key, suffix);
	else
		fprintf(out, "\"%s%s\": %llu, ", key, suffix, value);
}

static void print_json(FILE *out, struct row *row)
{
	const struct slow_event *slow = &row->slow;
	const struct blame *blame = &row->blame;

	fprintf(out, "{\"id\": %llu, \"device\": %u, \"pid\": %u, \"cgroup_id\": %llu, ",
		slow->end.id, slow->end.device, slow->end.pid, slow->cgroup_id);
	print_json_text(out, "comm", slow->end.comm);
	print_json_text(out, "model", row->model);
	print_json_text(out, "priority", npu_priority_name(slow->priority));
	print_json_text(out, "status", slow->status);
	print_json_number(out, "preemptions", "", row->preemptions);
	print_json_number(out, "end", "_ns", slow->end.time_ns);
	print_json_number(out, "total", "_ns", row->total_ns);
	for (int phase = 0; phase < NR_PHASES; phase++)
		print_json_number(out, npu_phase_name(phases[phase]), "_ns", row->phase_ns[phase]);
	print_json_number(out, "shared", "_ns", row->shared_ns);

	fprintf(out, "\"idle_ns\": %llu, \"unknown_ns\": %llu, \"held_by\": [", blame->idle_ns,
		blame->unknown_ns);
	for (size_t i = 0; i < blame->count; i++) {
		fprintf(out, "%s{\"pid\": %u, ", i ? ", " : "", blame->holders[i].pid);
		print_json_text(out, "comm", blame->holders[i].comm);
		fprintf(out, "\"ns\": %llu}", blame->holders[i].ns);
	}
	fputs("]}\n", out);
}

static void print_csv_text(FILE *out, const char *text)
{
	text_print_csv(out, text);
	fputc(',', out);
}

static void print_csv_number(FILE *out, __u64 value, char separator)
{
	if (value != NPU_TIME_ABSENT)
		fprintf(out, "%llu", value);
	fputc(separator, out);
}

static void print_csv(FILE *out, struct row *row)
{
	const struct holder first = row->blame.count ? row->blame.holders[0] : (struct holder){};
	const struct slow_event *slow = &row->slow;

	fprintf(out, "%llu,%u,%u,%llu,", slow->end.id, slow->end.device, slow->end.pid,
		slow->cgroup_id);
	print_csv_text(out, slow->end.comm);
	print_csv_text(out, slow->model);
	fprintf(out, "%s,%s,", npu_priority_name(slow->priority), slow->status);
	print_csv_number(out, row->preemptions, ',');
	fprintf(out, "%llu,%llu,", slow->end.time_ns, row->total_ns);
	for (int phase = 0; phase < NR_PHASES; phase++)
		print_csv_number(out, row->phase_ns[phase], ',');
	fprintf(out, "%llu,%llu,%u,", row->blame.idle_ns, row->blame.unknown_ns, first.pid);
	print_csv_text(out, first.comm);
	fprintf(out, "%llu,", first.ns);
	print_csv_number(out, row->shared_ns, '\n');
}

static const struct layout layouts[] = {
	[FORMAT_TEXT] = { "TIME     ID      DEV PID     COMM            MODEL           STATUS    TOTAL(ms)"
			  "  SUBMIT   QUEUE     RUN PREEMPT  CAPPED HELD BY\n",
			  print_text },
	[FORMAT_CSV] = { "id,device,pid,cgroup_id,comm,model,priority,status,preemptions,end_ns,total_ns,submit_ns,"
			 "queue_ns,run_ns,preempted_ns,throttled_ns,idle_ns,unknown_ns,holder_pid,holder_comm,holder_ns,shared_ns\n",
			 print_csv },
	[FORMAT_JSON] = { "", print_json },
};

/* As much of the request's record as libnpu needs to work out its times. */
static struct drm_npu_request_record record_of(const struct slow_event *slow)
{
	return (struct drm_npu_request_record){
		.header.fixed_size = sizeof(struct drm_npu_request_record),
		.model_id = slow->model_id,
		.counter_mask = slow->counter_mask,
		.queue_throttled_ns = slow->queue_throttled_ns,
		.result = {
			.submit_ns = slow->submit_ns,
			.queued_ns = slow->queued_ns,
			.start_ns = slow->start_ns,
			.end_ns = slow->end.time_ns,
			.counters.v[NPU_COUNTER_QUEUE_NS] = slow->queue_ns,
			.counters.v[NPU_COUNTER_BUSY_NS] = slow->busy_ns,
			.counters.v[NPU_COUNTER_THROTTLED_NS] = slow->throttled_ns,
		},
	};
}

static void print_slow(struct slower *slower, const struct history *history,
		       const struct slow_event *slow)
{
	const struct drm_npu_request_record record = record_of(slow);
	bool preempts = npu_has_counter(slow->counter_mask, NPU_COUNTER_PREEMPTIONS);
	struct row row = {
		.slow = *slow,
		.model = slow->model_id ? slow->model : NULL,
		.preemptions = preempts ? slow->preemptions : NPU_TIME_ABSENT,
		.total_ns = npu_record_time_ns(&record, NPU_TIME_LATENCY),
		.shared_ns = npu_record_time_ns(&record, NPU_TIME_SHARED),
	};

	for (int phase = 0; phase < NR_PHASES; phase++)
		row.phase_ns[phase] = npu_record_time_ns(&record, (enum npu_time)phases[phase]);
	row.blame = history_blame(history, slow,
				  preempts	? RUNS_EXCLUSIVE :
				  row.shared_ns ? RUNS_OVERLAP :
						  RUNS_MAY_OVERLAP);
	slower->layout->print(slower->session.output.file, &row);
	free(row.blame.holders);
}

static int on_event(void *context, void *data, size_t size)
{
	const struct run_event *event = data;
	struct slower *slower = context;
	struct history *history = &slower->devices[event->device % NPU_MAX_DEVICES];

	if (event->type == EVENT_SLOW)
		print_slow(slower, history, data);
	else
		history_add(history, event);
	return 0;
}

static void report_drops(const struct slower *slower, const struct slower_drops *drops,
			 __u64 missed)
{
	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		missed -= MIN(missed, slower->devices[i].recovered);

	if (missed)
		cli_warn("dropped %llu events that interrupted another BPF program", missed);
	if (drops->requests)
		cli_warn("dropped %llu requests: over %d were in flight; narrow the filter",
			 drops->requests, MAX_IN_FLIGHT);
	if (drops->slow)
		cli_warn("dropped %llu slow requests: raise --buffer or THRESHOLD", drops->slow);
	if (drops->runs)
		cli_warn(
			"dropped %llu starts and ends of runs, so HELD BY may be wrong: raise --buffer",
			drops->runs);
}

static const char doc[] =
	"Show each slow NPU request, where its time went and who held the device.\n"
	"\n"
	"A request is slow if it takes THRESHOLD or longer from submission to its end. THRESHOLD "
	"is in milliseconds unless ns, us or s follows it. Traces until Ctrl-C, for SECONDS, or "
	"while CMD runs. Without --pid or --cgroup, only the requests of CMD and its descendants "
	"are shown.\v"
	"Examples:\n"
	"  npuslower 20\n"
	"  npuslower 500us -p 1234\n"
	"  npuslower 5 60 --cgroup system.slice/camera.service --format json\n"
	"  npuslower 0 -- npu run model.tflite";

static const struct argp_option options[] = {
	{ "format", CLI_KEY_FORMAT, "FORMAT", 0, "text (default), csv, or json: an object a line" },
	{ "buffer", OPTION_BUFFER, "KIB", 0, "Size of the buffer for events (default 4096)" },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct slower *slower = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &slower->session;
		return 0;
	case CLI_KEY_FORMAT:
		slower->layout = &layouts[cli_parse_format(state, arg)];
		return 0;
	case OPTION_BUFFER:
		slower->buffer_kib = cli_parse_u64(state, "--buffer", arg, 1, MAX_BUFFER_KIB);
		return 0;
	case ARGP_KEY_ARG:
		if (slower->has_threshold)
			return ARGP_ERR_UNKNOWN;
		slower->threshold_ns = cli_parse_duration_in(state, "THRESHOLD", arg, NS_PER_MS);
		slower->has_threshold = true;
		return 0;
	case ARGP_KEY_END:
		if (!slower->has_threshold)
			cli_usage_error(state, "give a THRESHOLD, such as 20 for 20 ms");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int main(int argc, char **argv)
{
	const struct argp_child children[] = { { &session_argp }, {} };
	const struct argp argp = { options, parse_option, "THRESHOLD [SECONDS] [-- CMD...]", doc,
				   children };
	struct slower slower = { .buffer_kib = DEFAULT_BUFFER_KIB,
				 .layout = layouts,
				 .session.streams = true };
	struct npuslower_bpf *bpf;
	uint64_t now, missed;

	session_parse(&argp, argc, argv, &slower);
	bpf = cli_nonnull(npuslower_bpf__open());
	bpf->rodata->threshold_ns = slower.threshold_ns;
	bpf_map__set_max_entries(bpf->maps.events, slower.buffer_kib * 1024);

	if (slower.layout != &layouts[FORMAT_TEXT])
		cli_note_cgroups();
	session_load(&slower.session, bpf->skeleton, &bpf->rodata->filter);
	now = npu_now_ns();
	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		slower.devices[i].since_ns = now;
	fputs(slower.layout->heading, slower.session.output.file);
	session_begin(&slower.session, on_event, &slower);
	session_follow(&slower.session, -1, NULL, NULL);
	missed = session_detach(&slower.session);
	report_drops(&slower, &bpf->bss->drops, missed);

	for (int i = 0; i < NPU_MAX_DEVICES; i++)
		history_free(&slower.devices[i]);
	npuslower_bpf__destroy(bpf);
	return session_finish(&slower.session);
}
