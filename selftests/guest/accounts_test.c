// SPDX-License-Identifier: GPL-2.0-only
/* The cgroups' accounts, and who may set a limit. Expected sums are those of the requests' results. */
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <npu/cgroup.h>
#include <npu/metrics.h>

#include "expect.h"
#include "tenant.h"
#include "traffic.h"
#include "two_clients.h"

#define USER  4711
#define OTHER 4712

FIXTURE(accounts)
{
	int fd;
	uint64_t model;
	long size_kib;
	long linger_s;
	char name[32]; /* of a cgroup that no other test has had */
	char path[64];
};

FIXTURE_SETUP(accounts)
{
	self->fd = raw_open(0);
	self->model = raw_model_long(self->fd, 10);
	self->size_kib = raw_set_parameter("accounts_size_kib", 65536);
	self->linger_s = raw_set_parameter("accounts_linger_s", 3600);
	snprintf(self->name, sizeof(self->name), "%d", getpid());
	snprintf(self->path, sizeof(self->path), TENANT_ROOT "/%s", self->name);
	ASSERT_EQ(0, tenant_move(self->name, 0));
}

FIXTURE_TEARDOWN(accounts)
{
	EXPECT_EQ(0, seteuid(0));
	raw_set_parameter("accounts_size_kib", self->size_kib);
	raw_set_parameter("accounts_linger_s", self->linger_s);
	EXPECT_EQ(0, tenants_remove());
}

static bool run_as(FIXTURE_DATA(accounts) * self, uid_t uid, unsigned int count)
{
	bool ok = !seteuid(uid);

	while (ok && count--)
		ok = !raw_run(self->fd, raw_request(self->model), NULL);
	return !seteuid(0) && ok;
}

static uint64_t requests_of(const char *path)
{
	return RAW_COUNTER(tenant_account(path).sums, REQUESTS);
}

static int ascending(const void *a, const void *b)
{
	return *(const uint64_t *)a < *(const uint64_t *)b ? -1 : 1;
}

/* The first bucket of 10, 20, 50, 100 us and so on that holds @ns. */
static unsigned int bucket_of(uint64_t ns)
{
	unsigned int bucket = 0;

	for (uint64_t limit = 10 * RAW_US; ns > limit; bucket++)
		limit = bucket % 3 == 1 ? limit * 5 / 2 : limit * 2;
	return bucket;
}

TEST_F(accounts, sums_histograms_and_percentiles_are_those_of_the_results)
{
	NPU_OPTS(npu_collector_opts, opts, .scope = NPU_SCOPE_SYSTEM);
	struct drm_npu_account expected = {}, seen;
	struct npu_collector *collectors[2];
	uint64_t latencies[200];

	for (int i = 0; i < 2; i++) {
		ASSERT_NPU_OK(npu_collector_create(i ? NULL : &opts, &collectors[i]));
		ASSERT_NPU_OK(npu_collector_enable(collectors[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(latencies); i++) {
		uint64_t model = i % 50 ? self->model : raw_model_long(self->fd, 30000);
		struct drm_npu_result result;

		ASSERT_EQ(0, raw_run(self->fd, raw_request(model), &result));
		latencies[i] = result.end_ns - result.submit_ns;
		expected.counters = counters_plus(expected.counters, result.counters);
		expected.latency_ns += latencies[i];
		expected.latencies[bucket_of(latencies[i])]++;
		expected.queue_times[bucket_of(RAW_COUNTER(result, QUEUE_NS))]++;
	}
	seen = tenant_account(self->path).sums;
	EXPECT_COUNTERS(expected.counters, seen.counters);
	EXPECT_EQ(0, memcmp(&expected, &seen, sizeof(seen)));

	qsort(latencies, ARRAY_SIZE(latencies), sizeof(*latencies), ascending);
	for (int i = 0; i < 2; i++) {
		struct npu_sample sample;

		ASSERT_NPU_OK(npu_collector_disable(collectors[i]));
		ASSERT_EQ(1, npu_collector_read(collectors[i], &sample, 1));
		EXPECT_LE(llabs((int64_t)(sample.latency_p50_ns - latencies[99])),
			  latencies[99] / 32);
		EXPECT_LE(llabs((int64_t)(sample.latency_p99_ns - latencies[197])),
			  latencies[197] / 32);
		npu_collector_destroy(collectors[i]);
	}
}

TEST_F(accounts, request_is_charged_where_it_was_submitted)
{
	uint64_t held = raw_hold(self->fd, raw_request(self->model), 0), before;

	before = requests_of(TENANT_ROOT "/moved");
	EXPECT_EQ(1, tenant_account(self->path).nr_active);
	ASSERT_EQ(0, tenant_move("moved", 0));
	for (int i = 0; i < 2; i++)
		ASSERT_NE(0, raw_submit(self->fd, raw_request(self->model)));
	ASSERT_EQ(0, rmdir(tenant_dir(self->name)));
	ASSERT_EQ(0, raw_release(self->fd));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, held));
	ASSERT_TRUE(run_as(self, 0, 1));

	EXPECT_EQ(1, requests_of(self->path));
	EXPECT_EQ(0, tenant_account(self->path).nr_active);
	EXPECT_EQ(before + 3, requests_of(TENANT_ROOT "/moved"));
}

TEST_F(accounts, removed_cgroup_stays_for_a_while_and_its_namesake_goes_on)
{
	ASSERT_TRUE(run_as(self, 0, 2) && run_as(self, USER, 1));
	EXPECT_EQ(0, tenant_account(self->path).removed_ns);
	ASSERT_EQ(0, tenants_remove());
	EXPECT_NE(0, tenant_account(self->path).removed_ns);
	EXPECT_EQ(3, requests_of(self->path));

	ASSERT_EQ(0, tenant_move(self->name, 0));
	ASSERT_TRUE(run_as(self, 0, 4));
	raw_set_parameter("accounts_linger_s", 1);
	raw_sleep(1100 * RAW_MS);
	EXPECT_EQ(7, requests_of(self->path));

	ASSERT_EQ(0, tenants_remove());
	EXPECT_TRUE(RAW_EVENTUALLY(!requests_of(self->path)));
}

TEST_F(accounts, user_sees_only_accounts_that_are_all_their_own)
{
	ASSERT_TRUE(run_as(self, USER, 2) && run_as(self, OTHER, 3));
	EXPECT_EQ(5, requests_of(self->path));
	ASSERT_EQ(0, chmod(NPU_PROFILE_PATH, 0666));
	ASSERT_EQ(0, seteuid(USER));
	EXPECT_EQ(2, requests_of(self->path));
	ASSERT_EQ(0, seteuid(0));

	/* In a container, user 4713 has an account to itself, and 4711 shares one with the host. */
	if (!fork()) {
		if (unshare(CLONE_NEWPID) || fork())
			_exit(!!status_of_child(-1));
		_exit(!run_as(self, USER, 1) || !run_as(self, USER + 2, 4) || seteuid(USER) ||
		      requests_of(self->path) || seteuid(0) || seteuid(USER + 2) ||
		      requests_of(self->path) != 4);
	}
	EXPECT_EQ(0, status_of_child(-1));
	ASSERT_EQ(0, chmod(NPU_PROFILE_PATH, 0660));
}

TEST_F(accounts, flood_of_cgroups_overflows_and_leaves_room_for_others)
{
	uint64_t overflow = requests_of(""), own = 0;
	char name[64];

	/* The earlier tests' cgroups go first. */
	raw_set_parameter("accounts_linger_s", 1);
	raw_sleep(1100 * RAW_MS);
	ASSERT_EQ(0, requests_of(self->path));
	raw_set_parameter("accounts_linger_s", 3600);
	raw_set_parameter("accounts_size_kib", 128);
	for (int i = 0; i < 40; i++) {
		snprintf(name, sizeof(name), TENANT_ROOT "/%s/%d", self->name, i);
		ASSERT_EQ(0, tenant_move(name + sizeof(TENANT_ROOT), 0));
		ASSERT_TRUE(run_as(self, USER, 1));
		own += requests_of(name);
	}
	EXPECT_GT(own, 0);
	EXPECT_LT(own, 40);
	EXPECT_EQ(40, own + requests_of("") - overflow);

	ASSERT_EQ(0, tenant_move(self->name, 0));
	ASSERT_TRUE(run_as(self, OTHER, 1));
	EXPECT_EQ(1, requests_of(self->path));
}

TEST_F(accounts, listing_says_what_room_it_needs)
{
	struct drm_npu_account_record buffer[8];
	struct drm_npu_listing args = { .buffer = (uintptr_t)buffer, .size = 8 };

	ASSERT_TRUE(run_as(self, 0, 1));
	ASSERT_EQ(-EMSGSIZE, raw_ioctl(self->fd, DRM_IOCTL_NPU_ACCOUNTS, &args));
	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, DRM_IOCTL_NPU_ACCOUNTS, &args));
	args.flags = 0;
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_ACCOUNTS, &args));
	EXPECT_EQ(args.size, buffer[0].header.size);
	args = (struct drm_npu_listing){ .size = sizeof(buffer) };
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, DRM_IOCTL_NPU_ACCOUNTS, &args));
}

static void note_limit(void *context, const struct drm_npu_limit *limit, const char *cgroup)
{
	char *text = context;

	snprintf(text + strlen(text), 64, "%s %u %u;", cgroup, limit->weight, limit->cap);
}

static const char *limits(void)
{
	static char text[1024];

	*text = '\0';
	return npu_limits(note_limit, text) < 0 ? npu_last_error() : text;
}

TEST_F(accounts, limits_are_set_in_parts_and_go_with_their_cgroup)
{
	ASSERT_NPU_OK(tenant_limit("a", 7, 0));
	ASSERT_NPU_OK(tenant_limit("a", 0, 25));
	ASSERT_NPU_OK(tenant_limit("b/c", 0, 50));
	EXPECT_STREQ("/tenants/a 7 2500;/tenants/b/c 100 5000;", limits());
	if (!fork())
		_exit(tenant_move("b", 0) || unshare(CLONE_NEWCGROUP) ||
		      strcmp(limits(), "/c 100 5000;") != 0);
	EXPECT_EQ(0, status_of_child(-1));

	ASSERT_NPU_OK(tenant_limit("b/c", DRM_NPU_DEFAULT_WEIGHT, 100));
	ASSERT_EQ(0, rmdir(tenant_dir("a")));
	ASSERT_NPU_OK(tenant_limit("a", 0, 10));
	EXPECT_STREQ("/tenants/a 100 1000;", limits());
}

TEST_F(accounts, bad_limits_are_refused)
{
	char deep[2 * DRM_NPU_MAX_LIMIT_DEPTH + 1] = "";
	struct drm_npu_limit args = { .weight = DRM_NPU_MAX_WEIGHT + 1 };
	uint64_t id;

	ASSERT_NPU_OK(npu_cgroup_id(self->path, &id));
	args.cgroup_id = id;
	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, DRM_IOCTL_NPU_LIMIT_SET, &args));
	args = (struct drm_npu_limit){ id, 1, DRM_NPU_MIN_CAP - 1 };
	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, DRM_IOCTL_NPU_LIMIT_SET, &args));
	args = (struct drm_npu_limit){ UINT32_MAX, 1 };
	EXPECT_EQ(-ENOENT, raw_ioctl(self->fd, DRM_IOCTL_NPU_LIMIT_SET, &args));
	EXPECT_NPU_ERROR(EINVAL, "root cgroup", npu_limit_set("/", 1, 0));

	for (size_t i = 0; i < sizeof(deep) - 1; i++)
		deep[i] = i % 2 ? '/' : 'd';
	EXPECT_NPU_ERROR(E2BIG, "32 levels", tenant_limit(deep, 1, 0));
	ASSERT_EQ(0, tenant_move(deep, 0));
	EXPECT_TRUE(run_as(self, 0, 1));

	args.cgroup_id = id;
	ASSERT_EQ(0, seteuid(USER));
	EXPECT_EQ(-EPERM, raw_ioctl(self->fd, DRM_IOCTL_NPU_LIMIT_SET, &args));
}

TEST_HARNESS_MAIN
