// SPDX-License-Identifier: GPL-2.0-only
/* Counting events through perf_event_open(), while another process keeps the device busy. */
#include <pthread.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "kselftest_harness.h"
#include "tracefs.h"
#include "traffic.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define OUTER	   "/sys/fs/cgroup/pmu_count"
#define INNER	   OUTER "/inner"
#define SIBLING	   OUTER "/sibling"
#define CPU_ONLINE "/sys/devices/system/cpu/cpu1/online"

#define RUNS	     10
#define NR_THREADS   3
#define NR_INSTANCES 40
#define NR_INTERVALS 5

#define SUM(traffic, NAME) ((traffic).sum->v[NPU_COUNTER_##NAME])

FIXTURE(pmu)
{
	struct hammer hammer;
	struct traffic ours;
	struct perf_counters all;
	struct tracefs trace;
};

FIXTURE_SETUP(pmu)
{
	ASSERT_EQ(0, hammer_open(&self->hammer, 0));
	ASSERT_EQ(0, traffic_open(&self->ours, 0, 50));
}

FIXTURE_TEARDOWN(pmu)
{
	hammer_close(&self->hammer);
	traffic_close(&self->ours);
	tracefs_close(&self->trace);
	raw_write_file("1", CPU_ONLINE);
	rmdir(INNER);
	rmdir(SIBLING);
	rmdir(OUTER);
}

static struct npu_counters everybody(const FIXTURE_DATA(pmu) * self)
{
	return counters_plus(*self->ours.sum, *self->hammer.traffic.sum);
}

TEST_F(pmu, results_perf_tracepoints_and_fdinfo_agree)
{
	struct npu_counters traced = {};
	struct perf_counters system;

	ASSERT_EQ(0, tracefs_open(&self->trace, "npu_request_done"));
	ASSERT_EQ(0, perf_counters_open(&system, PERF_SYSTEM));
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SELF));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	for (int i = 0; i < RUNS; i++) {
		ASSERT_EQ(0, traffic_run(&self->ours, 1));
		tracefs_sum_done(&self->trace, 0, &traced);
	}
	ASSERT_EQ(0, hammer_stop(&self->hammer));
	tracefs_sum_done(&self->trace, 0, &traced);

	EXPECT_EQ(RUNS, SUM(self->ours, REQUESTS));
	EXPECT_EQ(RUNS * TRAFFIC_BYTES, SUM(self->ours, DRAM_READ_BYTES));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
	EXPECT_COUNTERS(everybody(self), perf_counters_read(&system));
	EXPECT_COUNTERS(everybody(self), traced);
	EXPECT_EQ(SUM(self->ours, BUSY_CYCLES), raw_fdinfo(self->ours.fd, "drm-cycles-npu"));
	EXPECT_EQ(SUM(self->ours, BUSY_NS), raw_fdinfo(self->ours.fd, "drm-engine-npu"));
}

static void *run_in_thread(void *traffic)
{
	return traffic_run(traffic, RUNS) ? traffic : NULL;
}

TEST_F(pmu, threads_and_children_count)
{
	pthread_t threads[NR_THREADS];
	void *failed;

	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SELF));
	for (int i = 0; i < NR_THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, run_in_thread, &self->ours));
	EXPECT_EQ(0, traffic_run_in_child(&self->ours, RUNS, NULL));
	for (int i = 0; i < NR_THREADS; i++) {
		pthread_join(threads[i], &failed);
		EXPECT_EQ(NULL, failed);
	}
	EXPECT_EQ((NR_THREADS + 1) * RUNS, SUM(self->ours, REQUESTS));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
}

TEST_F(pmu, children_do_not_count_without_inherit)
{
	struct perf_event_attr attr;
	struct perf_set alone = { .nr = 1 };

	ASSERT_EQ(0, perf_attr_init(&attr, "requests"));
	alone.fds[0] = perf_open_fd(&attr, 0, -1, -1, 0);
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, RUNS, NULL));
	ASSERT_EQ(0, traffic_run(&self->ours, 1));
	EXPECT_EQ(1, perf_read(&alone));
}

TEST_F(pmu, work_that_outlives_a_child_counts)
{
	pid_t child;

	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SELF));
	ASSERT_EQ(0, raw_hook(self->ours.fd, NPU_HOOK_HANG, 0));
	child = fork();
	if (!child)
		_exit(!raw_submit(self->ours.fd, self->ours.request));
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	EXPECT_EQ(0, perf_read(&self->all.sets[NPU_COUNTER_REQUESTS]));

	ASSERT_EQ(0, raw_hook(self->ours.fd, NPU_HOOK_NONE, 0));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, traffic_collect(&self->ours, 0));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
}

TEST_F(pmu, request_outlives_its_event)
{
	uint64_t id, model = raw_model_long(self->ours.fd, 10000000);
	struct perf_set later;

	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SELF));
	id = raw_submit(self->ours.fd, raw_request(model));
	perf_counters_close(&self->all);
	ASSERT_EQ(0, perf_open(&later, "requests", PERF_SELF));
	ASSERT_EQ(1, raw_cancel(self->ours.fd, id));
	ASSERT_EQ(0, traffic_collect(&self->ours, id));
	EXPECT_EQ(0, perf_read(&later));
}

TEST_F(pmu, another_process_is_watched_by_its_pid)
{
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_TASK(self->hammer.pid)));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	ASSERT_EQ(0, hammer_stop(&self->hammer));
	EXPECT_COUNTERS(*self->hammer.traffic.sum, perf_counters_read(&self->all));
}

TEST_F(pmu, ordinary_user_counts_only_their_own)
{
	struct passwd *user = getpwnam("user1");
	struct perf_set refused;

	ASSERT_NE(NULL, user);
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, setresuid(user->pw_uid, user->pw_uid, 0));
	EXPECT_EQ(-EACCES, perf_open(&refused, "requests", PERF_SYSTEM));
	EXPECT_EQ(-EACCES, perf_open(&refused, "requests", PERF_TASK(self->hammer.pid)));
	EXPECT_EQ(0, perf_counters_open(&self->all, PERF_SELF));
	EXPECT_EQ(0, traffic_run(&self->ours, RUNS));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
	ASSERT_EQ(0, setresuid(0, 0, 0));
}

TEST_F(pmu, cgroups_nest)
{
	struct perf_counters inner, sibling, system;
	struct traffic other;

	ASSERT_EQ(0, mkdir(OUTER, 0755) || mkdir(INNER, 0755) || mkdir(SIBLING, 0755));
	ASSERT_EQ(0, traffic_open(&other, 0, 30));
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_CGROUP(OUTER)));
	ASSERT_EQ(0, perf_counters_open(&inner, PERF_CGROUP(INNER)));
	ASSERT_EQ(0, perf_counters_open(&sibling, PERF_CGROUP(SIBLING)));
	/* Each switch of cgroup takes the CPU-wide events out and puts them back. */
	ASSERT_EQ(0, perf_counters_open(&system, PERF_SYSTEM));

	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, RUNS, INNER));
	ASSERT_EQ(0, pin_to_cpu(get_nprocs() - 1));
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, RUNS, INNER));
	ASSERT_EQ(0, traffic_run_in_child(&other, RUNS, SIBLING));
	ASSERT_EQ(0, hammer_stop(&self->hammer));

	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&inner));
	EXPECT_COUNTERS(*other.sum, perf_counters_read(&sibling));
	EXPECT_COUNTERS(counters_plus(*self->ours.sum, *other.sum), perf_counters_read(&self->all));
	EXPECT_COUNTERS(counters_plus(everybody(self), *other.sum), perf_counters_read(&system));
}

struct group_reading {
	uint64_t nr, enabled, running, values[3];
};

/* Open a disabled group of busy_cycles, dram_read_bytes and cpu-clock, led by number @first. */
static int open_group(int first, pid_t pid, int cpu)
{
	struct perf_event_attr attrs[3] = {
		[2] = { .size = sizeof(attrs[2]), .type = PERF_TYPE_SOFTWARE },
	};
	int leader = -1;

	if (perf_attr_init(&attrs[0], "busy_cycles") ||
	    perf_attr_init(&attrs[1], "dram_read_bytes"))
		return -ENOENT;

	for (int i = 0; i < 3; i++) {
		struct perf_event_attr *attr = &attrs[(first + i) % 3];
		int fd;

		attr->disabled = !i;
		attr->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				    PERF_FORMAT_TOTAL_TIME_RUNNING;
		fd = perf_open_fd(attr, pid, cpu, leader, 0);
		if (fd < 0)
			return fd;
		if (!i)
			leader = fd;
	}
	return leader;
}

TEST_F(pmu, groups_mix_with_software_events)
{
	int leaders[2][2];

	/* Led by an npu event and by cpu-clock, each for this task and for the system. */
	for (int i = 0; i < 4; i++) {
		int fd = open_group(i / 2 * 2, i % 2 ? -1 : 0, i % 2 ? 0 : -1);

		ASSERT_LE(0, fd);
		leaders[i / 2][i % 2] = fd;
	}
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	*self->ours.sum = (struct npu_counters){};

	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, ioctl(leaders[i / 2][i % 2], PERF_EVENT_IOC_ENABLE, 0));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	ASSERT_EQ(0, hammer_stop(&self->hammer));

	for (int i = 0; i < 4; i++) {
		struct npu_counters sum = i % 2 ? everybody(self) : *self->ours.sum;
		struct group_reading group;
		int at = i / 2;

		ASSERT_EQ(sizeof(group), read(leaders[at][i % 2], &group, sizeof(group)));
		EXPECT_EQ(sum.v[NPU_COUNTER_BUSY_CYCLES], group.values[at]);
		EXPECT_EQ(sum.v[NPU_COUNTER_DRAM_READ_BYTES], group.values[at + 1]);
		EXPECT_LT(0, group.values[(at + 2) % 3]);
		EXPECT_EQ(group.enabled, group.running);
	}
}

TEST_F(pmu, many_events_are_not_multiplexed)
{
	static struct perf_set task[NR_INSTANCES], system[NR_INSTANCES], other;
	struct perf_event_attr attr;

	ASSERT_EQ(0, perf_attr_init(&attr, "busy_cycles"));
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	for (int i = 0; i < NR_INSTANCES; i++) {
		ASSERT_EQ(0, perf_open_attr(&task[i], &attr, PERF_SELF));
		ASSERT_EQ(0, perf_open_attr(&system[i], &attr, PERF_SYSTEM));
	}

	/* Others come and go meanwhile, for which perf reschedules those that are there. */
	ASSERT_EQ(0, hammer_start(&self->hammer));
	attr.pinned = 1;
	for (int i = 0; i < RUNS; i++) {
		ASSERT_EQ(0, perf_open_attr(&other, &attr, PERF_SYSTEM));
		ASSERT_EQ(0, traffic_run(&self->ours, 1));
		perf_close(&other);
	}
	ASSERT_EQ(0, hammer_stop(&self->hammer));

	for (int i = 0; i < NR_INSTANCES; i++) {
		uint64_t values[3];

		EXPECT_EQ(everybody(self).v[NPU_COUNTER_BUSY_CYCLES], perf_read(&system[i]));
		ASSERT_EQ(sizeof(values), read(task[i].fds[0], values, sizeof(values)));
		EXPECT_EQ(SUM(self->ours, BUSY_CYCLES), values[0]);
		EXPECT_EQ(values[1], values[2]);
	}
}

TEST_F(pmu, enable_disable_and_reset)
{
	const struct perf_target targets[] = { PERF_SELF, PERF_SYSTEM };
	struct perf_event_attr attr;
	struct perf_set set;

	ASSERT_EQ(0, perf_attr_init(&attr, "requests"));
	attr.disabled = 1;
	attr.config2 = self->ours.model;
	ASSERT_EQ(0, hammer_start(&self->hammer));

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		ASSERT_EQ(0, perf_open_attr(&set, &attr, targets[i]));
		ASSERT_EQ(0, traffic_run(&self->ours, 1));
		EXPECT_EQ(0, perf_read(&set));

		for (int round = 1; round <= 3; round++) {
			ASSERT_EQ(0, perf_control(&set, PERF_EVENT_IOC_ENABLE));
			ASSERT_EQ(0, traffic_run(&self->ours, 2));
			ASSERT_EQ(0, perf_control(&set, PERF_EVENT_IOC_DISABLE));
			ASSERT_EQ(0, traffic_run(&self->ours, 1));
			EXPECT_EQ(2 * round, perf_read(&set));
		}

		ASSERT_EQ(0, perf_control(&set, PERF_EVENT_IOC_ENABLE));
		ASSERT_EQ(0, traffic_run(&self->ours, 1));
		ASSERT_EQ(0, perf_control(&set, PERF_EVENT_IOC_RESET));
		ASSERT_EQ(0, traffic_run(&self->ours, 3));
		EXPECT_EQ(3, perf_read(&set));
		perf_close(&set);
	}
}

TEST_F(pmu, filters_pick_devices_priorities_and_models)
{
	/* Device D runs 1 << (3 * D + P) requests at priority P, so each subset has its own sum. */
	static const struct {
		uint64_t devices, priorities;
		int model_of;
		uint64_t requests;
	} filters[] = {
		{ 0, 0, -1, 63 }, { 1, 0, -1, 7 },  { 2, 0, -1, 56 },	      { 3, 7, -1, 63 },
		{ 0, 1, -1, 9 },  { 0, 2, -1, 18 }, { 0, 4, -1, 36 },	      { 2, 5, -1, 40 },
		{ 0, 0, 0, 7 },	  { 0, 0, 1, 56 },  { 1ULL << 63, 0, -1, 0 }, { 2, 2, 1, 16 },
		{ 1, 0, 1, 0 },
	};
	static struct perf_set task[ARRAY_SIZE(filters)], system[ARRAY_SIZE(filters)];
	struct traffic on[2];

	ASSERT_EQ(0, traffic_open(&on[0], 0, 1));
	ASSERT_EQ(0, traffic_open(&on[1], 1, 1));
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		struct perf_event_attr attr;

		ASSERT_EQ(0, perf_attr_init(&attr, "requests"));
		attr.config |= filters[i].priorities << PERF_PRIORITIES_SHIFT;
		attr.config1 = filters[i].devices;
		attr.config2 = filters[i].model_of < 0 ? 0 : on[filters[i].model_of].model;
		ASSERT_EQ(0, perf_open_attr(&task[i], &attr, PERF_SELF));
		ASSERT_EQ(0, perf_open_attr(&system[i], &attr, PERF_SYSTEM));
	}

	for (int i = 0; i < 2 * DRM_NPU_NR_PRIORITIES; i++) {
		on[i / 3].request.priority = i % 3;
		ASSERT_EQ(0, traffic_run(&on[i / 3], 1 << i));
	}
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		EXPECT_EQ(filters[i].requests, perf_read(&task[i])) TH_LOG("filter %zu", i);
		EXPECT_EQ(filters[i].requests, perf_read(&system[i])) TH_LOG("filter %zu", i);
	}
}

#define EXPECT_REFUSED(error, field, value)                            \
	do {                                                           \
		struct perf_event_attr bad = attr;                     \
                                                                       \
		bad.field = (value);                                   \
		EXPECT_EQ(-(error), perf_open_fd(&bad, 0, -1, -1, 0)); \
		EXPECT_EQ(-(error), perf_open_fd(&bad, -1, 0, -1, 0)); \
	} while (0)

TEST(bad_events_are_refused)
{
	struct perf_event_attr attr;

	ASSERT_EQ(0, perf_attr_init(&attr, "busy_cycles"));
	ASSERT_LE(0, perf_open_fd(&attr, 0, -1, -1, 0));
	EXPECT_REFUSED(EINVAL, config, NPU_NR_COUNTERS);
	EXPECT_REFUSED(EINVAL, config, 0xff);
	for (int bit = PERF_PRIORITIES_SHIFT + DRM_NPU_NR_PRIORITIES; bit < 64; bit++)
		EXPECT_REFUSED(EINVAL, config, 1ULL << bit);
	EXPECT_REFUSED(EINVAL, config3, 1);
	EXPECT_REFUSED(EINVAL, exclude_user, 1);

	attr.sample_period = 1000;
	attr.remove_on_exec = 1;
	ASSERT_LE(0, perf_open_fd(&attr, 0, -1, -1, 0));
	EXPECT_REFUSED(EINVAL, sigtrap, 1);
	EXPECT_REFUSED(EINVAL, precise_ip, 1);
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	EXPECT_REFUSED(EOPNOTSUPP, sample_type, PERF_SAMPLE_BRANCH_STACK);
}

TEST_F(pmu, failed_and_preempted_requests_count)
{
	struct drm_npu_request request = raw_request(raw_model_long(self->ours.fd, 10000000));
	struct npu_counters traced = {};
	struct perf_counters system;
	uint64_t running, queued;

	ASSERT_EQ(0, tracefs_open(&self->trace, "npu_request_done"));
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SELF));
	ASSERT_EQ(0, perf_counters_open(&system, PERF_SYSTEM));
	running = raw_submit(self->ours.fd, request);
	queued = raw_submit(self->ours.fd, request);
	ASSERT_TRUE(raw_wait_for_progress(self->ours.fd));

	self->ours.request.priority = DRM_NPU_PRIORITY_HIGH;
	ASSERT_EQ(0, traffic_run(&self->ours, 1));
	ASSERT_EQ(2, raw_cancel(self->ours.fd, 0));
	ASSERT_EQ(0, traffic_collect(&self->ours, running));
	ASSERT_EQ(0, traffic_collect(&self->ours, queued));
	self->ours.slots[RAW_SLOT_OUTPUT].size--;
	ASSERT_EQ(0, traffic_run(&self->ours, 1));
	tracefs_sum_done(&self->trace, 0, &traced);

	EXPECT_EQ(4, SUM(self->ours, REQUESTS));
	EXPECT_EQ(3, SUM(self->ours, ERRORS));
	EXPECT_LE(1, SUM(self->ours, PREEMPTIONS));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&system));
	EXPECT_COUNTERS(*self->ours.sum, traced);
}

/* Read NR_INTERVALS times while one device is busy. */
static void check_intervals(struct __test_metadata *_metadata, const struct perf_counters *system)
{
	const struct perf_set *busy_ns = &system->sets[NPU_COUNTER_BUSY_NS];
	const struct perf_set *cycles = &system->sets[NPU_COUNTER_BUSY_CYCLES];
	uint64_t began = raw_now(), last_ns = perf_read(busy_ns);

	for (int i = 0; i < NR_INTERVALS; i++) {
		uint64_t last_cycles = perf_read(cycles), now_cycles, before, ns;

		/* The host may keep the device from running for a whole interval. */
		ASSERT_TRUE(RAW_EVENTUALLY((now_cycles = perf_read(cycles)) != last_cycles));
		EXPECT_GT(now_cycles, last_cycles);

		before = raw_now();
		ns = perf_read(busy_ns);
		EXPECT_GT(ns, last_ns);
		EXPECT_LE(ns - last_ns, raw_now() - began);
		began = before;
		last_ns = ns;
	}
}

TEST_F(pmu, system_count_advances_during_one_request)
{
	uint64_t id, model = raw_model_long(self->ours.fd, 10000000);

	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SYSTEM));
	id = raw_submit(self->ours.fd, raw_request(model));
	check_intervals(_metadata, &self->all);
	EXPECT_EQ(0, perf_read(&self->all.sets[NPU_COUNTER_REQUESTS]));
	ASSERT_EQ(1, raw_cancel(self->ours.fd, id));
	ASSERT_EQ(0, traffic_collect(&self->ours, id));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
}

TEST_F(pmu, system_count_advances_during_a_stream)
{
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SYSTEM));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	for (int i = 0; i < RUNS; i++)
		check_intervals(_metadata, &self->all);
	ASSERT_EQ(0, hammer_stop(&self->hammer));
	EXPECT_COUNTERS(*self->hammer.traffic.sum, perf_counters_read(&self->all));
}

TEST_F(pmu, system_count_survives_cpu_hotplug)
{
	struct perf_counters task;

	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SYSTEM));
	ASSERT_EQ(0, perf_counters_open(&task, PERF_SELF));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, pin_to_cpu(1));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	ASSERT_EQ(0, raw_write_file("0", CPU_ONLINE));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	ASSERT_EQ(0, raw_write_file("1", CPU_ONLINE));
	ASSERT_EQ(0, pin_to_cpu(1));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	ASSERT_EQ(0, hammer_stop(&self->hammer));
	EXPECT_COUNTERS(everybody(self), perf_counters_read(&self->all));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&task));
}

TEST_F(pmu, cgroup_count_survives_cpu_hotplug)
{
	ASSERT_EQ(0, mkdir(OUTER, 0755) || mkdir(INNER, 0755) || mkdir(SIBLING, 0755));
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_CGROUP(INNER)));
	ASSERT_EQ(0, raw_write_file("0", CPU_ONLINE) ?: raw_write_file("1", CPU_ONLINE));

	ASSERT_EQ(0, pin_to_cpu(1));
	ASSERT_EQ(0, traffic_run_in_child(&self->hammer.traffic, RUNS, SIBLING));
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, RUNS, INNER));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
}

TEST_F(pmu, guest_only_events_count_none_of_the_hosts_work)
{
	struct perf_set task, system, host;
	struct perf_event_attr attr;

	ASSERT_EQ(0, perf_attr_init(&attr, "requests"));
	attr.exclude_guest = 1;
	ASSERT_EQ(0, perf_open_attr(&host, &attr, PERF_SELF));
	attr.exclude_guest = 0;
	attr.exclude_host = 1;
	ASSERT_EQ(0, perf_open_attr(&task, &attr, PERF_SELF));
	ASSERT_EQ(0, perf_open_attr(&system, &attr, PERF_SYSTEM));

	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	EXPECT_EQ(RUNS, perf_read(&host));
	EXPECT_EQ(0, perf_read(&task));
	EXPECT_EQ(0, perf_read(&system));
}

TEST_F(pmu, one_request_counts_past_32_bits)
{
	const uint32_t us = 4300000;
	struct npu_counters traced = {};
	struct perf_counters system;

	ASSERT_EQ(0, tracefs_open(&self->trace, "npu_request_done"));
	ASSERT_EQ(0, perf_counters_open(&self->all, PERF_SELF));
	ASSERT_EQ(0, perf_counters_open(&system, PERF_SYSTEM));
	self->ours.request = raw_request(raw_model_long(self->ours.fd, us));
	ASSERT_NE(0, raw_submit(self->ours.fd, self->ours.request));
	while (traffic_collect(&self->ours, 0) == -ETIME)
		;
	tracefs_sum_done(&self->trace, 0, &traced);

	EXPECT_EQ(us * 1000ULL, SUM(self->ours, BUSY_CYCLES));
	EXPECT_LT(UINT32_MAX, SUM(self->ours, BUSY_NS));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&self->all));
	EXPECT_COUNTERS(*self->ours.sum, perf_counters_read(&system));
	EXPECT_COUNTERS(*self->ours.sum, traced);
	EXPECT_EQ(us * 1000ULL, raw_fdinfo(self->ours.fd, "drm-cycles-npu"));
}

TEST_HARNESS_MAIN
