// SPDX-License-Identifier: GPL-2.0-only
/* The tracepoints and fdinfo, while another process keeps the device busy. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "npu_log.h"
#include "tracefs.h"
#include "traffic.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define CGROUP	      "/sys/fs/cgroup/tracepoints"
#define PROFILE_LEVEL "/sys/module/npu/parameters/profile_level"

#define SUM(traffic, NAME) ((traffic).sum->v[NPU_COUNTER_##NAME])

#define EXPECT_FIELD(line, ...) EXPECT_TRUE(tracefs_has(line, __VA_ARGS__)) TH_LOG("%s", line)

/* Each field is NAME:SIZE. These are released: an event may gain fields at its end, and no more. */
#define REQUEST_FIELDS \
	"id:8 cgroup_id:8 model_id:8 model_hash:8 pid:4 uid:4 device:4 priority:4 comm:16 model:64 "
#define TASK_COUNTER_FIELDS                                                         \
	"busy_cycles:8 tasks:8 macs:8 mac_cycles:8 vector_cycles:8 stall_cycles:8 " \
	"dram_read_bytes:8 dram_write_bytes:8 sram_read_bytes:8 sram_write_bytes:8 dma_cycles:8 "
#define MODEL_FIELDS  "model_id:8 model_hash:8 nr_tasks:4 nr_layers:4 sram_bytes:4 model:64 "
#define BUFFER_FIELDS "client_id:8 buffer_id:8 size:8 device:4 imported:4 "

static const struct {
	const char *event, *fields;
} released[] = {
	{ "npu_request_submit", REQUEST_FIELDS "client_id:8 range:8 step:8 nr_tasks:4 " },
	{ "npu_request_start", REQUEST_FIELDS "time_ns:8 " },
	{ "npu_request_preempt", REQUEST_FIELDS "time_ns:8 run_start_ns:8 " },
	{ "npu_request_resume", REQUEST_FIELDS "time_ns:8 " },
	{ "npu_request_done", REQUEST_FIELDS
	  "status:16 submit_ns:8 queued_ns:8 start_ns:8 end_ns:8 run_start_ns:8 " TASK_COUNTER_FIELDS
	  "requests:8 busy_ns:8 queue_ns:8 preemptions:8 preempt_cycles:8 errors:8 "
	  "throttled_ns:8 counter_mask:8 queue_throttled_ns:8 " },
	{ "npu_request_collect", REQUEST_FIELDS "time_ns:8 wakeup_ns:8 busy_cycles:8 " },
	{ "npu_task_done", REQUEST_FIELDS "index:4 layer_id:4 start_cycle:8 end_cycle:8 engine:8 "
					  "opcode:16 op:32 layer:128 " TASK_COUNTER_FIELDS },
	{ "npu_layer_done", REQUEST_FIELDS TASK_COUNTER_FIELDS "layer_id:4 op:32 label:64 " },
	{ "npu_fault", REQUEST_FIELDS "fault:16 address:8 task:4 slot:4 " },
	{ "npu_reset", "id:8 device:4 status:16 " },
	{ "npu_model_create", MODEL_FIELDS },
	{ "npu_model_destroy", MODEL_FIELDS },
	{ "npu_buffer_create", BUFFER_FIELDS },
	{ "npu_buffer_destroy", BUFFER_FIELDS },
	{ "npu_annotation", "time_ns:8 duration_ns:8 id:8 parent:8 item:8 cgroup_id:8 pid:4 type:4 "
			    "comm:16 kind:8 text:128 " },
};

/* The fields of a format file, as above. One that does not follow the last directly is "!". */
static void list_fields(char *format, char *list)
{
	unsigned long next = 8;

	for (char *line = strtok(format, "\n"); line; line = strtok(NULL, "\n")) {
		char *offset = strstr(line, ";\toffset:"), *size = strstr(line, "\tsize:");
		unsigned long bytes;

		if (!offset || !size || strstr(line, " common_"))
			continue;
		bytes = strtoul(strchr(size, ':') + 1, NULL, 10);
		if (strtoul(strchr(offset, ':') + 1, NULL, 10) != next)
			*list++ = '!';
		next += bytes;
		line[strcspn(line, "[;")] = '\0';
		list += sprintf(list, "%s:%lu ", strrchr(line, ' ') + 1, bytes);
	}
}

TEST(fields_are_as_released)
{
	for (size_t i = 0; i < ARRAY_SIZE(released); i++) {
		char format[8192], list[8192] = "";

		ASSERT_EQ(0, raw_read_file(format, sizeof(format),
					   TRACEFS_DIR "/events/npu/%s/format", released[i].event));
		list_fields(format, list);
		list[strlen(released[i].fields)] = '\0';
		EXPECT_STREQ(released[i].fields, list);
	}
}

FIXTURE(events)
{
	struct hammer hammer;
	struct traffic ours;
	struct tracefs trace;
	char level[16];
};

FIXTURE_SETUP(events)
{
	ASSERT_EQ(0, raw_read_file(self->level, sizeof(self->level), PROFILE_LEVEL));
	ASSERT_EQ(0, hammer_open(&self->hammer, 0));
	ASSERT_EQ(0, traffic_open(&self->ours, 0, 50));
}

FIXTURE_TEARDOWN(events)
{
	hammer_close(&self->hammer);
	traffic_close(&self->ours);
	tracefs_close(&self->trace);
	raw_write_file(self->level, PROFILE_LEVEL);
	rmdir(CGROUP);
}

/* Trace @events for one value of a field, so that the hammer's do not fill the buffer. */
static int trace_where(struct tracefs *trace, const char *events, const char *field, uint64_t value)
{
	char filter[64];

	snprintf(filter, sizeof(filter), "%s == %lu", field, value);
	return tracefs_open(trace, "")						     ?:
		       raw_write_file(filter, "%s/events/npu/filter", trace->folder) ?:
		       raw_write_file(events, "%s/set_event", trace->folder);
}

/* The next line of @event, or an empty one. */
static const char *next_of(struct tracefs *trace, const char *event)
{
	const char *line;

	while ((line = tracefs_next(trace)))
		if (tracefs_is(line, event))
			return line;
	return "";
}

TEST_F(events, request_events_name_the_submitter)
{
	static const char *const story[] = { "npu_request_submit", "npu_request_start",
					     "npu_task_done", "npu_request_done",
					     "npu_request_collect" };
	struct drm_npu_result result;
	struct stat cgroup;
	pid_t child;

	ASSERT_EQ(0, mkdir(CGROUP, 0755) || stat(CGROUP, &cgroup));
	ASSERT_EQ(0, trace_where(&self->trace, "npu:*", "model_id", self->ours.model));
	ASSERT_EQ(0, hammer_start(&self->hammer));

	self->ours.request.priority = DRM_NPU_PRIORITY_HIGH;
	child = fork();
	if (!child) {
		prctl(PR_SET_NAME, "submitter");
		_exit(raw_write_file("0", CGROUP "/cgroup.procs") ||
		      !raw_submit(self->ours.fd, self->ours.request));
	}
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	ASSERT_EQ(0, raw_wait(self->ours.fd, 0, &result));

	for (size_t i = 0; i < ARRAY_SIZE(story); i++) {
		const char *line = next_of(&self->trace, story[i]);

		EXPECT_FIELD(line,
			     "id=%llu device=0 pid=%d comm=submitter cgroup_id=%lu model=copy",
			     result.id, child, cgroup.st_ino);
		EXPECT_FIELD(line, "model_id=%lu priority=2", self->ours.model);
		if (tracefs_is(line, "npu_request_submit")) {
			EXPECT_EQ(child, tracefs_thread(line));
			EXPECT_FIELD(line, "client_id=%ld",
				     raw_fdinfo(self->ours.fd, "drm-client-id"));
		} else if (tracefs_is(line, "npu_request_start")) {
			EXPECT_FIELD(line, "time_ns=%llu", result.start_ns);
		} else if (tracefs_is(line, "npu_request_done")) {
			EXPECT_FIELD(line, "status=ok run_start_ns=%llu", result.start_ns);
		} else if (tracefs_is(line, "npu_request_collect")) {
			EXPECT_EQ(getpid(), tracefs_thread(line));
			EXPECT_FIELD(line, "busy_cycles=%llu", RAW_COUNTER(result, BUSY_CYCLES));
		}
	}
}

#define RUN_EVENTS "npu_request_start npu_request_preempt npu_request_resume npu_request_done"

/* Check the events of a request's runs against its result. Return whether it ended in a run. */
static bool check_runs(struct __test_metadata *_metadata, struct tracefs *trace,
		       const struct drm_npu_result *result)
{
	uint64_t began = 0, held = 0;
	unsigned int preemptions = 0;
	const char *line;

	while ((line = tracefs_next(trace))) {
		if (tracefs_number(line, "id") != result->id)
			continue;
		if (tracefs_is(line, "npu_request_done"))
			break;
		if (!tracefs_is(line, "npu_request_preempt")) {
			EXPECT_EQ(0, began);
			EXPECT_EQ(!preemptions, tracefs_is(line, "npu_request_start"));
			began = tracefs_number(line, "time_ns");
		} else {
			EXPECT_FIELD(line, "run_start_ns=%lu", began);
			held += tracefs_number(line, "time_ns") - began;
			began = 0;
			preemptions++;
		}
	}
	ASSERT_NE(NULL, line);
	EXPECT_FIELD(line, "run_start_ns=%lu", began);
	EXPECT_EQ(RAW_COUNTER(*result, PREEMPTIONS), preemptions);
	EXPECT_EQ(RAW_COUNTER(*result, BUSY_NS), held + (began ? result->end_ns - began : 0));
	return began;
}

TEST_F(events, preemptions_and_resumptions_add_up_to_the_busy_time)
{
	uint64_t id, model = raw_model_long(self->ours.fd, 10000000);
	struct drm_npu_result result;

	ASSERT_EQ(0, tracefs_open(&self->trace, RUN_EVENTS));
	id = raw_submit_at(self->ours.fd, model, DRM_NPU_PRIORITY_LOW);
	ASSERT_TRUE(raw_wait_for_progress(self->ours.fd));
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, traffic_run(&self->ours, 1));
		ASSERT_TRUE(raw_wait_for_progress(self->ours.fd));
	}
	ASSERT_EQ(1, raw_cancel(self->ours.fd, id));
	ASSERT_EQ(0, raw_wait(self->ours.fd, id, &result));

	EXPECT_LE(3, RAW_COUNTER(result, PREEMPTIONS));
	EXPECT_TRUE(check_runs(_metadata, &self->trace, &result));
}

TEST_F(events, request_cancelled_while_preempted_ends_no_run)
{
	uint64_t model = raw_model_long(self->ours.fd, 10000000);
	struct drm_npu_result result;
	bool was_running = true;

	ASSERT_EQ(0, tracefs_open(&self->trace, RUN_EVENTS));

	/* A starved request gets a slice now and then, in which the cancel may find it. */
	for (int tries = 0; was_running && tries < 10; tries++) {
		uint64_t high, low = raw_submit_at(self->ours.fd, model, DRM_NPU_PRIORITY_LOW);

		ASSERT_TRUE(raw_wait_for_progress(self->ours.fd));
		high = raw_submit_at(self->ours.fd, model, DRM_NPU_PRIORITY_HIGH);
		for (int i = 0; i < 3; i++)
			ASSERT_TRUE(raw_wait_for_progress(self->ours.fd));
		ASSERT_EQ(1, raw_cancel(self->ours.fd, low));
		ASSERT_EQ(0, raw_wait(self->ours.fd, low, &result));
		ASSERT_EQ(1, raw_cancel(self->ours.fd, high));
		ASSERT_EQ(DRM_NPU_STATUS_CANCELLED, raw_status(self->ours.fd, high));

		ASSERT_NE(0, RAW_COUNTER(result, BUSY_NS));
		was_running = check_runs(_metadata, &self->trace, &result);
	}
	EXPECT_FALSE(was_running);
}

/* Task 0 has two layers, task 1 one that the table lacks, and task 2 none. */
static uint64_t layered_model(int fd)
{
	static const char strings[] = "stem\0tail\0CONV_2D";
	static const struct drm_npu_layer layers[] = { { .id = 3, .name = 0, .op = 10 },
						       { .id = 7, .name = 5, .op = 10 } };
	static const struct drm_npu_map_entry map[] = { { 0, 7, 1 }, { 0, 3, 9 }, { 1, 5, 1 } };
	struct drm_npu_model_create args;
	struct npu_task tasks[3];

	npu_task_init_dma(&tasks[0], NPU_OPCODE_LOAD, RAW_SLOT_INPUT, 0, 0, TRAFFIC_BYTES);
	raw_task_init_idle(&tasks[1], 20, TRAFFIC_BYTES);
	raw_task_init_idle(&tasks[2], 30, TRAFFIC_BYTES);
	args = raw_model_args("layered", tasks, 3, TRAFFIC_BYTES + RAW_IDLE_SRAM_BYTES);
	args.layers = RAW_ARRAY(layers, ARRAY_SIZE(layers));
	args.map = RAW_ARRAY(map, ARRAY_SIZE(map));
	args.strings = (uintptr_t)strings;
	args.strings_size = sizeof(strings);
	return raw_model_create(fd, args);
}

TEST_F(events, tasks_name_their_main_layer_and_add_up)
{
	static const char *const layers[] = { "layer_id=7 layer=tail", "layer_id=-1 layer=Unknown",
					      "layer_id=-1 layer=Unknown" };
	struct npu_counters tasks = {};
	const char *line;

	self->ours.request.model_id = layered_model(self->ours.fd);
	ASSERT_EQ(0, trace_where(&self->trace, "npu_task_done", "pid", getpid()));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, traffic_run(&self->ours, 5));

	while ((line = tracefs_next(&self->trace))) {
		uint64_t index = tracefs_number(line, "index");

		ASSERT_GT(ARRAY_SIZE(layers), index);
		EXPECT_FIELD(line, "%s", layers[index]);
		EXPECT_FIELD(line, "engine=%s", index ? "vector" : "dma");
		tracefs_add(line, &tasks);
	}
	EXPECT_EQ(15, tasks.v[NPU_COUNTER_TASKS]);
	for (int i = 0; i < NPU_NR_TASK_COUNTERS; i++) {
		EXPECT_EQ(self->ours.sum->v[i], tasks.v[i]) TH_LOG("%s", perf_counter_names[i]);
	}
}

TEST_F(events, layers_get_their_shares_and_add_up)
{
	struct npu_counters layers = {};
	const char *line;

	self->ours.request.model_id = layered_model(self->ours.fd);
	ASSERT_EQ(0, trace_where(&self->trace, "npu_layer_done", "pid", getpid()));
	ASSERT_EQ(0, traffic_run(&self->ours, 1));

	/* The load's 4096 bytes are shared 9 to 1, and the main layer gets what rounding leaves. */
	line = next_of(&self->trace, "npu_layer_done");
	EXPECT_FIELD(line, "layer_id=3 op=CONV_2D label=stem");
	EXPECT_FIELD(line, "dram_read_bytes=3686");
	tracefs_add(line, &layers);
	line = next_of(&self->trace, "npu_layer_done");
	EXPECT_FIELD(line, "layer_id=7 op=CONV_2D label=tail");
	EXPECT_FIELD(line, "dram_read_bytes=410");
	tracefs_add(line, &layers);
	line = next_of(&self->trace, "npu_layer_done");
	EXPECT_FIELD(line, "layer_id=-1");
	EXPECT_FIELD(line, "vector_cycles=50000");
	tracefs_add(line, &layers);

	for (int i = 0; i < NPU_NR_TASK_COUNTERS; i++) {
		EXPECT_EQ(self->ours.sum->v[i], layers.v[i]) TH_LOG("%s", perf_counter_names[i]);
	}
}

TEST_F(events, names_hold_no_control_characters)
{
	/* An escape, a newline, the one-character CSI, and a byte that is no UTF-8. */
	static const char name[] = "\x1b[2J\n\xc2\x9b\xff\xc3\xa9";
	uint64_t model = raw_model_create(self->ours.fd, raw_model_args(name, NULL, 0, 0));
	const char *line;

	ASSERT_EQ(0, trace_where(&self->trace, "npu_request_done", "pid", getpid()));
	ASSERT_EQ(0, prctl(PR_SET_NAME, name));
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->ours.fd, raw_request(model), NULL));
	ASSERT_EQ(0, prctl(PR_SET_NAME, "test"));

	/* ftrace begins a line with the name of the thread, as it does for any event. */
	while ((line = tracefs_next(&self->trace)) && !strstr(line, "npu_request_done"))
		;
	ASSERT_NE(NULL, line);
	EXPECT_FIELD(line, "comm=?[2J????\xc3\xa9");
	EXPECT_FIELD(line, "model=?[2J????\xc3\xa9");
}

/* Run a request, and return how many task records the log has of it. */
static int tasks_kept(struct traffic *traffic)
{
	uint64_t buffer[512];
	const struct drm_npu_request_record *record = (const void *)buffer;
	struct drm_npu_log_lookup lookup = {
		.id = raw_submit(traffic->fd, traffic->request),
		.buffer = (uintptr_t)buffer,
		.size = sizeof(buffer),
		.flags = DRM_NPU_LOG_TASKS,
	};

	return traffic_collect(traffic, lookup.id)				 ?:
		       raw_ioctl(traffic->fd, DRM_IOCTL_NPU_LOG_LOOKUP, &lookup) ?:
		       (int)record->tasks.count;
}

TEST_F(events, task_event_turns_task_records_on)
{
	ASSERT_EQ(0, raw_write_file("request", PROFILE_LEVEL));
	EXPECT_EQ(0, tasks_kept(&self->ours));
	ASSERT_EQ(0, tracefs_open(&self->trace, "npu_task_done"));
	EXPECT_EQ(3, tasks_kept(&self->ours));
	for (int i = 0; i < 3; i++)
		EXPECT_STRNE("", next_of(&self->trace, "npu_task_done"));
	tracefs_close(&self->trace);
	EXPECT_EQ(0, tasks_kept(&self->ours));
}

TEST_F(events, models_and_buffers_come_and_go)
{
	struct drm_npu_model_destroy model;
	struct raw_buffer buffer;
	const char *line;
	uint64_t id;

	ASSERT_EQ(0, tracefs_open(&self->trace, "npu_model_create npu_model_destroy "
						"npu_buffer_create npu_buffer_destroy"));
	model.id = layered_model(self->ours.fd);
	ASSERT_EQ(0, raw_ioctl(self->ours.fd, DRM_IOCTL_NPU_MODEL_DESTROY, &model));
	ASSERT_EQ(0, raw_buffer_create(self->ours.fd, 12288, &buffer));
	ASSERT_EQ(0, raw_buffer_destroy(self->ours.fd, &buffer));

	for (int i = 0; i < 2; i++) {
		line = next_of(&self->trace, i ? "npu_model_destroy" : "npu_model_create");
		EXPECT_FIELD(line, "model=layered model_id=%llu", model.id);
		EXPECT_FIELD(line, "nr_tasks=3 nr_layers=2");
	}

	line = next_of(&self->trace, "npu_buffer_create");
	EXPECT_FIELD(line, "client_id=%ld", raw_fdinfo(self->ours.fd, "drm-client-id"));
	id = tracefs_number(line, "buffer_id");
	line = next_of(&self->trace, "npu_buffer_destroy");
	EXPECT_FIELD(line, "buffer_id=%lu size=12288 imported=0", id);
}

TEST_F(events, fault_names_the_task_and_slot)
{
	const char *line;
	uint64_t id;

	ASSERT_EQ(0, trace_where(&self->trace, "npu:*", "pid", getpid()));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	self->ours.slots[RAW_SLOT_OUTPUT].size--;
	id = raw_submit(self->ours.fd, self->ours.request);
	ASSERT_EQ(DRM_NPU_STATUS_FAULT, raw_status(self->ours.fd, id));

	line = next_of(&self->trace, "npu_fault");
	EXPECT_FIELD(line, "id=%lu", id);
	EXPECT_FIELD(line, "fault=slot task=2 slot=%d", RAW_SLOT_OUTPUT);
	line = next_of(&self->trace, "npu_request_done");
	EXPECT_FIELD(line, "status=fault");
	EXPECT_FIELD(line, "errors=1");
}

TEST_F(events, reset_names_the_hung_request)
{
	struct npu_counters traced = {};
	struct perf_counters system;
	const char *line;
	uint64_t id;

	ASSERT_EQ(0, tracefs_open(&self->trace, "npu_reset npu_request_done"));
	ASSERT_EQ(0, perf_counters_open(&system, PERF_SYSTEM));
	ASSERT_EQ(0, raw_hook(self->ours.fd, NPU_HOOK_HANG, 2));
	id = raw_submit(self->ours.fd, self->ours.request);
	ASSERT_EQ(0, traffic_collect(&self->ours, id));
	/* This waits for the reset to end. */
	ASSERT_EQ(0, traffic_run(&self->ours, 1));

	while ((line = tracefs_next(&self->trace))) {
		if (tracefs_is(line, "npu_reset")) {
			EXPECT_FIELD(line, "device=0 id=%lu status=hang", id);
			id = 0;
		}
		tracefs_add(line, &traced);
	}
	EXPECT_EQ(0, id);
	EXPECT_COUNTERS(*self->ours.sum, traced);
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&system));
}

TEST_F(events, annotation_event_turns_annotations_on)
{
	struct drm_npu_annotate_open args = {};
	struct {
		struct drm_npu_annotation fixed;
		char text[8];
	} note = { { .size = sizeof(note), .kind = DRM_NPU_ANNOTATION_POINT, .item = 42 },
		   "frame" };
	struct drm_npu_switch state;
	const char *line;

	ASSERT_EQ(0, raw_ioctl(self->ours.fd, DRM_IOCTL_NPU_ANNOTATE_OPEN, &args));
	ASSERT_EQ(0, tracefs_open(&self->trace, "npu_annotation"));
	ASSERT_EQ(sizeof(state), read(args.fd, &state, sizeof(state)));
	EXPECT_EQ(1, state.on);
	ASSERT_EQ(sizeof(note), write(args.fd, &note, sizeof(note)));
	line = next_of(&self->trace, "npu_annotation");
	EXPECT_FIELD(line, "pid=%d kind=point", getpid());
	EXPECT_FIELD(line, "item=42 duration_ns=0 text=frame");

	tracefs_close(&self->trace);
	ASSERT_EQ(sizeof(state), read(args.fd, &state, sizeof(state)));
	EXPECT_EQ(0, state.on);
}

TEST_F(events, fdinfo_has_the_standard_keys_and_only_grows)
{
	int64_t memory = raw_fdinfo(self->ours.fd, "drm-total-memory"), ns = 0, cycles = 0;
	int theirs = self->hammer.traffic.fd;
	struct drm_npu_info info;
	struct raw_buffer buffer;
	char text[2048], line[64];

	ASSERT_EQ(0, hammer_start(&self->hammer));
	for (int i = 0; i < 50; i++) {
		int64_t last_ns = ns, last_cycles = cycles;

		ASSERT_EQ(0, traffic_run(&self->ours, 1));
		ns = raw_fdinfo(theirs, "drm-engine-npu");
		cycles = raw_fdinfo(theirs, "drm-cycles-npu");
		EXPECT_LE(last_ns, ns);
		EXPECT_LE(last_cycles, cycles);
	}
	ASSERT_EQ(0, hammer_stop(&self->hammer));
	EXPECT_EQ(SUM(self->hammer.traffic, BUSY_NS), raw_fdinfo(theirs, "drm-engine-npu"));
	EXPECT_EQ(SUM(self->hammer.traffic, BUSY_CYCLES), raw_fdinfo(theirs, "drm-cycles-npu"));

	ASSERT_EQ(0, raw_info(self->ours.fd, &info));
	ASSERT_EQ(0, raw_read_file(text, sizeof(text), "/proc/self/fdinfo/%d", self->ours.fd));
	snprintf(line, sizeof(line), "\ndrm-engine-npu:\t%llu ns\n", SUM(self->ours, BUSY_NS));
	EXPECT_NE(NULL, strstr(text, line)) TH_LOG("%s", text);
	EXPECT_NE(NULL, strstr(text, "\ndrm-driver:\tnpu\n"));
	EXPECT_NE(NULL, strstr(text, "\ndrm-maxfreq-npu:\t1000 MHz\n"));
	EXPECT_EQ(info.client_id, raw_fdinfo(self->ours.fd, "drm-client-id"));
	EXPECT_NE(info.client_id, raw_fdinfo(theirs, "drm-client-id"));

	EXPECT_LE(2 * TRAFFIC_BYTES, memory);
	memory = raw_fdinfo(self->ours.fd, "drm-total-memory");
	ASSERT_EQ(0, raw_buffer_create(self->ours.fd, 1 << 20, &buffer));
	EXPECT_EQ(memory + (1 << 20), raw_fdinfo(self->ours.fd, "drm-total-memory"));
	ASSERT_EQ(0, raw_buffer_destroy(self->ours.fd, &buffer));
	EXPECT_EQ(memory, raw_fdinfo(self->ours.fd, "drm-total-memory"));
}

TEST_HARNESS_MAIN
