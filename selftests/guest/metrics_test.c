// SPDX-License-Identifier: GPL-2.0-only
/* libnpu's streams and queries. Expected counts are the requests' own results. */
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>

#include <npu/metrics.h>

#include "kselftest_harness.h"
#include "loaded.h"
#include "raw.h"

#define RESNET_MACS 8831296
#define USER1	    1001
#define RENDER_NODE "/dev/accel/accel0"
#define CGROUP	    "/sys/fs/cgroup/metrics_test"
#define ROOM	    4096

#define COUNT(sample, NAME) RAW_COUNTER(sample, NAME)

#define OPTS(...) (&(struct npu_collector_opts){ sizeof(struct npu_collector_opts), __VA_ARGS__ })

/* An enabled collector. */
#define START(...)                                                              \
	({                                                                      \
		struct npu_collector *made_;                                    \
                                                                                \
		ASSERT_NPU_OK(npu_collector_create(OPTS(__VA_ARGS__), &made_)); \
		ASSERT_NPU_OK(npu_collector_enable(made_));                     \
		made_;                                                          \
	})

#define EXPECT_COUNTERS(expected, seen)                                                          \
	for (int nth = 0; nth < NPU_NR_COUNTERS; nth++) {                                        \
		EXPECT_EQ((expected).v[nth], (seen).v[nth]) TH_LOG("%s", npu_counter_name(nth)); \
	}

static struct npu_sample samples[ROOM];

/* Disable and destroy a collector. Leaves its samples in samples[], and returns how many. */
static int finish(struct __test_metadata *_metadata, struct npu_collector *collector,
		  struct npu_sample *sum)
{
	struct npu_sample summary;
	int count;

	ASSERT_NPU_OK(npu_collector_disable(collector));
	count = npu_collector_read(collector, samples, ROOM);
	ASSERT_GE(count, 0);
	*sum = (struct npu_sample){};
	for (int i = 0; i < count; i++)
		npu_sample_add(sum, &samples[i]);
	ASSERT_NPU_OK(npu_collector_summary(collector, &summary));
	EXPECT_COUNTERS(summary.counters, sum->counters);
	EXPECT_EQ(summary.lost_requests, sum->lost_requests);
	npu_collector_destroy(collector);
	return count;
}

static void run(struct __test_metadata *_metadata, struct loaded *loaded,
		struct npu_counters *total)
{
	ASSERT_NPU_OK(npu_request_run(loaded->request));
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		total->v[i] += npu_request_result(loaded->request)->counters.v[i];
}

static bool run_empty(int count)
{
	int fd = raw_open(0);
	uint64_t model = raw_model_empty(fd);

	while (count && raw_run(fd, raw_request(model), NULL) == DRM_NPU_STATUS_OK)
		count--;
	close(fd);
	return !count;
}

static bool succeeded(pid_t child)
{
	int status = -1;

	return waitpid(child, &status, 0) == child && !status;
}

static bool run_in_child(int count, const char *cgroup)
{
	pid_t child = fork();

	if (!child)
		_exit((cgroup && raw_write_file("0", "%s/cgroup.procs", cgroup)) ||
		      !run_empty(count));
	return succeeded(child);
}

static bool is_stopped(pid_t pid)
{
	char stat[1024];

	return !raw_read_file(stat, sizeof(stat), "/proc/%d/stat", pid) && strstr(stat, ") T ");
}

/* Stop this process, and so its collectors, while a child runs @requests and waits @ns. */
static bool freeze(int requests, uint64_t ns)
{
	pid_t parent = getpid(), child = fork();
	bool ok;

	if (child)
		return succeeded(child);
	ok = !kill(parent, SIGSTOP) && RAW_EVENTUALLY(is_stopped(parent)) && run_empty(requests);
	raw_sleep(ns);
	_exit(kill(parent, SIGCONT) || !ok);
}

static bool wait_for_sample(struct npu_collector *collector)
{
	struct pollfd fd = { .fd = npu_collector_fd(collector), .events = POLLIN };

	return poll(&fd, 1, RAW_PATIENCE_NS / RAW_MS) == 1;
}

TEST(streams_sum_to_the_queries_over_the_same_work)
{
	struct npu_collector *collectors[] = {
		START(.type = NPU_COLLECT_PERIODS, .period_ns = 10 * RAW_MS),
		START(.type = NPU_COLLECT_PERIODS, .period_ns = 7 * RAW_MS,
		      .scope = NPU_SCOPE_SYSTEM),
		START(.type = NPU_COLLECT_SPANS),
		START(.type = NPU_COLLECT_SPANS, .scope = NPU_SCOPE_SYSTEM),
		START(.type = NPU_COLLECT_REQUESTS),
		START(.type = NPU_COLLECT_REQUESTS, .scope = NPU_SCOPE_SYSTEM),
	};
	struct loaded loaded[2] = {};
	struct npu_counters total = {};
	struct npu_sample sum;

	for (int device = 0; device < 2; device++)
		ASSERT_NPU_OK(loaded_open(&loaded[device], device, "sample_resnet", NULL));
	for (int i = 0; i < 8; i++) {
		run(_metadata, &loaded[i % 2], &total);
		raw_sleep(5 * RAW_MS);
	}
	EXPECT_EQ(8 * RESNET_MACS, total.v[NPU_COUNTER_MACS]);

	for (size_t i = 0; i < ARRAY_SIZE(collectors); i++) {
		int count = finish(_metadata, collectors[i], &sum);

		EXPECT_COUNTERS(total, sum.counters);
		EXPECT_EQ(0, sum.flags & ~NPU_SAMPLE_MISSED);
		if (i >= 2) {
			EXPECT_EQ(i < 4 ? 1 : 8, count);
			continue;
		}
		EXPECT_GE(count, 2);
		for (int n = 1; n < count; n++)
			EXPECT_EQ(samples[n - 1].end_ns, samples[n].start_ns);
	}
}

TEST(each_span_is_a_sample_and_what_lies_between_is_not_counted)
{
	struct npu_collector *query = START(.devices = 1);
	struct npu_counters first = {}, between = {};
	struct npu_sample one, sum;
	struct loaded here = {}, elsewhere = {};

	ASSERT_NPU_OK(loaded_open(&here, 0, "sample_resnet", NULL));
	ASSERT_NPU_OK(loaded_open(&elsewhere, 1, "sample_dscnn", NULL));
	EXPECT_NPU_ERROR(ENODATA, "wait", npu_request_sample(here.request, &one));
	run(_metadata, &here, &first);
	run(_metadata, &elsewhere, &between);
	ASSERT_NPU_OK(npu_request_sample(here.request, &one));
	ASSERT_NPU_OK(npu_collector_disable(query));
	run(_metadata, &here, &between);
	ASSERT_NPU_OK(npu_collector_enable(query));
	ASSERT_TRUE(run_empty(3));

	ASSERT_EQ(2, finish(_metadata, query, &sum));
	EXPECT_COUNTERS(first, samples[0].counters);
	EXPECT_COUNTERS(first, one.counters);
	EXPECT_EQ(3, COUNT(samples[1], REQUESTS));
	EXPECT_EQ(0, sum.device);
	EXPECT_EQ(first.v[NPU_COUNTER_BUSY_CYCLES], (uint64_t)sum.modelled_ns);
	EXPECT_EQ(first.v[NPU_COUNTER_MAC_CYCLES] * 32 * 32, (uint64_t)sum.peak_macs);
}

TEST(a_query_by_model_has_each_of_its_requests)
{
	NPU_OPTS(npu_compile_opts, named, .name = "wanted");
	struct npu_collector *query = START(.type = NPU_COLLECT_REQUESTS, .model = "wanted");
	struct loaded wanted = {}, other = {};
	struct npu_counters total = {}, ignored = {};
	struct npu_sample sum;
	uint64_t ids[3];

	ASSERT_NPU_OK(loaded_open(&wanted, 1, "sample_dscnn", &named));
	ASSERT_NPU_OK(loaded_open(&other, 1, "sample_dscnn", NULL));
	for (int i = 0; i < 3; i++) {
		run(_metadata, &other, &ignored);
		run(_metadata, &wanted, &total);
		ids[i] = npu_request_id(wanted.request);
	}
	EXPECT_TRUE(wait_for_sample(query));

	ASSERT_EQ(3, finish(_metadata, query, &sum));
	EXPECT_COUNTERS(total, sum.counters);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(ids[i], samples[i].request_id);
		EXPECT_EQ(getpid(), samples[i].pid);
		EXPECT_EQ(1, samples[i].device);
		EXPECT_STREQ("wanted", samples[i].model);
	}
}

TEST(a_call_out_of_order_is_an_error)
{
	struct npu_collector *query;
	struct npu_sample sample;

	ASSERT_NPU_OK(npu_collector_create(NULL, &query));
	EXPECT_NPU_ERROR(EALREADY, "not enabled", npu_collector_disable(query));
	EXPECT_NPU_ERROR(ENODATA, "enable it", npu_collector_read(query, &sample, 1));
	EXPECT_NPU_ERROR(ENODATA, "enable it", npu_collector_summary(query, &sample));

	ASSERT_NPU_OK(npu_collector_enable(query));
	EXPECT_NPU_ERROR(EALREADY, "already", npu_collector_enable(query));
	EXPECT_NPU_ERROR(EBUSY, "disable", npu_collector_read(query, &sample, 1));
	EXPECT_NPU_ERROR(EBUSY, "disable", npu_collector_reset(query));
	npu_collector_destroy(query);
}

TEST(a_summary_is_live_and_a_reset_forgets_it)
{
	struct npu_collector *query = START(.type = NPU_COLLECT_SPANS);
	struct npu_sample sample;

	ASSERT_TRUE(run_empty(2));
	ASSERT_NPU_OK(npu_collector_summary(query, &sample));
	EXPECT_EQ(2, COUNT(sample, REQUESTS));

	ASSERT_NPU_OK(npu_collector_disable(query));
	ASSERT_NPU_OK(npu_collector_reset(query));
	EXPECT_NPU_ERROR(ENODATA, "enable it", npu_collector_summary(query, &sample));
	ASSERT_NPU_OK(npu_collector_enable(query));
	ASSERT_TRUE(run_empty(1));
	EXPECT_EQ(1, finish(_metadata, query, &sample));
	EXPECT_EQ(1, COUNT(sample, REQUESTS));
}

static void *run_two(void *unused)
{
	return run_empty(2) ? NULL : "failed";
}

TEST(a_scope_counts_its_own_and_keeps_what_has_exited)
{
	struct npu_collector *process, *family, *left, *right, *both, *system;
	struct npu_sample sum;
	pthread_t thread;

	ASSERT_EQ(0, mkdir(CGROUP, 0755) || mkdir(CGROUP "/left", 0755) ||
			     mkdir(CGROUP "/right", 0755));
	process = START(.scope = NPU_SCOPE_PROCESS);
	family = START(.scope = NPU_SCOPE_FAMILY);
	left = START(.scope = NPU_SCOPE_CGROUP, .cgroup = CGROUP "/left");
	right = START(.scope = NPU_SCOPE_CGROUP, .cgroup = "metrics_test/right");
	both = START(.scope = NPU_SCOPE_CGROUP, .cgroup = "/metrics_test");
	system = START(.scope = NPU_SCOPE_SYSTEM);

	EXPECT_TRUE(run_empty(1));
	ASSERT_EQ(0, pthread_create(&thread, NULL, run_two, NULL));
	pthread_join(thread, NULL);
	EXPECT_TRUE(run_in_child(4, CGROUP "/left"));
	EXPECT_TRUE(run_in_child(8, CGROUP "/right"));
	EXPECT_EQ(0, rmdir(CGROUP "/left") || rmdir(CGROUP "/right") || rmdir(CGROUP));

	const struct {
		struct npu_collector *collector;
		uint64_t requests;
	} cases[] = { { process, 3 }, { family, 15 }, { left, 4 },
		      { right, 8 },   { both, 12 },   { system, 15 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		finish(_metadata, cases[i].collector, &sum);
		EXPECT_EQ(cases[i].requests, COUNT(sum, REQUESTS));
	}
}

TEST(far_more_collectors_than_the_driver_has_readers)
{
	struct npu_collector *collectors[3 * DRM_NPU_MAX_READERS];
	struct npu_sample sum;

	for (size_t i = 0; i < ARRAY_SIZE(collectors); i++) {
		collectors[i] = START(.type = i % 3, .nr_samples = 4);
		if (i % DRM_NPU_MAX_READERS == DRM_NPU_MAX_READERS - 1)
			ASSERT_TRUE(run_empty(1));
	}
	for (size_t i = 0; i < ARRAY_SIZE(collectors); i++) {
		finish(_metadata, collectors[i], &sum);
		EXPECT_EQ(3 - i / DRM_NPU_MAX_READERS, COUNT(sum, REQUESTS));
	}
}

TEST(a_stream_marks_the_periods_that_it_missed)
{
	struct npu_collector *stream = START(.type = NPU_COLLECT_PERIODS, .period_ns = 20 * RAW_MS,
					     .scope = NPU_SCOPE_SYSTEM);
	uint64_t periods;
	struct npu_sample sum;
	int count;

	ASSERT_TRUE(freeze(3, 200 * RAW_MS));
	count = finish(_metadata, stream, &sum);
	EXPECT_EQ(NPU_SAMPLE_MISSED, sum.flags);
	EXPECT_GE(sum.missed_periods, 5);
	EXPECT_EQ(3, COUNT(sum, REQUESTS));
	/* Each period that ended has a sample or a mark, and the disable adds a sample. */
	periods = (samples[count - 2].end_ns - sum.start_ns) / (20 * RAW_MS);
	EXPECT_EQ(periods, count - 1 + sum.missed_periods);
}

TEST(an_overflow_is_marked_and_loses_no_count)
{
	struct npu_collector *stream = START(.type = NPU_COLLECT_PERIODS, .period_ns = 5 * RAW_MS,
					     .nr_samples = 1);
	struct npu_collector *query = START(.type = NPU_COLLECT_REQUESTS, .nr_samples = 4);
	struct npu_sample sum;

	ASSERT_TRUE(run_empty(10));
	ASSERT_TRUE(wait_for_sample(stream));
	EXPECT_EQ(1, finish(_metadata, stream, &sum));
	EXPECT_TRUE(sum.flags & NPU_SAMPLE_OVERFLOW);
	EXPECT_EQ(10, COUNT(sum, REQUESTS));

	ASSERT_EQ(4, finish(_metadata, query, &sum));
	EXPECT_EQ(NPU_SAMPLE_OVERFLOW, samples[0].flags);
	EXPECT_EQ(6, samples[0].merged_samples);
	EXPECT_EQ(7, COUNT(samples[0], REQUESTS));
}

TEST(requests_that_age_out_are_counted_as_lost)
{
	struct npu_collector *query = START(.type = NPU_COLLECT_REQUESTS,
					    .scope = NPU_SCOPE_FAMILY);
	long size = raw_set_parameter("log_size_kib", 64);
	struct npu_sample sum;

	ASSERT_GT(size, 0);
	EXPECT_TRUE(freeze(200, 0));
	raw_set_parameter("log_size_kib", size);
	finish(_metadata, query, &sum);
	EXPECT_EQ(NPU_SAMPLE_LOST, sum.flags);
	EXPECT_EQ(200, COUNT(sum, REQUESTS) + sum.lost_requests);
}

TEST(a_request_still_in_flight_at_the_end_is_flagged)
{
	struct npu_collector *queries[] = { START(.type = NPU_COLLECT_SPANS),
					    START(.type = NPU_COLLECT_REQUESTS) };
	int fd = raw_open(0);
	struct npu_sample sum;

	ASSERT_NE(0, raw_submit(fd, raw_request(raw_model_long(fd, 5000000))));
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		EXPECT_EQ(1, finish(_metadata, queries[i], &sum));
		EXPECT_EQ(NPU_SAMPLE_UNFINISHED, sum.flags);
		EXPECT_EQ(1, sum.unfinished_requests);
	}
	close(fd);
}

TEST(a_hang_and_its_reset_stay_within_the_time_there_was)
{
	struct npu_collector *device = START(.type = NPU_COLLECT_PERIODS, .period_ns = 10 * RAW_MS,
					     .scope = NPU_SCOPE_SYSTEM, .devices = 1);
	struct npu_collector *process = START(.type = NPU_COLLECT_PERIODS, .period_ns = 10 * RAW_MS,
					      .devices = 1);
	long timeout = raw_set_parameter("hang_timeout_ms", 300);
	struct drm_npu_result hung, next;
	int fd = raw_open(0), count;
	uint64_t model = raw_model_long(fd, 1000);
	struct npu_sample sum;

	EXPECT_EQ(0, raw_hook(fd, NPU_HOOK_HANG, 2));
	EXPECT_EQ(DRM_NPU_STATUS_HANG, raw_run(fd, raw_request(model), &hung));
	raw_set_parameter("hang_timeout_ms", timeout);
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_run(fd, raw_request(model), &next));

	count = finish(_metadata, device, &sum);
	for (int i = 0; i < count; i++)
		EXPECT_LE(COUNT(samples[i], BUSY_NS), samples[i].available_ns);
	EXPECT_EQ(COUNT(hung, BUSY_NS) + COUNT(next, BUSY_NS), COUNT(sum, BUSY_NS));
	EXPECT_EQ(1, COUNT(sum, ERRORS));

	count = finish(_metadata, process, &sum);
	for (int i = 0; i < count; i++)
		EXPECT_FALSE(npu_metric_value(npu_metric_find("utilization"), &samples[i]) > 1);
	EXPECT_LE(COUNT(sum, BUSY_NS), sum.available_ns);
}

TEST(a_child_cannot_disturb_the_collectors_that_it_inherits)
{
	struct npu_collector *query = START(.type = NPU_COLLECT_REQUESTS);
	struct npu_sample sum;
	pid_t child;

	ASSERT_TRUE(run_empty(2));
	child = fork();
	if (!child) {
		int err = npu_collector_read(query, &sum, 1);

		npu_collector_destroy(query);
		_exit(err != -ECHILD || npu_collector_create(NULL, &query) ||
		      npu_collector_enable(query) || !run_empty(5) ||
		      npu_collector_summary(query, &sum) || COUNT(sum, REQUESTS) != 5);
	}
	EXPECT_TRUE(succeeded(child));
	ASSERT_TRUE(run_empty(1));
	EXPECT_EQ(3, finish(_metadata, query, &sum));
}

TEST(a_user_is_told_what_to_grant_and_never_given_zeros)
{
	struct npu_collector *collector;
	struct npu_sample sum;
	struct stat node;

	ASSERT_EQ(0, stat(RENDER_NODE, &node));
	ASSERT_EQ(0, setgroups(0, NULL) || setegid(USER1) || seteuid(USER1));
	EXPECT_NPU_ERROR(EACCES, "render", npu_collector_create(NULL, &collector));
	ASSERT_EQ(0, seteuid(0) || setgid(node.st_gid) || setuid(USER1));

	EXPECT_NPU_ERROR(EACCES, "CAP_PERFMON", npu_collector_create(OPTS(.pid = 1), &collector));
	EXPECT_NPU_ERROR(EACCES, "CAP_PERFMON",
			 npu_collector_create(OPTS(.scope = NPU_SCOPE_CGROUP, .cgroup = "/"),
					      &collector));
	EXPECT_NPU_ERROR(EACCES, "CAP_PERFMON",
			 npu_collector_create(OPTS(.scope = NPU_SCOPE_SYSTEM, .model = "any"),
					      &collector));
	EXPECT_NPU_ERROR(EACCES, "CAP_PERFMON",
			 npu_collector_create(OPTS(.type = NPU_COLLECT_REQUESTS,
						   .scope = NPU_SCOPE_SYSTEM),
					      &collector));

	for (int system = 0; system < 2; system++) {
		collector = START(.scope = system ? NPU_SCOPE_SYSTEM : NPU_SCOPE_PROCESS);
		ASSERT_TRUE(run_empty(2));
		finish(_metadata, collector, &sum);
		EXPECT_EQ(2, COUNT(sum, REQUESTS));
	}
}

TEST(a_removed_device_is_flagged_and_the_others_go_on)
{
	struct npu_collector *queries[] = { START(.scope = NPU_SCOPE_PROCESS),
					    START(.scope = NPU_SCOPE_SYSTEM) };
	char address[RAW_ADDRESS_SIZE];
	int fd = raw_open(1);
	struct npu_sample sum;

	ASSERT_EQ(0, raw_pci_address(fd, address));
	close(fd);
	ASSERT_EQ(0, raw_bind(address, false));
	EXPECT_TRUE(run_empty(2));
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		finish(_metadata, queries[i], &sum);
		EXPECT_EQ(NPU_SAMPLE_REMOVED, sum.flags);
		EXPECT_EQ(2, COUNT(sum, REQUESTS));
	}
	EXPECT_EQ(0, raw_bind(address, true));
}

TEST_HARNESS_MAIN
