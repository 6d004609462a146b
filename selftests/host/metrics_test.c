// SPDX-License-Identifier: GPL-2.0-only
/* The catalogue of metrics, their formulas and the buffer of samples, against figures worked by hand. */
#include <math.h>
#include <poll.h>

#include "expect.h"
#include "kselftest_harness.h"
#include "collector.h"

#define MS 1000000ULL

#define EXPECT_METRIC(expected, name, sample)                                   \
	do {                                                                    \
		double value = npu_metric_value(npu_metric_find(name), sample); \
                                                                                \
		EXPECT_TRUE(fabs(value - (expected)) <= 1e-12 * (expected))     \
		TH_LOG("%s is %.15g", name, value);                             \
	} while (0)

static const struct npu_target large = { .mac_rows = 32, .mac_cols = 32, .clock_mhz = 1000 };
static const struct npu_target small = { .mac_rows = 8, .mac_cols = 16, .clock_mhz = 500 };

/* 10 ms, of which the device is held for 4 and modelled for 1. */
static struct npu_sample busy_sample(const struct npu_target *target)
{
	struct npu_sample sample = { .start_ns = 10 * MS,
				     .end_ns = 20 * MS,
				     .available_ns = 10 * MS };
	const struct npu_counters counters = { .v = {
						       [NPU_COUNTER_BUSY_CYCLES] = 1000000,
						       [NPU_COUNTER_MACS] = 25600000,
						       [NPU_COUNTER_MAC_CYCLES] = 500000,
						       [NPU_COUNTER_STALL_CYCLES] = 250000,
						       [NPU_COUNTER_DRAM_READ_BYTES] = 3000000,
						       [NPU_COUNTER_DRAM_WRITE_BYTES] = 1000000,
						       [NPU_COUNTER_REQUESTS] = 2,
						       [NPU_COUNTER_BUSY_NS] = 4 * MS,
					       } };

	npu_sample_add_counters(&sample, &counters, target);
	return sample;
}

TEST(groups_hold_these_metrics)
{
	const struct npu_metric_group *group;
	const struct npu_metric *metric;
	char text[1024] = "";
	size_t used = 0;

	for (size_t i = 0; (group = npu_metric_group_at(i)); i++) {
		EXPECT_EQ(group, npu_metric_group_find(group->name));
		used += sprintf(text + used, "%s:", group->name);
		for (size_t j = 0; (metric = npu_metric_at(group, j)); j++) {
			EXPECT_EQ(metric, npu_metric_find(metric->name));
			EXPECT_TRUE(*metric->unit && *metric->description &&
				    npu_metric_kind_name(metric->kind));
			if (metric->kind == NPU_METRIC_COUNTER)
				EXPECT_STREQ(metric->name, npu_counter_name(metric->counter));
			used += sprintf(text + used, " %s", metric->name);
		}
		used += sprintf(text + used, "\n");
	}
	EXPECT_STREQ(
		"compute: busy_cycles tasks macs mac_cycles vector_cycles stall_cycles\n"
		"memory: dram_read_bytes dram_write_bytes sram_read_bytes sram_write_bytes dma_cycles\n"
		"scheduling: requests busy_ns queue_ns preemptions preempt_cycles errors throttled_ns\n"
		"derived: utilization mac_utilization tops dram_bandwidth ops_per_byte stall_share request_rate elapsed_tops elapsed_dram_bandwidth\n"
		"latency: latency_p50_ns latency_p99_ns queue_p50_ns queue_p99_ns\n",
		text);
}

TEST(each_engine_names_its_counter)
{
	for (int i = 0; i < NPU_NR_ENGINES; i++) {
		char name[32];

		snprintf(name, sizeof(name), "%s_cycles", npu_engine_name(i));
		EXPECT_STREQ(npu_engine_name(i), npu_engine_at(i)->name);
		EXPECT_STREQ(name, npu_engine_at(i)->cycles->name);
	}
	EXPECT_EQ(NULL, npu_engine_at(NPU_NR_ENGINES));
}

TEST(an_unknown_name_gets_the_known_ones)
{
	EXPECT_EQ(NULL, npu_metric_find("speed"));
	EXPECT_NE(NULL, strstr(npu_last_error(), "stall_share, request_rate"));
	EXPECT_EQ(NULL, npu_metric_group_find(""));
	EXPECT_NE(NULL, strstr(npu_last_error(), "compute, memory, scheduling, derived"));
}

TEST(derived_metrics)
{
	struct npu_sample sample = busy_sample(&large);

	EXPECT_METRIC(0.4, "utilization", &sample);
	EXPECT_METRIC(0.05, "mac_utilization", &sample);
	EXPECT_METRIC(0.0512, "tops", &sample);
	EXPECT_METRIC(4e9, "dram_bandwidth", &sample);
	EXPECT_METRIC(12.8, "ops_per_byte", &sample);
	EXPECT_METRIC(0.25, "stall_share", &sample);
	EXPECT_METRIC(200, "request_rate", &sample);
	EXPECT_METRIC(25600000, "macs", &sample);
}

TEST(an_idle_sample_has_no_ratios_of_work)
{
	const struct npu_sample idle = { .start_ns = 1, .end_ns = MS, .available_ns = MS };
	static const char *const undefined[] = { "mac_utilization", "tops", "dram_bandwidth",
						 "ops_per_byte", "stall_share" };

	EXPECT_METRIC(0, "utilization", &idle);
	for (size_t i = 0; i < ARRAY_SIZE(undefined); i++)
		EXPECT_TRUE(isnan(npu_metric_value(npu_metric_find(undefined[i]), &idle)));
}

TEST(a_sum_divides_sums)
{
	struct npu_sample busy = busy_sample(&large), sum = {};
	struct npu_sample stalled = { .start_ns = 20 * MS,
				      .end_ns = 50 * MS,
				      .available_ns = 30 * MS };
	const struct npu_counters counters = { .v = { [NPU_COUNTER_BUSY_CYCLES] = 3000000,
						      [NPU_COUNTER_STALL_CYCLES] = 3000000,
						      [NPU_COUNTER_BUSY_NS] = 30 * MS } };

	npu_sample_add_counters(&stalled, &counters, &large);
	npu_sample_add(&sum, &busy);
	npu_sample_add(&sum, &stalled);
	/* The means of the two samples' values would be 0.7, 0.625, 0.0256 and 100. */
	EXPECT_METRIC(0.85, "utilization", &sum);
	EXPECT_METRIC(0.8125, "stall_share", &sum);
	EXPECT_METRIC(0.0128, "tops", &sum);
	EXPECT_METRIC(50, "request_rate", &sum);
}

TEST(a_sum_over_unlike_devices_uses_each_ones_clock_and_array)
{
	struct npu_sample sum = busy_sample(&large), other = busy_sample(&small);

	other.device = 1;
	npu_sample_add(&sum, &other);
	EXPECT_EQ(NPU_SAMPLE_NO_DEVICE, sum.device);
	EXPECT_METRIC(0.4, "utilization", &sum);
	EXPECT_METRIC(8e6 / 3e-3, "dram_bandwidth", &sum);
	EXPECT_METRIC(51.2 / (512 + 64), "mac_utilization", &sum);
	EXPECT_METRIC(400, "request_rate", &sum);
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

TEST(a_full_buffer_merges_its_oldest)
{
	for (size_t capacity = 1; capacity <= 4; capacity++) {
		uint64_t merged = 10 - capacity;
		struct npu_sample_buffer buffer;
		struct npu_sample samples[5];
		int fd;

		ASSERT_NPU_OK(npu_sample_buffer_init(&buffer, capacity));
		fd = npu_sample_buffer_fd(&buffer);
		EXPECT_FALSE(is_readable(fd));
		for (uint64_t i = 0; i < 10; i++) {
			struct npu_sample sample = { .start_ns = i,
						     .end_ns = i + 1,
						     .request_id = i + 1 };

			sample.counters.v[NPU_COUNTER_MACS] = 1 << i;
			npu_sample_buffer_push(&buffer, &sample);
		}
		EXPECT_TRUE(is_readable(fd));
		ASSERT_EQ(capacity, npu_sample_buffer_pop(&buffer, samples, ARRAY_SIZE(samples)));
		EXPECT_FALSE(is_readable(fd));

		EXPECT_EQ(NPU_SAMPLE_OVERFLOW, samples[0].flags);
		EXPECT_EQ(merged, samples[0].merged_samples);
		EXPECT_EQ((2 << merged) - 1, samples[0].counters.v[NPU_COUNTER_MACS]);
		EXPECT_EQ(0, samples[0].request_id);
		EXPECT_EQ(0, samples[0].start_ns);
		EXPECT_EQ(merged + 1, samples[0].end_ns);
		for (size_t i = 1; i < capacity; i++) {
			EXPECT_EQ(0, samples[i].flags);
			EXPECT_EQ(merged + i + 1, samples[i].request_id);
		}
		npu_sample_buffer_fini(&buffer);
	}
}

TEST(bad_options_are_refused)
{
	static const struct {
		int error;
		const char *text;
		struct npu_collector_opts opts;
	} cases[] = {
		{ EINVAL, "unknown", { .type = 3 } },
		{ EINVAL, "unknown", { .scope = -1 } },
		{ EINVAL, "NPU_COLLECT_PERIODS", { .period_ns = MS } },
		{ EINVAL, "1 ms", { .type = NPU_COLLECT_PERIODS, .period_ns = MS - 1 } },
		{ EINVAL, "24 hours", { .type = NPU_COLLECT_PERIODS, .period_ns = UINT64_MAX } },
		{ E2BIG, "at most", { .nr_samples = NPU_MAX_SAMPLES + 1 } },
		{ EINVAL, "PID", { .scope = NPU_SCOPE_SYSTEM, .pid = 1 } },
		{ EINVAL, "together", { .scope = NPU_SCOPE_CGROUP } },
		{ EINVAL, "together", { .cgroup = "/" } },
		{ ENOENT, "not a cgroup", { .scope = NPU_SCOPE_CGROUP, .cgroup = "/no/such" } },
		{ EINVAL, "name", { .model = "" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct npu_collector_opts opts = cases[i].opts;
		struct npu_collector *collector;

		opts.size = sizeof(opts);
		EXPECT_NPU_ERROR(cases[i].error, cases[i].text,
				 npu_collector_create(&opts, &collector));
		EXPECT_EQ(NULL, collector);
	}
}

TEST_HARNESS_MAIN
