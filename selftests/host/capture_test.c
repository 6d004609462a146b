// SPDX-License-Identifier: GPL-2.0-only
/* The capture file: what goes in comes out, and what is left of a cut, damaged or limited one. */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "expect.h"
#include "forge_log.h"
#include "kselftest_harness.h"
#include "capture_format.h"

static const struct forge_model model = { 7, 0x77, "net", 3 };
static const struct drm_npu_identity who = { .pid = 10, .tid = 11, .comm = "app" };

struct reading {
	struct npu_capture_info info;
	uint64_t first_id;
	uint64_t last_id;
	uint64_t unnamed; /* requests that lack their model, layers or range */
};

FIXTURE(capture)
{
	int fd;
	char path[32];
	struct npu_capture_writer *writer;
	struct npu_capture *reader;
};

FIXTURE_SETUP(capture)
{
	self->fd = memfd_create("capture", 0);
	ASSERT_GE(self->fd, 0);
	snprintf(self->path, sizeof(self->path), "/proc/self/fd/%d", self->fd);
}

FIXTURE_TEARDOWN(capture)
{
	npu_capture_writer_free(self->writer);
	npu_capture_close(self->reader);
	close(self->fd);
}

static int create(FIXTURE_DATA(capture) * self, uint64_t max_size)
{
	NPU_OPTS(npu_capture_opts, opts, .max_size = max_size, .overwrite = true);

	return npu_capture_create(self->path, &opts, &self->writer) ?:
		       forge_model(self->writer, &model);
}

static off_t file_size(const FIXTURE_DATA(capture) * self)
{
	return lseek(self->fd, 0, SEEK_END);
}

static int annotate(struct npu_capture_writer *writer, int kind, uint64_t time_ns, uint64_t id,
		    uint64_t parent, const char *text)
{
	struct drm_npu_annotation_record record = { {}, kind, 5, time_ns, id, 0, parent, 0, who };

	return forge_annotation(writer, record, text);
}

/* Its times are irregular, so that it does not compress to nothing. */
static struct forge_request request_number(uint64_t id)
{
	uint64_t noise = XXH3_64bits(&id, sizeof(id)), start = id * 1000000 + noise % 9999;

	return (struct forge_request){
		.model = &model,
		.who = who,
		.id = id,
		.range = 1,
		.step = id / 4,
		.submit_ns = start - 3000 - (noise >> 16) % 9999,
		.runs = { { start, start + (noise >> 32) % 99999 } },
	};
}

/* Requests 1 to @count, all inside one range, with a flush after each @per_chunk. */
static int add_requests(struct npu_capture_writer *writer, uint64_t count, uint64_t per_chunk)
{
	int err = annotate(writer, DRM_NPU_ANNOTATION_BEGIN, 1, 1, 0, "serve");

	for (uint64_t id = 1; id <= count && !err; id++) {
		struct forge_request request = request_number(id);

		err = forge_request(writer, &request);
		if (!err && id % per_chunk == 0)
			err = npu_capture_flush(writer);
	}
	return err;
}

static bool is_named(const struct npu_capture_event *event)
{
	return !strcmp(event->request->model_name, "net") && event->nr_tasks == 9 &&
	       !strcmp(npu_layer_map_row(event->layers, 0)->name, "layer0") && event->range &&
	       !strcmp(event->range->path, "serve");
}

static int read_all(const char *path, struct reading *reading)
{
	const struct npu_capture_event *event;
	struct npu_capture *capture;
	int result = npu_capture_open(path, &capture);

	*reading = (struct reading){};
	if (result)
		return result;
	while ((result = npu_capture_next(capture, &event)) > 0) {
		if (!event->request)
			continue;
		reading->last_id = event->request->result.id;
		reading->first_id = reading->first_id ?: reading->last_id;
		reading->unnamed += !is_named(event);
	}
	reading->info = *npu_capture_info(capture);
	npu_capture_close(capture);
	return result;
}

static void flip(int fd, off_t offset)
{
	char byte = 0;

	if (pread(fd, &byte, 1, offset) != 1 || pwrite(fd, &(char){ (char)~byte }, 1, offset) != 1)
		abort();
}

TEST_F(capture, gives_back_every_field)
{
	struct forge_request request = request_number(1);
	const struct drm_npu_request_record *want, *got;
	const struct npu_capture_event *event;

	request.cgroup = "/a/b";
	request.device = 3;
	request.step = UINT64_MAX;
	request.runs[1] = (struct drm_npu_run){ 5000000, 1ULL << 62 };
	want = forge_request_record(&request);
	ASSERT_EQ(0, create(self, 0));
	ASSERT_EQ(0, npu_capture_write(self->writer, &want->header));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	ASSERT_EQ(1, npu_capture_next(self->reader, &event));
	got = event->request;
	EXPECT_EQ(0, npu_record_check(&got->header, got->header.size));
	EXPECT_EQ(0,
		  memcmp(&want->flags, &got->flags, (char *)&want->cgroup - (char *)&want->flags));
	EXPECT_EQ(0, memcmp(&want->result, &got->result, sizeof(want->result)));
	EXPECT_STREQ("/a/b", npu_record_text(&got->header, &got->cgroup));
	ASSERT_EQ(2, got->runs.count);
	EXPECT_EQ(0, memcmp(request.runs, npu_record_element(&got->header, &got->runs, 0),
			    sizeof(request.runs)));
	ASSERT_EQ(9, event->nr_tasks);
	EXPECT_EQ(0, memcmp(npu_record_element(&want->header, &want->tasks, 0), event->tasks,
			    9 * sizeof(*event->tasks)));
	EXPECT_EQ(260,
		  npu_capture_layer_costs(self->reader)[1].counters.v[NPU_COUNTER_BUSY_CYCLES]);
	EXPECT_EQ(0, npu_capture_next(self->reader, &event));
	EXPECT_TRUE(npu_capture_info(self->reader)->complete);
}

TEST_F(capture, stores_tasks_once)
{
	ASSERT_EQ(0, create(self, 0));
	ASSERT_EQ(0, add_requests(self->writer, 5000, 1000));
	EXPECT_LT(file_size(self), 5000 * 40);
}

TEST_F(capture, keeps_tasks_that_differ_across_segments)
{
	struct forge_model wide = { 8, 0x88, "wide", FORGE_MAX_LAYERS };
	const struct npu_capture_event *event;
	const uint32_t count = 2000; /* over 16 MiB of definitions */

	ASSERT_EQ(0, create(self, 0));
	ASSERT_EQ(0, forge_model(self->writer, &wide));
	for (wide.extra_cycles = 0; wide.extra_cycles < count; wide.extra_cycles++) {
		struct forge_request request = request_number(wide.extra_cycles + 1);

		request.model = &wide;
		ASSERT_EQ(0, forge_request(self->writer, &request));
	}
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	for (uint32_t i = 0; i < count; i++) {
		ASSERT_EQ(1, npu_capture_next(self->reader, &event));
		ASSERT_EQ(6460 + i, npu_capture_layer_costs(self->reader)[FORGE_MAX_LAYERS - 1]
					    .counters.v[NPU_COUNTER_BUSY_CYCLES]);
	}
}

TEST_F(capture, pairs_and_names_ranges)
{
	struct forge_request request = request_number(1);
	const struct {
		const char *path;
		uint64_t begin_ns, end_ns;
		bool unfinished;
	} want[] = {
		{ "outer/by number", 20, 30 },
		{ "(unknown)/orphan", 40, 40 },
		/* The last sign of its thread is that it collects the request. */
		{ "outer", 10, request.runs[0].end_ns + 5000, true },
	};
	const struct npu_capture_event *event;

	ASSERT_EQ(0, create(self, 0));
	annotate(self->writer, DRM_NPU_ANNOTATION_NAME, 1, 0, 0, "by number");
	annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 10, 2, 0, "outer");
	/* Repeated for a second recorder. */
	annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 10, 2, 0, "outer");
	annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 20, 1, 2, NULL);
	annotate(self->writer, DRM_NPU_ANNOTATION_END, 30, 1, 2, NULL);
	annotate(self->writer, DRM_NPU_ANNOTATION_POINT, 40, 0, 99, "orphan");
	annotate(self->writer, DRM_NPU_ANNOTATION_END, 50, 99, 0, NULL);
	/* It retires after its range has ended. */
	forge_request(self->writer, &request);
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	for (size_t i = 0; i < ARRAY_SIZE(want); i++) {
		ASSERT_EQ(1, npu_capture_next(self->reader, &event));
		if (i == 2) {
			ASSERT_EQ(NPU_CAPTURE_REQUEST, event->kind);
			EXPECT_STREQ("outer/by number", event->range->path);
			ASSERT_EQ(1, npu_capture_next(self->reader, &event));
		}
		EXPECT_STREQ(want[i].path, event->range->path);
		EXPECT_EQ(want[i].begin_ns, event->begin_ns);
		EXPECT_EQ(want[i].end_ns, event->end_ns);
		EXPECT_EQ(want[i].unfinished, event->unfinished);
	}
	EXPECT_EQ(0, npu_capture_next(self->reader, &event));
}

/* The next request, as "path range step". */
static const char *next_place(struct npu_capture *reader)
{
	const struct npu_capture_event *event;
	static char text[64];

	do {
		if (npu_capture_next(reader, &event) <= 0)
			return "the end";
	} while (!event->request);
	snprintf(text, sizeof(text), "%s %llu %llu", event->range ? event->range->path : "-",
		 event->request->range, event->request->step);
	return text;
}

static int add_job(struct npu_capture_writer *writer, uint32_t tid, uint64_t submit_ns)
{
	struct forge_request job = { .who = who,
				     .submit_ns = submit_ns,
				     .runs = { { submit_ns, 1000000 } } };

	job.who.tid = tid;
	return forge_request(writer, &job);
}

TEST_F(capture, a_job_gets_the_range_and_step_that_its_thread_was_in)
{
	const struct {
		uint32_t tid;
		uint64_t submit_ns;
		const char *place;
	} jobs[] = {
		{ 11, 5, "- 0 0" },	 { 11, 15, "frame 1 0" },
		{ 11, 25, "frame 1 7" }, { 11, 35, "frame/infer 2 7" },
		{ 12, 35, "- 0 0" },	 { 11, 45, "frame 1 7" },
		{ 11, 55, "- 0 7" },	 { 11, 65, "- 0 7" },
	};

	/* All the jobs end after the thread has moved on. */
	ASSERT_EQ(0, create(self, 0));
	annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 10, 1, 0, "frame");
	annotate(self->writer, DRM_NPU_ANNOTATION_STEP, 20, 7, 0, NULL);
	annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 30, 2, 1, "infer");
	annotate(self->writer, DRM_NPU_ANNOTATION_END, 40, 2, 1, NULL);
	annotate(self->writer, DRM_NPU_ANNOTATION_END, 50, 1, 0, NULL);
	annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 60, 3, 0, "npu:wait");
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		ASSERT_EQ(0, add_job(self->writer, jobs[i].tid, jobs[i].submit_ns));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		EXPECT_STREQ(jobs[i].place, next_place(self->reader));
}

TEST_F(capture, a_job_older_than_its_threads_history_has_an_unknown_range)
{
	ASSERT_EQ(0, create(self, 0));
	for (uint64_t id = 1; id <= 5000; id++) {
		annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 10 * id, id, 0, "frame");
		annotate(self->writer, DRM_NPU_ANNOTATION_END, 10 * id + 5, id, 0, NULL);
	}
	ASSERT_EQ(0, add_job(self->writer, who.tid, 11));
	ASSERT_EQ(0, add_job(self->writer, who.tid, 30001));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	EXPECT_STREQ("(unknown) 0 0", next_place(self->reader));
	EXPECT_STREQ("frame 3000 0", next_place(self->reader));
}

TEST_F(capture, gives_back_a_job_with_its_device)
{
	struct forge_request job = { .who = who,
				     .id = 3,
				     .device = 40,
				     .submit_ns = 5,
				     .runs = { { 10, 90 } },
				     .busy_ns = 30 };
	const struct drm_npu_request_record *want = forge_request_record(&job);
	NPU_OPTS(npu_capture_opts, opts, .filtered = true);
	const struct npu_capture_event *event;

	ASSERT_NPU_OK(npu_capture_create_fd(self->fd, "it", &opts, &self->writer));
	ASSERT_EQ(0, forge_source(self->writer, 40, DRM_NPU_TIME_OCCUPANCY, 1, 0, 0));
	ASSERT_EQ(0, forge_source(self->writer, 0, DRM_NPU_TIME_DEVICE, 1, 0, 0));
	ASSERT_EQ(0, npu_capture_write(self->writer, &want->header));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	EXPECT_TRUE(npu_capture_info(self->reader)->filtered);
	EXPECT_FALSE(npu_capture_info(self->reader)->no_cgroups);
	for (int i = 0; i < 3; i++)
		ASSERT_EQ(1, npu_capture_next(self->reader, &event));
	ASSERT_EQ(NPU_CAPTURE_REQUEST, event->kind);
	EXPECT_EQ(0, memcmp(&want->result, &event->request->result, sizeof(want->result)));
	EXPECT_EQ(FORGE_JOB_COUNTERS, event->request->counter_mask);
	EXPECT_EQ(0, event->nr_tasks);
	EXPECT_EQ(1, npu_layer_map_nr_rows(event->layers));
	EXPECT_STREQ("dri/renderD136", event->source->node);
	EXPECT_EQ(DRM_NPU_TIME_OCCUPANCY, event->source->time_kind);

	EXPECT_STREQ("npu", npu_capture_source(self->reader, 0)->driver);
	EXPECT_EQ(1000, npu_capture_source(self->reader, 0)->target.clock_mhz);
	EXPECT_EQ(FORGE_JOB_COUNTERS, npu_capture_source(self->reader, 1)->counter_mask);
	EXPECT_EQ(NULL, npu_capture_source(self->reader, 2));
}

TEST_F(capture, totals_give_each_rise_and_skip_idle_readings)
{
	const uint64_t want[][3] = { { 100, 100, 0 },  { 100, 200, 60 },  { 200, 900, 0 },
				     { 900, 1000, 5 }, { 1100, 1100, 0 }, { 1100, 1200, 0 } };
	struct drm_npu_source successor = {
		.index = 2, .serial = 99, .driver = "next", .totals.time_ns = 1100
	};
	const struct npu_capture_event *event;

	ASSERT_EQ(0, create(self, 0));
	forge_source(self->writer, 2, DRM_NPU_TIME_JOB, 100, 7, 5000);
	for (uint64_t time_ns = 200; time_ns <= 900; time_ns += 100)
		forge_source(self->writer, 2, DRM_NPU_TIME_JOB, time_ns, 9, 5060);
	forge_source(self->writer, 2, DRM_NPU_TIME_JOB, 1000, 10, 5065);
	successor.totals.counters.v[NPU_COUNTER_BUSY_NS] = 9000;
	npu_capture_write_source(self->writer, &successor, sizeof(successor));
	successor.totals.time_ns = 1200;
	npu_capture_write_source(self->writer, &successor, sizeof(successor));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	for (int pass = 0; pass < 2; pass++, npu_capture_rewind(self->reader)) {
		for (size_t i = 0; i < ARRAY_SIZE(want); i++) {
			ASSERT_EQ(1, npu_capture_next(self->reader, &event));
			ASSERT_EQ(NPU_CAPTURE_TOTALS, event->kind);
			EXPECT_EQ(want[i][0], event->begin_ns);
			EXPECT_EQ(want[i][1], event->end_ns);
			EXPECT_EQ(want[i][2], event->counters->v[NPU_COUNTER_BUSY_NS]);
			EXPECT_STREQ(i < 4 ? "followed" : "next", event->source->driver);
		}
		EXPECT_EQ(0, npu_capture_next(self->reader, &event));
	}
}

/* The address sanitiser has an allocator of its own. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak)); /* NOLINT */

static size_t heap_bytes(void)
{
	return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() :
							 mallinfo2().uordblks;
}

TEST_F(capture, models_that_come_and_go_take_no_more_memory)
{
	struct forge_model passing = { .name = "passing", .nr_layers = 16 };
	const uint64_t count = 3 * DRM_NPU_READER_MODELS;
	size_t start = heap_bytes(), settled = 0;
	const struct npu_capture_event *event;
	uint64_t last_id = 0;

	ASSERT_EQ(0, create(self, 256 << 10));
	ASSERT_EQ(0, forge_source(self->writer, 0, DRM_NPU_TIME_DEVICE, 1, 0, 0));
	for (uint64_t id = 1; id <= count; id++) {
		struct forge_request request = request_number(id);

		/* The fixture's model runs just often enough for the log not to describe it again. */
		if (id % DRM_NPU_READER_MODELS) {
			passing.id = passing.hash = 100 + id;
			request.model = &passing;
			ASSERT_EQ(0, forge_model(self->writer, &passing));
		}
		ASSERT_EQ(0, forge_request(self->writer, &request));
		settled = id == DRM_NPU_READER_MODELS ? heap_bytes() : settled;
	}
	EXPECT_LT(heap_bytes() - start, (settled - start) * 5 / 4);
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, npu_capture_open(self->path, &self->reader));
	while (npu_capture_next(self->reader, &event) > 0) {
		if (!event->request)
			continue;
		ASSERT_STREQ("layer0", npu_layer_map_row(event->layers, 0)->label);
		ASSERT_NE(NULL, event->source);
		last_id = event->request->result.id;
	}
	EXPECT_EQ(count, last_id);
	EXPECT_LT(0, npu_capture_info(self->reader)->aged_out_requests);
}

TEST_F(capture, cut_at_any_byte_opens_or_is_refused)
{
	uint64_t longer = 12, distinct = 0;
	struct reading reading;

	ASSERT_EQ(0, create(self, 0));
	ASSERT_EQ(0, add_requests(self->writer, 12, 4));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));
	for (off_t size = file_size(self) - 1; size >= 0; size--) {
		ASSERT_EQ(0, ftruncate(self->fd, size));
		if (size < sizeof(struct capture_header)) {
			ASSERT_EQ(size ? -EBADMSG : -ENOEXEC, read_all(self->path, &reading));
			continue;
		}
		ASSERT_EQ(0, read_all(self->path, &reading));
		ASSERT_FALSE(reading.info.complete || reading.info.damaged || reading.unnamed);
		ASSERT_EQ(reading.last_id, reading.info.requests);
		ASSERT_TRUE(reading.last_id == longer || reading.last_id == longer - 4);
		distinct += reading.last_id != longer;
		longer = reading.last_id;
	}
	EXPECT_EQ(3, distinct);
}

TEST_F(capture, any_changed_byte_is_noticed)
{
	struct reading reading;

	ASSERT_EQ(0, create(self, 0));
	ASSERT_EQ(0, add_requests(self->writer, 12, 4));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));
	for (off_t offset = 0; offset < file_size(self); offset++) {
		flip(self->fd, offset);
		if (offset < sizeof(struct capture_header)) {
			ASSERT_GT(0, read_all(self->path, &reading));
		} else {
			ASSERT_EQ(0, read_all(self->path, &reading));
			ASSERT_TRUE(reading.info.damaged || !reading.info.complete);
			ASSERT_EQ(12, reading.info.requests + reading.info.damaged_requests);
		}
		flip(self->fd, offset);
	}
}

TEST_F(capture, reading_resumes_after_damage)
{
	struct reading reading;

	/* A size limit makes for short segments. */
	ASSERT_EQ(0, create(self, 256 << 10));
	ASSERT_EQ(0, add_requests(self->writer, 5000, 100));
	ASSERT_EQ(0, npu_capture_finish(self->writer, 0));
	flip(self->fd, file_size(self) / 3);

	ASSERT_EQ(0, read_all(self->path, &reading));
	EXPECT_TRUE(reading.info.damaged);
	EXPECT_EQ(1, reading.first_id);
	EXPECT_EQ(5000, reading.last_id);
	EXPECT_LT(0, reading.info.damaged_requests);
	EXPECT_EQ(5000, reading.info.requests + reading.info.damaged_requests);
	EXPECT_EQ(0, reading.unnamed);
}

TEST_F(capture, size_limit_keeps_the_newest_with_their_names)
{
	struct reading reading;

	ASSERT_EQ(0, create(self, NPU_CAPTURE_MIN_SIZE));
	ASSERT_EQ(0, annotate(self->writer, DRM_NPU_ANNOTATION_BEGIN, 1, 1, 0, "serve"));
	for (uint64_t id = 1; id <= 20000; id++) {
		struct forge_request request = request_number(id);

		ASSERT_EQ(0, forge_request(self->writer, &request));
		if (id % 331)
			continue;

		/* As if the recorder were killed here. */
		ASSERT_EQ(0, npu_capture_flush(self->writer));
		ASSERT_LE(file_size(self), NPU_CAPTURE_MIN_SIZE);
		ASSERT_EQ(0, read_all(self->path, &reading));
		ASSERT_EQ(id, reading.last_id);
		ASSERT_EQ(reading.first_id - 1, reading.info.aged_out_requests);
		ASSERT_EQ(id, reading.info.requests + reading.info.aged_out_requests);
		ASSERT_FALSE(reading.info.damaged || reading.unnamed);
		ASSERT_TRUE(reading.info.requests == id || reading.info.requests > 1000);
	}
	EXPECT_LT(10000, reading.info.aged_out_requests);
}

TEST_F(capture, failed_write_leaves_the_complete_chunks)
{
	struct rlimit old, limit;
	struct reading reading;
	int err;

	ASSERT_EQ(0, create(self, 0));
	signal(SIGXFSZ, SIG_IGN);
	ASSERT_EQ(0, getrlimit(RLIMIT_FSIZE, &old));
	limit = (struct rlimit){ 10000, old.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &limit));
	err = add_requests(self->writer, 5000, 50);
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &old));
	EXPECT_EQ(-EFBIG, err);
	EXPECT_EQ(-EFBIG, npu_capture_finish(self->writer, 0));

	ASSERT_EQ(0, read_all(self->path, &reading));
	EXPECT_FALSE(reading.info.complete || reading.info.damaged);
	EXPECT_LT(0, reading.info.requests);
	EXPECT_EQ(npu_capture_writer_info(self->writer)->requests, reading.info.requests);
}

TEST_F(capture, is_not_overwritten)
{
	struct npu_capture_writer *second;

	ASSERT_EQ(0, create(self, 0));
	EXPECT_EQ(-EEXIST, npu_capture_create(self->path, NULL, &second));
	EXPECT_EQ(sizeof(struct capture_header), file_size(self));
}

TEST_F(capture, replaces_a_public_file_with_a_private_one_or_leaves_it)
{
	NPU_OPTS(npu_capture_opts, opts, .overwrite = true, .max_size = 1);
	char path[] = "/tmp/capture_test.XXXXXX";
	int old = mkstemp(path);
	struct stat st;

	ASSERT_EQ(3, write(old, "old", 3));
	ASSERT_EQ(0, fchmod(old, 0644));
	EXPECT_EQ(-EINVAL, npu_capture_create(path, &opts, &self->writer));
	EXPECT_TRUE(!stat(path, &st) && st.st_size == 3);

	opts.max_size = 0;
	EXPECT_EQ(0, npu_capture_create(path, &opts, &self->writer));
	EXPECT_TRUE(!stat(path, &st) && (st.st_mode & 0777) == 0600);
	/* Whoever had the old file open reads nothing of the new. */
	EXPECT_EQ(3, lseek(old, 0, SEEK_END));
	close(old);
	unlink(path);
}

TEST_F(capture, newer_minor_version_opens_and_newer_major_does_not)
{
	struct capture_header header;
	struct reading reading;

	ASSERT_EQ(0, create(self, 0));
	ASSERT_EQ(0, add_requests(self->writer, 4, 4));
	ASSERT_EQ(sizeof(header), pread(self->fd, &header, sizeof(header), 0));
	header.minor++;
	header.checksum = header_checksum(&header, 0);
	ASSERT_EQ(sizeof(header), pwrite(self->fd, &header, sizeof(header), 0));
	ASSERT_EQ(0, read_all(self->path, &reading));
	EXPECT_EQ(4, reading.info.requests);

	header.major++;
	ASSERT_EQ(sizeof(header), pwrite(self->fd, &header, sizeof(header), 0));
	EXPECT_EQ(-EOPNOTSUPP, read_all(self->path, &reading));
	EXPECT_NE(NULL, strstr(npu_last_error(), "version 2.2"));
}

TEST_HARNESS_MAIN
