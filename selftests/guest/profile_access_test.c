// SPDX-License-Identifier: GPL-2.0-only
/* Profiles of other processes' requests: after their end, in a race, and across users. */
#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"
#include "raw.h"
#include "reference.h"
#include "util.h"

#define TIMEOUT_SECONDS	   120
#define NR_RACERS	   8
#define REQUESTS_PER_RACER 100
#define SECRET		   "/sys/fs/cgroup/secret"
#define CONTAINER	   "/sys/fs/cgroup/container"
#define MODEL		   "sample_dscnn"

#define ACCESS_TEST(name) TEST_F_TIMEOUT(others, name, TIMEOUT_SECONDS)

/* What a test and its children tell each other. */
struct board {
	uint64_t id;
	_Atomic uint64_t running_id;
	uint32_t pid; /* of request @id, as the child that looked it up saw it */
	_Atomic int nr_ready;
	uint64_t ids[NR_RACERS][REQUESTS_PER_RACER];
	char message[512];
};

struct who {
	const char *user; /* NULL for root */
	int namespaces;
	bool perfmon;
};

typedef int (*child_fn)(struct board *board);

static int become(struct who who)
{
	const struct passwd *user = who.user ? getpwnam(who.user) : NULL;
	cap_t caps;
	int err;

	if (!who.user)
		return 0;
	if (!user || prctl(PR_SET_KEEPCAPS, 1) || initgroups(who.user, user->pw_gid) ||
	    setgid(user->pw_gid) || setuid(user->pw_uid))
		return -1;
	caps = cap_from_text(who.perfmon ? "cap_perfmon=ep" : "=");
	err = cap_set_proc(caps);
	cap_free(caps);
	return err ?: unshare(who.namespaces & CLONE_NEWUSER);
}

/* Gives what the child's function did. */
static int finish(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || !WIFEXITED(status))
		return -ECHILD;
	return -WEXITSTATUS(status);
}

static pid_t start(struct who who, child_fn body, struct board *board)
{
	pid_t child = fork();
	int err;

	if (child)
		return child;
	if (who.namespaces & CLONE_NEWPID) {
		child = unshare(CLONE_NEWPID) ? -1 : fork();
		if (child)
			_exit(child < 0 ? ECHILD : -finish(child));
	}
	err = become(who) ? npu_fail(-ECHILD, "cannot become %s: %m", who.user) : body(board);
	if (err)
		snprintf(board->message, sizeof(board->message), "%s", npu_last_error());
	_exit(-err);
}

/* Run @body in a child, and make its result and message ours. */
static int run_as(struct who who, child_fn body, struct board *board)
{
	int err = finish(start(who, body, board));

	return err ? npu_fail(err, "%s", board->message) : 0;
}

static int run_and_note(struct loaded *loaded, struct board *board)
{
	int err = npu_request_run(loaded->request);

	board->id = npu_request_id(loaded->request);
	return err;
}

static int run_sample(struct board *board)
{
	struct loaded loaded = {};

	return loaded_open(&loaded, 1, MODEL, NULL) ?: run_and_note(&loaded, board);
}

static int load_tiny(struct loaded *loaded, int device)
{
	return loaded_adopt(loaded, device, handmade_model(&(struct handmade){ .nr_tasks = 1 }));
}

static int run_tiny(struct board *board)
{
	struct loaded loaded = {};

	return load_tiny(&loaded, 0) ?: run_and_note(&loaded, board);
}

static int run_until_killed(struct board *board)
{
	struct loaded slow = {};
	int err = run_sample(board) ?: loaded_adopt(&slow, 0, handmade_slow_model(LOADED_LONG_MS));

	if (!err)
		err = npu_request_submit(slow.request);
	if (err)
		return err;
	board->running_id = npu_request_id(slow.request);
	return npu_request_wait(slow.request, NPU_FOREVER);
}

static int race(struct board *board)
{
	struct loaded loaded = {};
	int racer = board->nr_ready++, err = load_tiny(&loaded, racer % 2);

	if (!RAW_EVENTUALLY(board->nr_ready == NR_RACERS))
		return npu_fail(-ETIME, "the others did not come");
	for (int i = 0; i < REQUESTS_PER_RACER && !err; i++) {
		err = npu_request_run(loaded.request);
		board->ids[racer][i] = npu_request_id(loaded.request);
	}
	return err;
}

/* A reader must list the request if, and only if, a look-up finds it. */
static int look_up(struct board *board)
{
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_FROM_OLDEST | DRM_NPU_LOG_STOPPED);
	const struct drm_npu_record *record;
	struct npu_profile *profile;
	struct npu_log *log;
	bool listed = false;
	int err = npu_log_open(NULL, &opts, &log);

	if (err)
		return err;
	while (npu_log_next(log, &record) > 0)
		listed |= record->type == DRM_NPU_RECORD_REQUEST &&
			  ((const struct drm_npu_request_record *)record)->result.id == board->id;
	err = npu_profile_lookup(NULL, board->id, &profile);
	if (!err)
		board->pid = npu_profile_record(profile)->who.pid;
	return listed == !err ? err : npu_fail(-EPROTO, "the list and the look-up disagree");
}

static int run_and_look_up(struct board *board)
{
	return run_tiny(board) ?: look_up(board);
}

FIXTURE(others)
{
	struct board *board;
	struct npu_device *device;
	struct npu_profile *profile;
};

FIXTURE_SETUP(others)
{
	self->board = mmap(NULL, sizeof(*self->board), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, self->board);
	ASSERT_NPU_OK(npu_device_open(0, NULL, &self->device));

	/* Empty the log of other tests' requests, which each reader would have to pass. */
	raw_set_parameter("log_size_kib", raw_set_parameter("log_size_kib", 64));
}

FIXTURE_TEARDOWN(others)
{
	npu_profile_free(self->profile);
	npu_device_close(self->device);
	rmdir(SECRET);
	rmdir(CONTAINER);
}

static int get(FIXTURE_DATA(others) * self, uint64_t id)
{
	npu_profile_free(self->profile);
	return npu_profile_lookup(self->device, id, &self->profile);
}

#define AS(body, ...) run_as((struct who){ __VA_ARGS__ }, body, self->board)

ACCESS_TEST(a_profile_outlives_its_submitter_and_reads_again_and_again)
{
	pid_t child = start((struct who){}, run_sample, self->board);

	ASSERT_EQ(0, finish(child));
	for (int i = 0; i < 3; i++) {
		ASSERT_NPU_OK(get(self, self->board->id));
		EXPECT_EQ(child, npu_profile_record(self->profile)->who.pid);
		ASSERT_NPU_OK(profile_check_sums(self->profile));
		ASSERT_NPU_OK(reference_check_profile(MODEL, self->profile));
	}
}

ACCESS_TEST(a_killed_submitter_leaves_whole_and_partial_profiles)
{
	pid_t child = start((struct who){}, run_until_killed, self->board);
	bool running = RAW_EVENTUALLY(self->board->running_id) &&
		       raw_wait_for_progress(npu_device_fd(self->device));

	ASSERT_EQ(0, kill(child, SIGKILL));
	ASSERT_EQ(-ECHILD, finish(child));
	ASSERT_TRUE(running);

	ASSERT_NPU_OK(get(self, self->board->id));
	ASSERT_NPU_OK(profile_check_sums(self->profile));
	ASSERT_NPU_OK(reference_check_profile(MODEL, self->profile));

	ASSERT_TRUE(RAW_EVENTUALLY(!get(self, self->board->running_id)));
	EXPECT_EQ(DRM_NPU_STATUS_CANCELLED, npu_profile_record(self->profile)->result.status);
	EXPECT_EQ(child, npu_profile_record(self->profile)->who.pid);
	EXPECT_GT(npu_profile_nr_tasks(self->profile), 0);
	ASSERT_NPU_OK(profile_check_sums(self->profile));
}

ACCESS_TEST(racing_processes_on_two_devices_get_unique_ids)
{
	bool seen[NR_RACERS * REQUESTS_PER_RACER] = {};
	pid_t children[NR_RACERS];
	uint64_t first;

	ASSERT_NPU_OK(AS(run_tiny));
	first = self->board->id + 1;
	for (int i = 0; i < NR_RACERS; i++)
		children[i] = start((struct who){}, race, self->board);
	for (int i = 0; i < NR_RACERS; i++)
		EXPECT_EQ(0, finish(children[i])) TH_LOG("%s", self->board->message);

	for (int racer = 0; racer < NR_RACERS; racer++) {
		uint32_t pid = 0;

		for (int i = 0; i < REQUESTS_PER_RACER; i++) {
			uint64_t id = self->board->ids[racer][i];

			ASSERT_LT(id - first, ARRAY_SIZE(seen));
			ASSERT_FALSE(seen[id - first]);
			seen[id - first] = true;
			ASSERT_NPU_OK(get(self, id));
			pid = pid ?: npu_profile_record(self->profile)->who.pid;
			ASSERT_EQ(pid, npu_profile_record(self->profile)->who.pid);
			ASSERT_EQ(racer % 2, npu_profile_record(self->profile)->device);
		}
	}
}

ACCESS_TEST(another_user_needs_cap_perfmon_in_the_initial_namespace)
{
	ASSERT_NPU_OK(AS(run_tiny, "user1"));
	ASSERT_NPU_OK(AS(look_up, "user1"));
	EXPECT_NPU_ERROR(EACCES, "is not yours", AS(look_up, "user2"));
	EXPECT_NPU_ERROR(EACCES, "is not yours", AS(look_up, "user2", CLONE_NEWUSER));
	ASSERT_NPU_OK(AS(look_up, "user2", .perfmon = true));
	EXPECT_NPU_ERROR(EACCES, "no permission to open", AS(look_up, "user3"));
}

ACCESS_TEST(a_pid_namespace_sees_itself_and_those_below)
{
	ASSERT_NPU_OK(AS(run_and_look_up, "user1", CLONE_NEWPID));
	EXPECT_EQ(1, self->board->pid);
	ASSERT_NPU_OK(AS(look_up, "user1"));
	EXPECT_GT(self->board->pid, 1);
	EXPECT_NPU_ERROR(EACCES, "is not yours", AS(look_up, "user1", CLONE_NEWPID));
	ASSERT_NPU_OK(AS(look_up, "user1", CLONE_NEWPID, .perfmon = true));
	EXPECT_EQ(0, self->board->pid);

	ASSERT_NPU_OK(AS(run_tiny, "user1"));
	EXPECT_NPU_ERROR(EACCES, "is not yours", AS(look_up, "user1", CLONE_NEWPID));
}

static int note_cgroup(struct board *board)
{
	const struct drm_npu_request_record *record;
	struct npu_profile *profile;
	int err = npu_profile_lookup(NULL, board->id, &profile);

	if (err)
		return err;
	record = npu_profile_record(profile);
	snprintf(board->message, sizeof(board->message), "%s",
		 npu_record_text(&record->header, &record->cgroup));
	return 0;
}

static int run_in_secret(struct board *board)
{
	return raw_write_file("0", SECRET "/cgroup.procs") ?: run_tiny(board);
}

static int look_from_container(struct board *board)
{
	if (raw_write_file("0", CONTAINER "/cgroup.procs") || unshare(CLONE_NEWCGROUP))
		return npu_fail(-ECHILD, "cannot enter the container: %m");
	return note_cgroup(board);
}

ACCESS_TEST(a_cgroup_namespace_learns_no_name_from_outside)
{
	ASSERT_EQ(0, mkdir(SECRET, 0755) || mkdir(CONTAINER, 0755));
	ASSERT_NPU_OK(AS(run_in_secret));
	ASSERT_NPU_OK(AS(note_cgroup));
	EXPECT_STREQ("/secret", self->board->message);
	ASSERT_NPU_OK(AS(look_from_container));
	EXPECT_STREQ("/..", self->board->message);
}

TEST_HARNESS_MAIN
