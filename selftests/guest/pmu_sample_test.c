// SPDX-License-Identifier: GPL-2.0-only
/* Sampling events through perf_event_open(), while another process keeps the device busy. */
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "tracefs.h"
#include "traffic.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define CGROUP "/sys/fs/cgroup/pmu_sample"

#define PAGE	    4096
#define RING_BYTES  (256 * PAGE)
#define RUNS	    12
#define MAX_SAMPLES 128 /* for one request, as the manual says */

#define SUM(traffic, NAME) ((traffic).sum->v[NPU_COUNTER_##NAME])

struct sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t period;
};

struct sampler {
	struct perf_set set;
	struct perf_event_mmap_page *rings[PERF_MAX_CPUS];
};

struct tally {
	uint64_t samples, periods;
};

static int sampler_open_attr(struct sampler *sampler, struct perf_event_attr *attr,
			     struct perf_target target)
{
	int ret;

	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;
	attr->read_format = PERF_FORMAT_LOST;
	attr->wakeup_events = 1;
	ret = perf_open_attr(&sampler->set, attr, target);
	for (int i = 0; !ret && i < sampler->set.nr; i++) {
		sampler->rings[i] = mmap(NULL, PAGE + RING_BYTES, PROT_READ | PROT_WRITE,
					 MAP_SHARED, sampler->set.fds[i], 0);
		if (sampler->rings[i] == MAP_FAILED)
			ret = -errno;
	}
	return ret;
}

/* With a @period of 0 it has a frequency, as by default in perf record. */
static int sampler_open(struct sampler *sampler, const char *counter, uint64_t period,
			struct perf_target target)
{
	struct perf_event_attr attr;
	int ret = perf_attr_init(&attr, counter);

	attr.freq = !period;
	attr.sample_period = period ?: 100;
	return ret ?: sampler_open_attr(sampler, &attr, target);
}

/* All the samples so far of process @pid, or of all for 0. No test fills a ring. */
static struct tally sampler_tally(const struct sampler *sampler, pid_t pid)
{
	struct tally tally = {};

	for (int i = 0; i < sampler->set.nr; i++) {
		const char *at = (const char *)sampler->rings[i] + PAGE;
		const char *end = at +
				  __atomic_load_n(&sampler->rings[i]->data_head, __ATOMIC_ACQUIRE);

		while (at < end) {
			const struct sample *sample = (const void *)at;

			if (sample->header.type == PERF_RECORD_SAMPLE &&
			    (!pid || sample->pid == pid)) {
				tally.samples++;
				tally.periods += sample->period;
			}
			at += sample->header.size;
		}
	}
	return tally;
}

static uint64_t sampler_lost(const struct sampler *sampler)
{
	uint64_t lost = 0, values[2];

	for (int i = 0; i < sampler->set.nr; i++) {
		if (read(sampler->set.fds[i], values, sizeof(values)) != sizeof(values))
			return PERF_BAD_COUNT;
		lost += values[1];
	}
	return lost;
}

static uint64_t pmu_number(const char *name)
{
	char text[32];

	if (raw_read_file(text, sizeof(text), PERF_PMU_DIR "/%s", name))
		return PERF_BAD_COUNT;
	return strtoull(text, NULL, 10);
}

FIXTURE(sampling)
{
	struct hammer hammer;
	struct traffic ours;
	struct sampler sampler;
};

FIXTURE_SETUP(sampling)
{
	ASSERT_EQ(0, hammer_open(&self->hammer, 0));
	ASSERT_EQ(0, traffic_open(&self->ours, 0, 50));
}

FIXTURE_TEARDOWN(sampling)
{
	hammer_close(&self->hammer);
	traffic_close(&self->ours);
	rmdir(CGROUP);
}

TEST_F(sampling, periods_of_a_task_and_its_children_sum_to_the_count)
{
	struct sampler bytes;

	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, sampler_open(&self->sampler, "busy_cycles", 0, PERF_SELF));
	ASSERT_EQ(0, sampler_open(&bytes, "dram_read_bytes", 0, PERF_SELF));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, 2 * RUNS, NULL));

	EXPECT_EQ(3 * RUNS, sampler_tally(&self->sampler, 0).samples);
	EXPECT_EQ(RUNS, sampler_tally(&self->sampler, getpid()).samples);
	EXPECT_EQ(SUM(self->ours, BUSY_CYCLES), sampler_tally(&self->sampler, 0).periods);
	EXPECT_EQ(SUM(self->ours, BUSY_CYCLES), perf_read(&self->sampler.set));
	EXPECT_EQ(3 * RUNS * TRAFFIC_BYTES, sampler_tally(&bytes, 0).periods);
	EXPECT_EQ(0, sampler_lost(&self->sampler));
}

TEST_F(sampling, system_and_cgroup_samples_name_their_process)
{
	struct sampler group;
	uint64_t in_group;

	ASSERT_EQ(0, mkdir(CGROUP, 0755));
	ASSERT_EQ(0, sampler_open(&self->sampler, "busy_cycles", 0, PERF_SYSTEM));
	ASSERT_EQ(0, sampler_open(&group, "busy_cycles", 0, PERF_CGROUP(CGROUP)));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, RUNS, CGROUP));
	in_group = SUM(self->ours, BUSY_CYCLES);
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	ASSERT_EQ(0, hammer_stop(&self->hammer));

	EXPECT_EQ(in_group, sampler_tally(&group, 0).periods);
	EXPECT_EQ(SUM(self->ours, BUSY_CYCLES) - in_group,
		  sampler_tally(&self->sampler, getpid()).periods);
	EXPECT_EQ(SUM(self->hammer.traffic, BUSY_CYCLES),
		  sampler_tally(&self->sampler, self->hammer.pid).periods);
	EXPECT_EQ(perf_read(&self->sampler.set), sampler_tally(&self->sampler, 0).periods);
}

TEST_F(sampling, filters_apply)
{
	struct perf_event_attr attr;

	ASSERT_EQ(0, perf_attr_init(&attr, "requests"));
	attr.sample_period = 1;
	attr.config2 = self->ours.model;
	ASSERT_EQ(0, sampler_open_attr(&self->sampler, &attr, PERF_SYSTEM));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));
	EXPECT_EQ(RUNS, sampler_tally(&self->sampler, 0).samples);
}

TEST_F(sampling, request_may_be_collected_on_another_cpu)
{
	struct pollfd ring;
	uint64_t id;

	ASSERT_EQ(0, sampler_open(&self->sampler, "busy_cycles", 0, PERF_SELF));
	ASSERT_EQ(0, pin_to_cpu(0));
	id = raw_submit(self->ours.fd, self->ours.request);
	ASSERT_EQ(0, pin_to_cpu(1));
	ASSERT_EQ(0, traffic_collect(&self->ours, id));

	ring = (struct pollfd){ .fd = self->sampler.set.fds[1], .events = POLLIN };
	EXPECT_EQ(1, poll(&ring, 1, RAW_PATIENCE_NS / RAW_MS));
	EXPECT_EQ(SUM(self->ours, BUSY_CYCLES), sampler_tally(&self->sampler, 0).periods);
	EXPECT_EQ(0, sampler_lost(&self->sampler));
}

TEST_F(sampling, fixed_period_carries_its_remainder)
{
	struct sampler rare;

	/* Each CPU's event has a remainder of its own. */
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, sampler_open(&self->sampler, "dram_read_bytes", 1000, PERF_SELF));
	ASSERT_EQ(0, sampler_open(&rare, "dram_read_bytes", 10000, PERF_SELF));
	for (int i = 1; i <= RUNS; i++) {
		ASSERT_EQ(0, traffic_run(&self->ours, 1));
		EXPECT_EQ(i * TRAFFIC_BYTES / 1000, sampler_tally(&self->sampler, 0).samples);
		EXPECT_EQ(i * TRAFFIC_BYTES / 10000 * 10000, sampler_tally(&rare, 0).periods);
	}
	EXPECT_EQ(0, sampler_lost(&self->sampler));
}

TEST_F(sampling, samples_past_the_cap_are_counted)
{
	uint64_t before = pmu_number("lost_samples");

	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, sampler_open(&self->sampler, "dram_read_bytes", 1, PERF_SELF));
	ASSERT_EQ(0, traffic_run(&self->ours, 1));
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, 1, NULL));

	EXPECT_EQ(2 * MAX_SAMPLES, sampler_tally(&self->sampler, 0).samples);
	EXPECT_EQ(2 * (TRAFFIC_BYTES - MAX_SAMPLES), sampler_lost(&self->sampler));
	EXPECT_EQ(2 * (TRAFFIC_BYTES - MAX_SAMPLES), pmu_number("lost_samples") - before);
	EXPECT_EQ(2 * TRAFFIC_BYTES, perf_read(&self->sampler.set));
}

TEST_F(sampling, uncollected_requests_are_counted)
{
	uint64_t before = pmu_number("uncollected_requests");
	struct sampler fixed;

	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, sampler_open(&self->sampler, "dram_write_bytes", 0, PERF_SELF));
	ASSERT_EQ(0, sampler_open(&fixed, "dram_write_bytes", TRAFFIC_BYTES / 4, PERF_SELF));
	for (int i = 0; i < RUNS; i++)
		ASSERT_NE(0, raw_submit(self->ours.fd, self->ours.request));
	/* They end in order. */
	ASSERT_EQ(0, traffic_run(&self->ours, 1));
	traffic_close(&self->ours);

	EXPECT_TRUE(RAW_EVENTUALLY(pmu_number("uncollected_requests") - before == RUNS));
	EXPECT_EQ((RUNS + 1) * TRAFFIC_BYTES, perf_read(&self->sampler.set));
	EXPECT_EQ(1, sampler_tally(&self->sampler, 0).samples);
	EXPECT_TRUE(RAW_EVENTUALLY(sampler_lost(&self->sampler) == RUNS));
	EXPECT_EQ(4, sampler_tally(&fixed, 0).samples);
	EXPECT_TRUE(RAW_EVENTUALLY(sampler_lost(&fixed) == 4 * RUNS));
}

TEST_F(sampling, request_collected_by_a_stranger_is_lost_to_its_submitter)
{
	int go[2], status;
	pid_t child;
	char byte;

	ASSERT_EQ(0, pipe(go));
	child = fork();
	/* The stranger has a profiler of its own, which is no use to ours. */
	if (!child)
		_exit(sampler_open(&self->sampler, "busy_cycles", 0, PERF_SELF) ||
		      read(go[0], &byte, 1) != 1 || traffic_collect(&self->ours, 0) ||
		      sampler_tally(&self->sampler, 0).samples != 1);

	ASSERT_EQ(0, sampler_open(&self->sampler, "busy_cycles", 0, PERF_SELF));
	ASSERT_NE(0, raw_submit(self->ours.fd, self->ours.request));
	ASSERT_EQ(1, write(go[1], "", 1));
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
	EXPECT_EQ(0, sampler_tally(&self->sampler, 0).samples);
	EXPECT_EQ(1, sampler_lost(&self->sampler));
}

/* A sample with PERF_SAMPLE_TID and PERF_SAMPLE_READ, of a group of two. */
struct group_sample {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t nr, values[2];
};

/* Open @leader and a member that counts bytes, on @cpu. Returns the ring, or NULL. */
static struct perf_event_mmap_page *open_group(struct perf_event_attr *leader, pid_t pid, int cpu)
{
	struct perf_event_attr member;
	void *ring;
	int fd;

	if (perf_attr_init(&member, "dram_read_bytes"))
		return NULL;
	leader->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
	leader->read_format = PERF_FORMAT_GROUP;
	leader->inherit = pid >= 0;
	leader->disabled = 1;
	member.inherit = leader->inherit;
	fd = perf_open_fd(leader, pid, cpu, -1, 0);
	if (fd < 0 || perf_open_fd(&member, pid, cpu, fd, 0) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return NULL;
	ring = mmap(NULL, PAGE + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return ring == MAP_FAILED ? NULL : ring;
}

/* The last sample of another process than @not_pid. */
static struct group_sample last_group_sample(struct perf_event_mmap_page *ring, pid_t not_pid)
{
	const char *at = (const char *)ring + PAGE;
	const char *end = at + __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	struct group_sample last = {};

	while (at < end) {
		const struct group_sample *sample = (const void *)at;

		if (sample->header.type == PERF_RECORD_SAMPLE && sample->pid != not_pid)
			last = *sample;
		at += sample->header.size;
	}
	return last;
}

TEST_F(sampling, group_samples_have_the_members_of_any_cpu)
{
	struct perf_event_mmap_page *rings[2];
	struct perf_event_attr attr;

	ASSERT_EQ(0, perf_attr_init(&attr, "requests"));
	attr.sample_period = 1;
	for (int cpu = 0; cpu < 2; cpu++)
		ASSERT_NE(NULL, rings[cpu] = open_group(&attr, -1, cpu));

	for (int cpu = 0; cpu < 2; cpu++) {
		ASSERT_EQ(0, pin_to_cpu(cpu));
		ASSERT_EQ(0, traffic_run(&self->ours, RUNS + cpu));
	}
	for (int cpu = 0; cpu < 2; cpu++) {
		EXPECT_EQ(RUNS + cpu, last_group_sample(rings[cpu], 0).values[0]);
		EXPECT_EQ((RUNS + cpu) * TRAFFIC_BYTES, last_group_sample(rings[cpu], 0).values[1]);
	}
}

TEST_F(sampling, inherited_group_samples_have_each_threads_counts)
{
	struct perf_event_mmap_page *ring;
	struct perf_event_attr attr;

	ASSERT_EQ(0, pin_to_cpu(1));
	ASSERT_EQ(0, perf_attr_init(&attr, "requests"));
	attr.sample_period = 1;
	ASSERT_NE(NULL, ring = open_group(&attr, 0, 1));

	ASSERT_EQ(0, traffic_run(&self->ours, 1));
	ASSERT_EQ(0, traffic_run_in_child(&self->ours, RUNS, NULL));
	EXPECT_EQ(RUNS, last_group_sample(ring, getpid()).values[0]);
	EXPECT_EQ(RUNS * TRAFFIC_BYTES, last_group_sample(ring, getpid()).values[1]);
}

/* Such a sample comes from an interrupt, or with a CPU's own events from an NMI. */
TEST_F(sampling, samples_of_another_pmu_read_our_members)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .type = PERF_TYPE_SOFTWARE };
	struct perf_event_mmap_page *system, *task;
	pid_t child;

	attr.sample_period = 20 * RAW_MS;
	ASSERT_EQ(0, pin_to_cpu(0));
	ASSERT_NE(NULL, system = open_group(&attr, -1, 0));
	ASSERT_NE(NULL, task = open_group(&attr, 0, 0));

	child = fork();
	if (!child) {
		if (traffic_run(&self->ours, RUNS))
			_exit(1);
		for (;;)
			;
	}
	EXPECT_TRUE(RAW_EVENTUALLY(last_group_sample(task, getpid()).values[1] ==
				   RUNS * TRAFFIC_BYTES));
	EXPECT_TRUE(RAW_EVENTUALLY(last_group_sample(system, 0).values[1] == RUNS * TRAFFIC_BYTES));
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

TEST_F(sampling, collect_tracepoint_is_weighted_by_cycles)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .type = PERF_TYPE_TRACEPOINT };
	struct perf_set counted;
	char id[32];

	ASSERT_EQ(0,
		  raw_read_file(id, sizeof(id), TRACEFS_DIR "/events/npu/npu_request_collect/id"));
	attr.config = strtoul(id, NULL, 10);
	ASSERT_EQ(0, hammer_start(&self->hammer));
	ASSERT_EQ(0, perf_open_attr(&counted, &attr, PERF_SELF));
	attr.sample_period = 1;
	ASSERT_EQ(0, sampler_open_attr(&self->sampler, &attr, PERF_SELF));
	ASSERT_EQ(0, traffic_run(&self->ours, RUNS));

	EXPECT_EQ(SUM(self->ours, BUSY_CYCLES), perf_read(&counted));
	EXPECT_EQ(SUM(self->ours, BUSY_CYCLES), sampler_tally(&self->sampler, 0).periods);
	EXPECT_EQ(RUNS, sampler_tally(&self->sampler, 0).samples);
}

TEST_HARNESS_MAIN
