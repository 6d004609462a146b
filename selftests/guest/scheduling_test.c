// SPDX-License-Identifier: GPL-2.0-only
/* Priorities, preemption, fairness, cancelling and deadlines. */
#include <sys/capability.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "loaded.h"
#include "model_case.h"
#include "two_clients.h"

#define LOW    DRM_NPU_PRIORITY_LOW
#define NORMAL DRM_NPU_PRIORITY_NORMAL
#define HIGH   DRM_NPU_PRIORITY_HIGH

#define NOBODY	      65534
#define SRAM_BYTES    (1 << 20)
#define SAMPLE_FOLDER "selftests/models/sample_resnet"

static struct drm_npu_request at(struct drm_npu_request request, enum drm_npu_priority priority)
{
	request.priority = priority;
	return request;
}

static bool same_work(const struct drm_npu_result *a, const struct drm_npu_result *b)
{
	return !memcmp(a->counters.v, b->counters.v, NPU_NR_TASK_COUNTERS * sizeof(__u64));
}

/* A model that overwrites all of SRAM. */
static uint64_t scribbler(int fd)
{
	struct npu_task fill;

	npu_task_init_fill(&fill, 0, 0x5a, SRAM_BYTES);
	return raw_model_create(fd, raw_model_args("scribbler", &fill, 1, SRAM_BYTES));
}

static int64_t busy_ns(int fd)
{
	return raw_fdinfo(fd, "drm-engine-npu");
}

TEST_F(npu, high_priority_takes_cap_sys_nice_and_nothing_else)
{
	cap_t nice = cap_from_text("cap_sys_nice=ep"), none = cap_init();

	ASSERT_EQ(0, prctl(PR_SET_KEEPCAPS, 1));
	if (!fork()) {
		bool granted, refused;

		granted = !setuid(NOBODY) && !cap_set_proc(nice) &&
			  raw_submit_at(self->fd, self->empty, HIGH);
		refused = !cap_set_proc(none) && !raw_submit_at(self->fd, self->empty, HIGH) &&
			  errno == EACCES;
		_exit(!granted || !refused || !raw_submit_at(self->fd, self->empty, NORMAL));
	}
	EXPECT_EQ(0, status_of_child(-1));
}

TEST_F(npu, higher_priority_starts_first)
{
	uint64_t model = raw_model_long(self->other, 300), ids[DRM_NPU_NR_PRIORITIES];
	struct drm_npu_result results[DRM_NPU_NR_PRIORITIES];

	raw_set_parameter("starvation_ms", PATIENCE_MS);
	ASSERT_NE(0, raw_hold(self->fd, at(raw_request(self->empty), HIGH), 0));
	for (int priority = LOW; priority <= HIGH; priority++)
		ids[priority] = raw_submit_at(self->other, model, priority);
	ASSERT_EQ(0, raw_release(self->fd));

	for (int priority = LOW; priority <= HIGH; priority++)
		ASSERT_EQ(0, raw_wait(self->other, ids[priority], &results[priority]));
	EXPECT_LE(results[HIGH].end_ns, results[NORMAL].start_ns);
	EXPECT_LE(results[NORMAL].end_ns, results[LOW].start_ns);
}

TEST_F(npu, preempted_request_gives_the_same_output_and_counters)
{
	/* By the manual: a save and a restore of 512 bytes and the SRAM in use, and a refill. */
	const uint32_t bytes = 65536,
		       transfer = 16 + howmany(512 + bytes + RAW_IDLE_SRAM_BYTES, 16);
	const uint32_t least = 2 * transfer + 32 + 32, drain = RAW_TASK_US * 1000;
	struct drm_npu_result alone, preempted, urgent;
	uint64_t model = scribbler(self->other);
	struct raw_copy copy;

	raw_set_parameter("starvation_ms", PATIENCE_MS);
	ASSERT_EQ(0, raw_copy_init(self->fd, bytes, 10 * RAW_TASK_US, &copy));
	ASSERT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, copy.request, &alone));
	ASSERT_TRUE(raw_copy_arrived(&copy));
	EXPECT_EQ(0, RAW_COUNTER(alone, PREEMPTIONS));

	for (int priority = LOW; priority < HIGH; priority++) {
		int64_t cycles = raw_fdinfo(self->fd, "drm-cycles-npu");
		uint64_t id = raw_hold(self->fd, at(copy.request, priority), 5), urgent_id;

		ASSERT_TRUE(RAW_EVENTUALLY(raw_fdinfo(self->fd, "drm-cycles-npu") > cycles));
		urgent_id = raw_submit_at(self->other, model, priority + 1);
		ASSERT_EQ(0, raw_release(self->fd));
		ASSERT_EQ(0, raw_wait(self->other, urgent_id, &urgent));
		ASSERT_EQ(0, raw_wait(self->fd, id, &preempted));

		EXPECT_EQ(DRM_NPU_STATUS_OK, preempted.status);
		EXPECT_TRUE(raw_copy_arrived(&copy));
		EXPECT_TRUE(same_work(&alone, &preempted));
		EXPECT_EQ(1, RAW_COUNTER(preempted, PREEMPTIONS));
		EXPECT_GE(RAW_COUNTER(preempted, PREEMPT_CYCLES), least);
		EXPECT_LE(RAW_COUNTER(preempted, PREEMPT_CYCLES), least + drain);
		EXPECT_LT(preempted.start_ns, urgent.start_ns);
		EXPECT_GT(preempted.end_ns, urgent.end_ns);
		/* The time that it stood aside is not its own. */
		EXPECT_LE(RAW_COUNTER(preempted, BUSY_NS) + RAW_COUNTER(urgent, BUSY_NS),
			  preempted.end_ns - preempted.start_ns);
	}
}

struct interrupted {
	struct loaded loaded;
	int other;
	uint64_t scribbler;
	uint32_t task;
};

/* A model_run_fn under which the request is preempted, by &interrupted.task at the latest. */
static int run_interrupted(void *context, const void *inputs, void *outputs)
{
	struct interrupted *run = context;
	struct npu_request *request = run->loaded.request;
	int fd = npu_device_fd(run->loaded.device);
	int64_t cycles = raw_fdinfo(fd, "drm-cycles-npu");
	uint64_t id;

	if (npu_request_set_input(request, 0, inputs, model_input_bytes(run->loaded.model)) ||
	    raw_hook(fd, NPU_HOOK_HANG, run->task) || npu_request_submit(request) ||
	    !RAW_EVENTUALLY(raw_fdinfo(fd, "drm-cycles-npu") > cycles))
		return -EIO;
	id = raw_submit_at(run->other, run->scribbler, HIGH);
	if (raw_release(fd) || raw_status(run->other, id) ||
	    npu_request_wait(request, RAW_PATIENCE_NS))
		return -EIO;
	return npu_request_get_output(request, 0, outputs, model_output_bytes(run->loaded.model));
}

TEST_F(npu, preempted_network_gives_the_reference_bytes)
{
	struct interrupted run = { .other = self->other, .scribbler = scribbler(self->other) };
	struct drm_npu_result alone;
	struct drm_npu_info info;

	ASSERT_EQ(0, raw_info(self->fd, &info));
	ASSERT_NPU_OK(loaded_open(&run.loaded, info.index, "sample_resnet", NULL));
	ASSERT_NPU_OK(npu_request_run(run.loaded.request));
	alone = *npu_request_result(run.loaded.request);

	for (int quarter = 1; quarter < 4; quarter++) {
		const struct drm_npu_result *result;

		run.task = RAW_COUNTER(alone, TASKS) * quarter / 4;
		ASSERT_NPU_OK(model_case_compare_with(run.loaded.model, SAMPLE_FOLDER,
						      run_interrupted, &run));
		result = npu_request_result(run.loaded.request);
		EXPECT_GE(RAW_COUNTER(*result, PREEMPTIONS), 1);
		EXPECT_TRUE(same_work(&alone, result));
	}
}

TEST_F(npu, low_and_normal_are_not_starved)
{
	uint64_t model = raw_model_long(self->other, 10000), low, normal;
	uint64_t hog = raw_submit_at(self->fd, raw_model_endless(self->fd), HIGH);
	struct drm_npu_result result;

	ASSERT_TRUE(raw_wait_for_progress(self->fd));
	low = raw_submit_at(self->other, model, LOW);
	normal = raw_submit_at(self->other, model, NORMAL);
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->other, normal));
	ASSERT_EQ(0, raw_wait(self->other, low, &result));
	EXPECT_EQ(DRM_NPU_STATUS_OK, result.status);
	EXPECT_GE(RAW_COUNTER(result, QUEUE_NS), 100 * RAW_MS);
	EXPECT_TRUE(in_flight(self->fd, hog));
}

TEST_F(npu, short_request_does_not_wait_for_a_long_equal)
{
	uint64_t hog = raw_submit_at(self->fd, raw_model_endless(self->fd), NORMAL);

	ASSERT_TRUE(raw_wait_for_progress(self->fd));
	for (int i = 0; i < 10; i++)
		EXPECT_EQ(DRM_NPU_STATUS_OK,
			  raw_run(self->other, raw_request(self->other_empty), NULL));
	EXPECT_TRUE(in_flight(self->fd, hog));
}

struct stream {
	uint32_t us; /* 0 for one endless request */
	uint32_t depth;
	int fd;
	uint64_t model;
	uint32_t queued;
};

static bool stream_top_up(struct stream *stream)
{
	struct drm_npu_result result;

	while (raw_wait_many(stream->fd, 0, 0, &result, 1) == 1)
		stream->queued--;
	for (; stream->queued < stream->depth; stream->queued++) {
		if (!raw_submit_at(stream->fd, stream->model, NORMAL))
			return false;
	}
	return true;
}

/* A stall of the host is charged to one client and then made up for, so wait for even shares. */
static bool shares_are_even(struct stream *streams, size_t count)
{
	int64_t least = INT64_MAX, most = 0;

	for (struct stream *stream = streams; stream < streams + count; stream++) {
		int64_t share = busy_ns(stream->fd);

		if (!stream_top_up(stream))
			return false;
		least = MIN(least, share);
		most = MAX(most, share);
	}
	return least > 150 * RAW_MS && most < least + least / 5;
}

TEST_F(npu, equals_share_the_device_however_deep_or_long_their_work)
{
	/* Each has a second's work or more queued, so none runs dry on a slow guest. */
	struct stream streams[] = {
		{ .us = 500000, .depth = 2 },
		{ .us = 25000, .depth = 64 },
		{ .us = 5000, .depth = 200 },
		{ .us = 0, .depth = 1 },
	}, *end = streams + ARRAY_SIZE(streams), *stream;

	for (stream = streams; stream < end; stream++) {
		stream->fd = raw_open(0);
		stream->model = stream->us ? raw_model_long(stream->fd, stream->us) :
					     raw_model_endless(stream->fd);
	}
	ASSERT_NE(0, raw_hold(self->fd, at(raw_request(self->empty), HIGH), 0));
	for (stream = streams; stream < end; stream++)
		ASSERT_TRUE(stream_top_up(stream));
	ASSERT_EQ(0, raw_release(self->fd));

	EXPECT_TRUE(RAW_EVENTUALLY(shares_are_even(streams, ARRAY_SIZE(streams))));
	for (stream = streams; stream < end; stream++)
		TH_LOG("%u us at depth %u had %lld ms", stream->us, stream->depth,
		       (long long)(busy_ns(stream->fd) / RAW_MS));
}

TEST_F(npu, cancel_stops_a_running_request_and_counts_its_finished_tasks)
{
	uint64_t id = raw_submit_at(self->fd, raw_model_endless(self->fd), NORMAL);
	uint64_t next = raw_submit_at(self->fd, self->empty, NORMAL);
	struct drm_npu_result result;

	ASSERT_TRUE(raw_wait_for_progress(self->fd));
	EXPECT_EQ(1, raw_cancel(self->fd, id));
	ASSERT_EQ(0, raw_wait(self->fd, id, &result));
	EXPECT_EQ(DRM_NPU_STATUS_CANCELLED, result.status);
	EXPECT_GT(RAW_COUNTER(result, TASKS), 0);
	EXPECT_LT(RAW_COUNTER(result, TASKS), RAW_ENDLESS_TASKS);
	EXPECT_EQ(1, RAW_COUNTER(result, REQUESTS));
	EXPECT_EQ(1, RAW_COUNTER(result, ERRORS));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, next));
}

TEST_F(npu, cancelled_request_never_runs_and_keeps_its_place)
{
	struct drm_npu_result result;
	struct raw_copy copy;
	uint64_t ids[3];

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &copy));
	ids[0] = raw_hold(self->fd, raw_request(self->empty), 0);
	ids[1] = raw_submit(self->fd, copy.request);
	ids[2] = raw_submit_at(self->fd, self->empty, NORMAL);
	EXPECT_EQ(1, raw_cancel(self->fd, ids[1]));
	EXPECT_EQ(0, raw_cancel(self->fd, ids[1]));
	EXPECT_TRUE(in_flight(self->fd, ids[1]));
	ASSERT_EQ(0, raw_release(self->fd));

	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, raw_wait(self->fd, 0, &result));
		EXPECT_EQ(ids[i], result.id);
		EXPECT_EQ(i == 1 ? DRM_NPU_STATUS_CANCELLED : DRM_NPU_STATUS_OK, result.status);
	}
	EXPECT_EQ(0, copy.output.data[0]);
}

TEST_F(npu, cancel_stops_a_preempted_request_without_resuming_it)
{
	uint64_t endless = raw_model_endless(self->other);
	uint64_t id = raw_submit_at(self->fd, raw_model_endless(self->fd), LOW), hog;
	struct drm_npu_result result;

	raw_set_parameter("starvation_ms", PATIENCE_MS);
	ASSERT_TRUE(raw_wait_for_progress(self->fd));
	hog = raw_submit_at(self->other, endless, HIGH);
	ASSERT_TRUE(RAW_EVENTUALLY(busy_ns(self->other) > 0));

	EXPECT_EQ(1, raw_cancel(self->fd, id));
	ASSERT_EQ(0, raw_wait(self->fd, id, &result));
	EXPECT_EQ(DRM_NPU_STATUS_CANCELLED, result.status);
	EXPECT_EQ(1, RAW_COUNTER(result, PREEMPTIONS));
	EXPECT_GT(RAW_COUNTER(result, TASKS), 0);
	EXPECT_TRUE(in_flight(self->other, hog));
}

TEST_F(npu, cancel_all_spares_other_clients)
{
	uint64_t endless = raw_model_endless(self->fd), spared;
	struct raw_copy copy;

	ASSERT_EQ(0, raw_copy_init(self->other, PAGE, 1000, &copy));
	for (int i = 0; i < 6; i++)
		ASSERT_NE(0, raw_submit_at(self->fd, endless, i % DRM_NPU_NR_PRIORITIES));
	spared = raw_submit(self->other, copy.request);

	EXPECT_EQ(6, raw_cancel(self->fd, 0));
	for (int i = 0; i < 6; i++)
		EXPECT_EQ(DRM_NPU_STATUS_CANCELLED, raw_status(self->fd, 0));
	EXPECT_EQ(0, raw_cancel(self->fd, 0));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->other, spared));
	EXPECT_TRUE(raw_copy_arrived(&copy));
}

TEST_F(npu, deadline_stops_a_running_request)
{
	struct drm_npu_request request = raw_request(raw_model_endless(self->fd));
	struct drm_npu_result result;
	uint64_t allowed_ns = 50 * RAW_MS;

	/* On a loaded machine, a near deadline can pass before the request has started. */
	do {
		request.deadline_ns = raw_now() + allowed_ns;
		ASSERT_EQ(DRM_NPU_STATUS_DEADLINE, raw_run(self->fd, request, &result));
		EXPECT_GE(result.end_ns + RAW_MS, request.deadline_ns);
		allowed_ns *= 2;
	} while (!RAW_COUNTER(result, TASKS));
	EXPECT_LT(RAW_COUNTER(result, TASKS), RAW_ENDLESS_TASKS);
}

TEST_F(npu, deadline_ends_a_request_that_has_not_started)
{
	struct drm_npu_request request = raw_request(raw_model_long(self->other, 100));
	const uint64_t deadlines[] = { 1, raw_now() + 50 * RAW_MS };
	struct drm_npu_result result;

	ASSERT_NE(0, raw_hold(self->fd, raw_request(self->empty), 0));
	for (size_t i = 0; i < ARRAY_SIZE(deadlines); i++) {
		request.deadline_ns = deadlines[i];
		EXPECT_EQ(DRM_NPU_STATUS_DEADLINE, raw_run(self->other, request, &result));
		EXPECT_EQ(0, RAW_COUNTER(result, BUSY_NS));
		EXPECT_GE(result.end_ns, deadlines[i]);
	}
}

TEST_F(npu, distant_deadline_does_nothing)
{
	const uint64_t deadlines[] = { raw_now() + 2 * RAW_PATIENCE_NS, INT64_MAX, UINT64_MAX };
	struct drm_npu_request request = raw_request(raw_model_long(self->fd, 1000));

	for (size_t i = 0; i < ARRAY_SIZE(deadlines); i++) {
		request.deadline_ns = deadlines[i];
		EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(self->fd, request, NULL));
	}
}

TEST_F(npu, totals_and_fdinfo_are_the_sum_of_the_results_through_it_all)
{
	struct drm_npu_request request = raw_request(raw_model_long(self->fd, 2000));
	struct drm_npu_totals before, after;
	struct drm_npu_result result, sum = {};

	ASSERT_EQ(0, raw_totals(self->fd, &before));
	for (int i = 0; i < 60; i++) {
		uint64_t id;

		request.deadline_ns = i % 7 ? 0 : raw_now() + 3 * RAW_MS;
		id = raw_submit(self->fd, at(request, i % DRM_NPU_NR_PRIORITIES));
		raw_sleep(300 * RAW_US);
		if (i % 5 == 0)
			raw_cancel(self->fd, id);
	}
	while (!raw_wait(self->fd, 0, &result)) {
		for (int i = 0; i < NPU_NR_COUNTERS; i++)
			sum.counters.v[i] += result.counters.v[i];
	}

	ASSERT_EQ(0, raw_totals(self->fd, &after));
	EXPECT_EQ(60, RAW_COUNTER(sum, REQUESTS));
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		EXPECT_EQ(sum.counters.v[i], after.counters.v[i] - before.counters.v[i]);
	EXPECT_EQ(RAW_COUNTER(sum, BUSY_NS), busy_ns(self->fd));
	EXPECT_EQ(RAW_COUNTER(sum, BUSY_CYCLES), raw_fdinfo(self->fd, "drm-cycles-npu"));
}

TEST_HARNESS_MAIN
