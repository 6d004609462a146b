// SPDX-License-Identifier: GPL-2.0-only
/* Batches, waiting, polling, reserved IDs and fences. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>

#include "two_clients.h"

#define BIG_POINT  (5ULL << 32)
#define NR_THREADS 4

#define WAITS(handle, point)   ((struct drm_npu_sync){ (handle), 0, (point) })
#define SIGNALS(handle, point) ((struct drm_npu_sync){ (handle), DRM_NPU_SYNC_SIGNAL, (point) })

/* @request with the fences that follow, valid to the end of the block. */
#define FENCED(request, ...)                                        \
	with_syncs(request, (struct drm_npu_sync[]){ __VA_ARGS__ }, \
		   sizeof((struct drm_npu_sync[]){ __VA_ARGS__ }) / sizeof(struct drm_npu_sync))

static struct drm_npu_request with_syncs(struct drm_npu_request request,
					 const struct drm_npu_sync *syncs, uint32_t count)
{
	request.syncs = RAW_ARRAY(syncs, count);
	return request;
}

/* A fence of the second device, which signals at raw_release(). */
struct foreign {
	int fd;
	uint64_t id;
	int sync_file;
};

/* Returns a syncobj of @fd that holds the fence. */
static uint32_t foreign_fence(int fd, struct foreign *foreign)
{
	uint32_t fence;

	foreign->fd = raw_open(1);
	fence = raw_syncobj(foreign->fd);
	foreign->id = raw_hold(foreign->fd,
			       FENCED(raw_request(raw_model_empty(foreign->fd)), SIGNALS(fence, 0)),
			       0);
	foreign->sync_file = raw_syncobj_export(foreign->fd, fence);
	return raw_syncobj_import(fd, foreign->sync_file);
}

TEST_F(npu, batches_fill_the_queue_and_retire_in_order)
{
	static struct drm_npu_request requests[DRM_NPU_MAX_IN_FLIGHT + 1];
	static struct drm_npu_result results[DRM_NPU_MAX_BATCH];
	uint32_t done = 0;
	int count;

	ASSERT_NE(0, raw_hold(self->other, raw_request(self->other_empty), 0));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		requests[i] = raw_request(self->empty);
	for (int i = 0; i < DRM_NPU_MAX_IN_FLIGHT; i += DRM_NPU_MAX_BATCH)
		ASSERT_EQ(DRM_NPU_MAX_BATCH,
			  raw_submit_many(self->fd, requests + i, DRM_NPU_MAX_BATCH));
	EXPECT_EQ(-EBUSY, raw_submit_many(self->fd, requests + DRM_NPU_MAX_IN_FLIGHT, 1));
	EXPECT_NE(0, raw_submit(self->other, raw_request(self->other_empty)));
	ASSERT_EQ(0, raw_release(self->fd));

	while ((count = raw_wait_many(self->fd, 0, UINT64_MAX, results, DRM_NPU_MAX_BATCH)) > 0) {
		for (int i = 0; i < count; i++, done++) {
			ASSERT_EQ(requests[0].id + done, requests[done].id);
			ASSERT_EQ(requests[done].id, results[i].id);
			ASSERT_EQ(DRM_NPU_STATUS_OK, results[i].status);
		}
	}
	EXPECT_EQ(-ENOENT, count);
	EXPECT_EQ(DRM_NPU_MAX_IN_FLIGHT, done);
}

TEST_F(npu, batch_stops_at_its_first_bad_request)
{
	struct drm_npu_request requests[] = { raw_request(self->empty),
					      raw_request(self->other_empty),
					      raw_request(self->empty) };

	ASSERT_EQ(1, raw_submit_many(self->fd, requests, 3));
	EXPECT_EQ(0, requests[1].id | requests[2].id);
	EXPECT_EQ(-ENOENT, raw_submit_many(self->fd, requests + 1, 2));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, requests[0].id));
	EXPECT_EQ(-ENOENT, raw_wait(self->fd, 0, NULL));
}

TEST_F(npu, oldest_uncollected_results_go)
{
	static struct drm_npu_request requests[DRM_NPU_MAX_BATCH];
	struct drm_npu_client client;
	struct drm_npu_result result;
	uint64_t first = 0;

	for (int done = 0; done <= DRM_NPU_MAX_UNCOLLECTED; done += DRM_NPU_MAX_BATCH) {
		for (int i = 0; i < DRM_NPU_MAX_BATCH; i++)
			requests[i] = raw_request(self->empty);
		ASSERT_EQ(DRM_NPU_MAX_BATCH,
			  raw_submit_many(self->fd, requests, DRM_NPU_MAX_BATCH));
		ASSERT_TRUE(RAW_EVENTUALLY(!raw_client(self->fd, self->fd, &client) &&
					   !client.active_requests));
		first = first ?: requests[0].id;
	}
	EXPECT_EQ(-ENOENT, raw_wait(self->fd, first, NULL));
	ASSERT_EQ(0, raw_wait(self->fd, 0, &result));
	EXPECT_EQ(first + DRM_NPU_MAX_BATCH, result.id);
}

TEST_F(npu, file_is_readable_exactly_while_a_result_waits)
{
	uint64_t id = raw_hold(self->fd, raw_request(self->empty), 0);

	EXPECT_EQ(0, events_of(self->fd, 10));
	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(POLLIN, events_of(self->fd, PATIENCE_MS));
	EXPECT_EQ(0, events_of(self->other, 0));
	EXPECT_FALSE(in_flight(self->fd, id));
	EXPECT_EQ(0, events_of(self->fd, 0));
}

TEST_F(npu, epoll_has_an_edge_for_each_completion)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	uint64_t model = raw_model_long(self->fd, 1000);
	int epoll = epoll_create1(0);

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, self->fd, &event));
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	for (int i = 0; i < 20; i++) {
		ASSERT_NE(0, raw_submit(self->fd, raw_request(i % 2 ? model : self->empty)));
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, PATIENCE_MS));
		EXPECT_EQ(EPOLLIN, event.events);
	}
}

static volatile sig_atomic_t nr_signals;

static void count_signal(int number)
{
	nr_signals++;
}

static int signal_often(int flags)
{
	const struct itimerval every = { { .tv_usec = 5000 }, { .tv_usec = 5000 } };
	const struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	return sigaction(SIGALRM, &action, NULL) ?: setitimer(ITIMER_REAL, &every, NULL);
}

TEST_F(npu, signal_ends_a_wait_and_loses_nothing)
{
	uint64_t id = raw_hold(self->fd, raw_request(self->empty), 0);
	struct drm_npu_result result;

	ASSERT_EQ(0, signal_often(0));
	EXPECT_EQ(-EINTR, raw_wait_many(self->fd, id, UINT64_MAX, &result, 1));
	ASSERT_EQ(0, signal_often(SA_RESTART));
	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, id));
}

TEST_F(npu, restarted_wait_keeps_its_deadline)
{
	uint64_t id = raw_hold(self->fd, raw_request(self->empty), 0), deadline_ns;
	struct drm_npu_result result;

	ASSERT_EQ(0, signal_often(SA_RESTART));
	while (nr_signals < 5) {
		deadline_ns = raw_now() + 50 * RAW_MS;
		ASSERT_EQ(-ETIME, raw_wait_many(self->fd, id, deadline_ns, &result, 1));
		EXPECT_GE(raw_now(), deadline_ns);
	}
}

struct collector {
	pthread_t thread;
	int fd;
	uint64_t count;
	uint64_t id_sum;
};

static void *collect_all(void *arg)
{
	struct collector *collector = arg;
	struct drm_npu_result result;

	while (!raw_wait(collector->fd, 0, &result)) {
		collector->count++;
		collector->id_sum += result.id;
	}
	return NULL;
}

TEST_F(npu, threads_collect_each_result_once)
{
	uint64_t model = raw_model_long(self->fd, 100), count = 200, id_sum;
	struct collector collectors[NR_THREADS] = {};

	id_sum = raw_hold(self->fd, raw_request(model), 0);
	for (uint64_t i = 1; i < count; i++)
		id_sum += raw_submit(self->fd, raw_request(model));
	for (int i = 0; i < NR_THREADS; i++) {
		collectors[i].fd = self->fd;
		ASSERT_EQ(0,
			  pthread_create(&collectors[i].thread, NULL, collect_all, &collectors[i]));
	}
	ASSERT_EQ(0, raw_release(self->fd));

	for (int i = 0; i < NR_THREADS; i++) {
		pthread_join(collectors[i].thread, NULL);
		count -= collectors[i].count;
		id_sum -= collectors[i].id_sum;
	}
	EXPECT_EQ(0, count);
	EXPECT_EQ(0, id_sum);
}

TEST_F(npu, reserved_id_serves_its_client_once)
{
	struct drm_npu_request request = raw_request(self->other_empty);
	struct drm_npu_reserve reserve = {};

	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_RESERVE, &reserve));
	EXPECT_GT(raw_submit(self->other, request), reserve.id);
	request.id = reserve.id;
	EXPECT_EQ(-ENOENT, raw_submit_many(self->other, &request, 1));

	/* A refusal, here for another client's model, does not spend it. */
	EXPECT_EQ(-ENOENT, raw_submit_many(self->fd, &request, 1));
	request.model_id = self->empty;
	EXPECT_EQ(reserve.id, raw_submit(self->fd, request));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, reserve.id));
	EXPECT_EQ(-ENOENT, raw_submit_many(self->fd, &request, 1));
}

TEST_F(npu, fence_signals_with_the_output_and_result_in_place)
{
	uint32_t fence = raw_syncobj(self->fd);
	struct raw_copy copy;
	int sync_file;
	uint64_t id;

	ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 0, &copy));
	id = raw_hold(self->fd, FENCED(copy.request, SIGNALS(fence, 0)), 0);
	sync_file = raw_syncobj_export(self->fd, fence);
	EXPECT_EQ(-ETIME, raw_syncobj_wait(self->fd, fence, 0, RAW_MS));
	EXPECT_EQ(0, raw_sync_file_status(sync_file));

	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(POLLIN, events_of(sync_file, PATIENCE_MS));
	EXPECT_TRUE(raw_copy_arrived(&copy));
	EXPECT_FALSE(in_flight(self->fd, id));
	EXPECT_EQ(1, raw_sync_file_status(sync_file));
}

TEST_F(npu, fence_holds_back_its_queue_and_no_other)
{
	struct foreign foreign;
	uint32_t fence = foreign_fence(self->fd, &foreign);
	uint64_t blocked = raw_submit(self->fd, FENCED(raw_request(self->empty), WAITS(fence, 0)));
	uint64_t behind = raw_submit(self->fd, raw_request(self->empty));
	uint64_t low = raw_submit_at(self->fd, self->empty, DRM_NPU_PRIORITY_LOW);

	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, low));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(self->other, raw_request(self->other_empty), NULL));
	EXPECT_TRUE(in_flight(self->fd, blocked));
	EXPECT_TRUE(in_flight(self->fd, behind));

	ASSERT_EQ(0, raw_release(foreign.fd));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, blocked));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, behind));
}

TEST_F(npu, timeline_orders_a_pipeline_against_its_priorities)
{
	uint32_t timeline = raw_syncobj(self->fd), start;
	struct foreign foreign;
	struct raw_copy stages[3];

	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, raw_copy_init(self->fd, PAGE, 500, &stages[i]));
		stages[i].request.priority = i;
	}
	start = foreign_fence(self->fd, &foreign);
	ASSERT_NE(0, raw_submit(self->fd, FENCED(stages[0].request, WAITS(start, 0),
						 SIGNALS(timeline, BIG_POINT))));
	for (int i = 1; i < 3; i++) {
		stages[i].slots[RAW_SLOT_INPUT].handle = stages[i - 1].output.handle;
		ASSERT_NE(0, raw_submit(self->fd, FENCED(stages[i].request,
							 WAITS(timeline, BIG_POINT + i - 1),
							 SIGNALS(timeline, BIG_POINT + i))));
	}
	EXPECT_EQ(-ETIME, raw_syncobj_wait(self->fd, timeline, BIG_POINT, 10 * RAW_MS));
	EXPECT_EQ(0, events_of(self->fd, 0));

	ASSERT_EQ(0, raw_release(foreign.fd));
	ASSERT_EQ(0, raw_syncobj_wait(self->fd, timeline, BIG_POINT + 2, RAW_PATIENCE_NS));
	EXPECT_EQ(0, memcmp(stages[0].input.data, stages[2].output.data, PAGE));
}

TEST_F(npu, request_waits_for_all_of_its_fences)
{
	struct drm_npu_sync syncs[DRM_NPU_MAX_SYNCS];
	uint32_t own = raw_syncobj(self->fd), last;
	struct foreign foreign;
	uint64_t first, id;

	last = foreign_fence(self->fd, &foreign);
	first = raw_hold(self->fd, FENCED(raw_request(self->empty), SIGNALS(own, 0)), 0);
	for (int i = 0; i < DRM_NPU_MAX_SYNCS; i++)
		syncs[i] = WAITS(i == DRM_NPU_MAX_SYNCS - 1 ? last : own, 0);
	id = raw_submit(self->fd, with_syncs(raw_request(self->empty), syncs, DRM_NPU_MAX_SYNCS));

	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, first));
	EXPECT_EQ(0, events_of(self->fd, 20));
	ASSERT_EQ(0, raw_release(foreign.fd));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, id));
}

TEST_F(npu, failure_passes_down_a_chain_of_fences)
{
	uint32_t binary = raw_syncobj(self->fd), timeline = raw_syncobj(self->fd);
	struct drm_npu_request endless = raw_request(raw_model_endless(self->fd));
	struct drm_npu_request empty = raw_request(self->empty);
	uint64_t first, second, third;

	first = raw_submit(self->fd, FENCED(endless, SIGNALS(binary, 0)));
	second = raw_submit(self->fd, FENCED(empty, WAITS(binary, 0), SIGNALS(timeline, 1)));
	third = raw_submit(self->fd, FENCED(empty, WAITS(timeline, 1)));
	ASSERT_EQ(1, raw_cancel(self->fd, first));
	EXPECT_EQ(DRM_NPU_STATUS_DEPENDENCY, raw_status(self->fd, second));
	EXPECT_EQ(DRM_NPU_STATUS_DEPENDENCY, raw_status(self->fd, third));
	EXPECT_EQ(-ECANCELED, raw_sync_file_status(raw_syncobj_export(self->fd, binary)));

	/* It makes no difference that the fence failed before the submission. */
	EXPECT_EQ(DRM_NPU_STATUS_DEPENDENCY,
		  raw_run(self->fd, FENCED(empty, WAITS(binary, 0)), NULL));
	EXPECT_EQ(DRM_NPU_STATUS_DEPENDENCY,
		  raw_run(self->fd, FENCED(empty, WAITS(timeline, 1)), NULL));
}

TEST_F(npu, blocked_request_ends_by_cancel_deadline_or_close)
{
	struct drm_npu_request request = raw_request(self->empty);
	uint32_t out = raw_syncobj(self->fd), in;
	struct foreign foreign;
	int sync_file;
	uint64_t id;

	in = foreign_fence(self->fd, &foreign);
	id = raw_submit(self->fd, FENCED(request, WAITS(in, 0)));
	EXPECT_EQ(1, raw_cancel(self->fd, id));
	EXPECT_EQ(DRM_NPU_STATUS_CANCELLED, raw_status(self->fd, id));

	request.deadline_ns = raw_now() + 20 * RAW_MS;
	for (int passed = 0; passed < 2; passed++) {
		EXPECT_EQ(DRM_NPU_STATUS_DEADLINE,
			  raw_run(self->fd, FENCED(request, WAITS(in, 0), SIGNALS(out, 0)), NULL));
		EXPECT_EQ(-ETIME, raw_sync_file_status(raw_syncobj_export(self->fd, out)));
	}

	request.deadline_ns = 0;
	ASSERT_NE(0, raw_submit(self->fd, FENCED(request, WAITS(in, 0), SIGNALS(out, 0))));
	sync_file = raw_syncobj_export(self->fd, out);
	close(self->fd);
	EXPECT_EQ(-ECANCELED, raw_sync_file_status(sync_file));
	EXPECT_TRUE(in_flight(foreign.fd, foreign.id));
}

TEST_F(npu, cancelled_fence_signals_in_its_turn)
{
	uint32_t fence = raw_syncobj(self->fd);
	uint64_t id;

	ASSERT_NE(0, raw_hold(self->fd, raw_request(self->empty), 0));
	id = raw_submit(self->fd, FENCED(raw_request(self->empty), SIGNALS(fence, 0)));
	ASSERT_EQ(1, raw_cancel(self->fd, id));
	EXPECT_EQ(-ETIME, raw_syncobj_wait(self->fd, fence, 0, 20 * RAW_MS));
	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(0, raw_syncobj_wait(self->fd, fence, 0, RAW_PATIENCE_NS));
}

TEST_F(npu, refused_request_leaves_its_syncobjs_alone)
{
	uint32_t fence = raw_syncobj(self->fd);

	EXPECT_EQ(-ENOENT,
		  raw_run(self->fd,
			  FENCED(raw_request(self->empty), SIGNALS(fence, 0), WAITS(fence + 1, 0)),
			  NULL));
	EXPECT_EQ(-EINVAL, raw_syncobj_export(self->fd, fence));
}

TEST_HARNESS_MAIN
