// SPDX-License-Identifier: GPL-2.0-only
/* How tenants share a device, and what weights and caps do. Shares are read from fdinfo. */
// The debug kernel is too slow to keep the device busy, and then there is nothing to share.
// lab: --icount --devices 1 --only stable,latest
#include <math.h>
#include <signal.h>

#include <npu/profile.h>

#include "expect.h"
#include "kselftest_harness.h"
#include "raw.h"
#include "tenant.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define MAX_CLIENTS 64
#define FAIR_POINTS 5
#define CAP_POINTS  2

/* Clients, each a process with a file, that between them should get @percent of the device. */
struct load {
	const char *cgroup;
	double percent;
	unsigned int clients; /* 1 by default */
	uid_t uid;
	uint32_t us;	/* of a request; 1000 by default */
	uint32_t depth; /* 2 by default */
	int above_normal;
	int fds[MAX_CLIENTS];
};

FIXTURE(shares)
{
	pid_t pids[2 * MAX_CLIENTS];
	unsigned int nr_pids;
};

FIXTURE_SETUP(shares)
{
	ASSERT_EQ(0, tenants_remove());
}

FIXTURE_TEARDOWN(shares)
{
	for (unsigned int i = 0; i < self->nr_pids; i++) {
		kill(self->pids[i], SIGKILL);
		waitpid(self->pids[i], NULL, 0);
	}
	EXPECT_EQ(0, tenants_remove());
}

static void run_client(const struct load *load, int fd)
{
	uint64_t model = raw_model_long(fd, load->us ?: 1000);

	if (tenant_move(load->cgroup, 0) || setuid(load->uid))
		_exit(1);
	for (uint32_t i = 0; i < (load->depth ?: 2) || !raw_wait(fd, 0, NULL); i++)
		raw_submit_at(fd, model, DRM_NPU_PRIORITY_NORMAL + load->above_normal);
	_exit(1);
}

static bool start(FIXTURE_DATA(shares) * self, struct load *loads)
{
	for (struct load *load = loads; load->cgroup; load++) {
		load->clients = load->clients ?: 1;
		for (unsigned int i = 0; i < load->clients; i++) {
			struct drm_npu_client client;
			int fd = load->fds[i] = raw_open(0);
			pid_t pid = fork();

			if (!pid)
				run_client(load, fd);
			self->pids[self->nr_pids++] = pid;
			if (!RAW_EVENTUALLY(!raw_client(fd, fd, &client) && client.total_requests))
				return false;
		}
	}
	raw_sleep(100 * RAW_MS);
	return true;
}

static double busy_ns(const struct load *load)
{
	double sum = 0;

	for (unsigned int i = 0; i < load->clients; i++)
		sum += (double)raw_fdinfo(load->fds[i], "drm-engine-npu");
	return sum;
}

/* Over the next second. */
static void expect_shares(struct __test_metadata *_metadata, const struct load *loads,
			  double points)
{
	double before[MAX_CLIENTS], start_ns = (double)raw_now();

	for (int i = 0; loads[i].cgroup; i++)
		before[i] = busy_ns(&loads[i]);
	raw_sleep(RAW_SECOND);
	for (int i = 0; loads[i].cgroup; i++) {
		double percent = 100 * (busy_ns(&loads[i]) - before[i]) /
				 ((double)raw_now() - start_ns);

		TH_LOG("%s, user %u: %.1f%% for %.1f%%", loads[i].cgroup, loads[i].uid, percent,
		       loads[i].percent);
		EXPECT_TRUE(fabs(percent - loads[i].percent) <= points);
	}
}

#define EXPECT_SHARES(points, ...)                         \
	do {                                               \
		struct load loads[] = { __VA_ARGS__, {} }; \
                                                           \
		ASSERT_TRUE(start(self, loads));           \
		expect_shares(_metadata, loads, points);   \
	} while (0)

TEST_F(shares, more_clients_buy_nothing)
{
	EXPECT_SHARES(FAIR_POINTS, { "many", 50, .clients = 50 }, { "one", 50, .depth = 1 });
}

TEST_F(shares, short_requests_one_at_a_time_keep_their_share)
{
	EXPECT_SHARES(FAIR_POINTS, { "many", 50, .clients = 6, .us = 100, .depth = 1 },
		      { "one", 50, .us = 100, .depth = 1 });
}

TEST_F(shares, long_requests_buy_nothing)
{
	EXPECT_SHARES(FAIR_POINTS, { "long", 50, .clients = 3, .us = 50000 },
		      { "short", 50, .us = 500, .depth = 1 });
}

TEST_F(shares, child_cgroups_divide_only_their_parents_share)
{
	EXPECT_SHARES(FAIR_POINTS, { "a/1", 50 / 3.0 }, { "a/2/x", 50 / 6.0 },
		      { "a/2/y", 50 / 6.0, .clients = 4 }, { "a", 50 / 3.0, .clients = 3 },
		      { "b", 50 });
}

TEST_F(shares, users_are_equal_within_a_cgroup_and_clients_within_a_user)
{
	EXPECT_SHARES(FAIR_POINTS, { "a", 25, .uid = 1001, .clients = 6 },
		      { "a", 12.5, .uid = 1002, .depth = 50 }, { "a", 12.5, .uid = 1002 },
		      { "b", 50, .uid = 1001 });
}

TEST_F(shares, weights_hold_at_each_depth)
{
	ASSERT_NPU_OK(tenant_limit("a", 300, 0));
	ASSERT_NPU_OK(tenant_limit("a/y", 400, 0));
	EXPECT_SHARES(FAIR_POINTS, { "a/x", 15, .clients = 5 }, { "a/y", 60 },
		      { "b", 25, .clients = 5 });
}

TEST_F(shares, weight_holds_for_one_request_at_a_time)
{
	ASSERT_NPU_OK(tenant_limit("a", 400, 0));
	EXPECT_SHARES(FAIR_POINTS, { "a", 80, .us = 3000, .depth = 1 },
		      { "b", 20, .us = 3000, .depth = 1 });
}

TEST_F(shares, extreme_weights_hold_and_change_on_running_work)
{
	struct load loads[] = { { "a", 100, .us = 100000 }, { "b", 0, .us = 100000 }, {} };

	ASSERT_TRUE(start(self, loads));
	ASSERT_NPU_OK(tenant_limit("a", DRM_NPU_MAX_WEIGHT, 0));
	ASSERT_NPU_OK(tenant_limit("b", 1, 0));
	expect_shares(_metadata, loads, FAIR_POINTS);

	ASSERT_NPU_OK(tenant_limit("a", 1, 0));
	loads[0].percent = loads[1].percent = 50;
	expect_shares(_metadata, loads, FAIR_POINTS);
}

TEST_F(shares, idle_neighbours_share_is_not_wasted)
{
	ASSERT_NPU_OK(tenant_limit("idle", DRM_NPU_MAX_WEIGHT, 0));
	ASSERT_NPU_OK(tenant_limit("a", 1, 0));
	EXPECT_SHARES(CAP_POINTS, { "a", 100 });
}

TEST_F(shares, process_is_charged_where_it_has_moved)
{
	struct load loads[] = { { "a", 25 }, { "a", 25 }, { "b", 50 }, {} };

	ASSERT_TRUE(start(self, loads));
	expect_shares(_metadata, loads, FAIR_POINTS);

	ASSERT_EQ(0, tenant_move("b", self->pids[0]));
	loads[1].percent = 50;
	loads[2].percent = 25;
	expect_shares(_metadata, loads, FAIR_POINTS);
}

TEST_F(shares, cap_holds_at_any_priority_and_leaves_the_rest_to_others)
{
	ASSERT_NPU_OK(tenant_limit("high", 0, 20));
	ASSERT_NPU_OK(tenant_limit("normal", 0, 30));
	EXPECT_SHARES(CAP_POINTS, { "high/x", 20, .clients = 3, .above_normal = 1, .depth = 20 },
		      { "normal", 30, .us = 200, .depth = 50 }, { "low", 50, .above_normal = -1 });
}

TEST_F(shares, caps_nest)
{
	ASSERT_NPU_OK(tenant_limit("a", 0, 40));
	ASSERT_NPU_OK(tenant_limit("a/x", 0, 5));
	ASSERT_NPU_OK(tenant_limit("a/y", 0, 90));
	EXPECT_SHARES(CAP_POINTS, { "a/x", 5 }, { "a/y", 35 });
}

TEST_F(shares, cap_comes_and_goes_within_one_request)
{
	static const uint32_t caps[] = { 10, 1, 75, 100 };
	struct load loads[] = { { "a", .us = 5000000, .depth = 1 }, {} };

	ASSERT_TRUE(start(self, loads));
	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		ASSERT_NPU_OK(tenant_limit("a", 0, caps[i]));
		loads[0].percent = caps[i];
		expect_shares(_metadata, loads, CAP_POINTS);
	}
}

TEST_F(shares, cap_holds_across_short_lived_clients)
{
	uint64_t start_ns, used_ns = 0;

	ASSERT_NPU_OK(tenant_limit("a", 0, 10));
	ASSERT_EQ(0, tenant_move("a", 0));
	for (start_ns = raw_now(); raw_now() - start_ns < RAW_SECOND;) {
		struct drm_npu_result result;
		int fd = raw_open(0);

		ASSERT_EQ(0, raw_run(fd, raw_request(raw_model_long(fd, 1500)), &result));
		used_ns += RAW_COUNTER(result, BUSY_NS);
		close(fd);
	}
	EXPECT_TRUE(fabs(100.0 * used_ns / (raw_now() - start_ns) - 10) <= CAP_POINTS);
}

/* Alone on the device, a request waits for nothing but its caps, which here overlap. */
TEST_F(shares, time_held_back_is_a_phase_of_its_own)
{
	int fd = raw_open(0);
	uint64_t model = raw_model_long(fd, 50000), ids[2];

	ASSERT_NPU_OK(tenant_limit("a", 0, 25));
	ASSERT_NPU_OK(tenant_limit("a/x", 0, 20));
	ASSERT_EQ(0, tenant_move("a/x", 0));
	for (int i = 0; i < 2; i++)
		ids[i] = raw_submit(fd, raw_request(model));
	for (int i = 0; i < 2; i++) {
		const struct drm_npu_request_record *record;
		struct npu_profile *profile;
		uint64_t sum = 0;

		ASSERT_EQ(0, raw_status(fd, ids[i]));
		ASSERT_NPU_OK(npu_profile_lookup(NULL, ids[i], &profile));
		record = npu_profile_record(profile);
		for (int phase = 0; phase < NPU_NR_PHASES; phase++)
			sum += phase == NPU_PHASE_WAKEUP ? 0 : npu_record_phase_ns(record, phase);
		EXPECT_EQ(record->result.end_ns - record->result.submit_ns, sum);

		/* 50 ms at 20%, less the 10 ms that were saved up, and then 50 ms more. */
		EXPECT_GT(npu_record_phase_ns(record, NPU_PHASE_THROTTLED),
			  (140 + 200 * i) * RAW_MS);
		EXPECT_LT(npu_record_phase_ns(record, NPU_PHASE_PREEMPTED), 2 * RAW_MS);
		EXPECT_LT(npu_record_phase_ns(record, NPU_PHASE_QUEUE), (1 + 52 * i) * RAW_MS);
		npu_profile_free(profile);
	}
}

TEST_F(shares, throttled_work_can_be_cancelled_and_is_freed_with_its_cgroup)
{
	int fd = raw_open(0);
	uint64_t model = raw_model_long(fd, 100000), ids[3], start_ns;

	ASSERT_NPU_OK(npu_limit_set(tenant_dir("a"), 0, DRM_NPU_MIN_CAP));
	ASSERT_EQ(0, tenant_move("a", 0));
	for (int i = 0; i < 3; i++)
		ids[i] = raw_submit(fd, raw_request(model));
	raw_sleep(50 * RAW_MS);

	start_ns = raw_now();
	EXPECT_EQ(1, raw_cancel(fd, ids[0]));
	EXPECT_EQ(DRM_NPU_STATUS_CANCELLED, raw_status(fd, ids[0]));
	ASSERT_EQ(0, tenants_remove());
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(fd, ids[2]));
	EXPECT_LT(raw_now() - start_ns, 400 * RAW_MS);
}

TEST_F(shares, throttled_work_ends_with_its_device)
{
	struct npu_profile *profile;
	char address[RAW_ADDRESS_SIZE];
	int fd = raw_open(0);
	uint64_t id;

	ASSERT_NPU_OK(npu_limit_set(tenant_dir("a"), 0, DRM_NPU_MIN_CAP));
	ASSERT_EQ(0, tenant_move("a", 0));
	id = raw_submit(fd, raw_request(raw_model_endless(fd)));
	raw_sleep(50 * RAW_MS);
	ASSERT_EQ(0, raw_pci_address(fd, address));
	ASSERT_EQ(0, raw_bind(address, false));
	ASSERT_NPU_OK(npu_profile_lookup(NULL, id, &profile));
	EXPECT_EQ(DRM_NPU_STATUS_REMOVED, npu_profile_record(profile)->result.status);
	npu_profile_free(profile);
	close(fd);
	ASSERT_EQ(0, raw_bind(address, true));
}

TEST_HARNESS_MAIN
