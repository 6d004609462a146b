// SPDX-License-Identifier: GPL-2.0-only
/* libnpu's annotations, as a reader of the log sees them. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <npu/annotate.h>
#include <npu/log.h>
#include <npu/runtime.h>

#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"

#define NR_THREADS	  4
#define RANGES_PER_THREAD 100

static struct npu_log *listen_to_us(void)
{
	NPU_OPTS(npu_log_opts, opts, .pid = getpid(),
		 .flags = DRM_NPU_LOG_ANNOTATIONS | DRM_NPU_LOG_DESCENDANTS | DRM_NPU_LOG_NONBLOCK);
	struct npu_log *log;

	return npu_log_open(NULL, &opts, &log) ? NULL : log;
}

static const struct drm_npu_annotation_record *next(struct npu_log *log)
{
	const struct drm_npu_record *record;

	while (npu_log_next(log, &record) == 1) {
		if (record->type != DRM_NPU_RECORD_REQUEST)
			return (const void *)record;
	}
	return NULL;
}

/* What has been written since the last call, such as "<outer .point >outer". */
static const char *story(struct npu_log *log)
{
	static char text[1024];
	const struct drm_npu_annotation_record *note;
	size_t used = 0;

	text[0] = '\0';
	while ((note = next(log)) && used < sizeof(text))
		used += snprintf(text + used, sizeof(text) - used, "%s%c%s", used ? " " : "",
				 "  <>.|="[note->kind],
				 npu_record_text(&note->header, &note->text));
	return text;
}

static void use_every_call(uint32_t type)
{
	uint64_t range, step;

	NPU_RANGE(type, 1);
	npu_step(1);
	npu_point(type, 2);
	npu_annotation_context(&range, &step);
}

static int status_of(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

TEST(no_system_call_while_nobody_records)
{
	uint32_t type = npu_event_type("quiet");
	pid_t child;

	ASSERT_FALSE(npu_annotations_enabled());
	child = fork();
	if (!child) {
		struct sock_filter only_exit[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 0, 1),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		};
		struct sock_fprog filter = { ARRAY_SIZE(only_exit), only_exit };
		int failed = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);

		errno = 0;
		use_every_call(type);
		syscall(SYS_exit, failed || errno || npu_range_begin(type, 0));
	}
	EXPECT_EQ(0, status_of(child));
}

TEST(nothing_happens_without_permission)
{
	struct npu_log *log = listen_to_us();
	pid_t child;

	ASSERT_NE(NULL, log);
	child = fork();
	if (!child) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		execlp("setpriv", "setpriv", "--reuid=user3", "--regid=user3", "--clear-groups",
		       "npu", "compile", "selftests/models/sample_dscnn/model.tflite", "-o",
		       "/dev/null", NULL);
		_exit(127);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_STREQ("", story(log));
}

TEST(ranges_nest_and_give_requests_their_context)
{
	uint32_t outer_type = npu_event_type("outer"), inner_type = npu_event_type("inner");
	uint64_t early = npu_range_begin(outer_type, 0), outer, inner, range, step;
	struct npu_log *log = listen_to_us();

	ASSERT_NE(NULL, log);
	errno = EDOM;
	npu_step(9);
	outer = npu_range_begin(outer_type, 0);
	inner = npu_range_begin(inner_type, 0);
	npu_range_begin(NPU_EVENT_SUBMIT, 0);
	npu_annotation_context(&range, &step);
	npu_point(inner_type, 0);
	npu_range_end(outer);
	npu_range_end(inner);
	npu_range_end(early);
	EXPECT_EQ(EDOM, errno);
	EXPECT_EQ(inner, range);
	EXPECT_EQ(9, step);
	EXPECT_STREQ("| <outer <inner .inner =npu:submit >inner >outer", story(log));
}

TEST(end_of_a_wait_comes_with_the_next_write_or_at_exit)
{
	const struct drm_npu_annotation_record *note;
	struct npu_log *log = listen_to_us();
	uint64_t after_ns;
	pid_t child;

	ASSERT_NE(NULL, log);
	npu_range_end(npu_range_begin(NPU_EVENT_WAIT, 0));
	after_ns = npu_now_ns();
	EXPECT_STREQ("<npu:wait", story(log));

	child = fork();
	if (!child) {
		npu_range_end(npu_range_begin(NPU_EVENT_WAIT, 0));
		exit(0);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_STREQ("<npu:wait >npu:wait", story(log));

	npu_step(1);
	note = next(log);
	ASSERT_NE(NULL, note);
	EXPECT_EQ(DRM_NPU_ANNOTATION_END, note->kind);
	EXPECT_LE(note->time_ns, after_ns);
	EXPECT_STREQ("|", story(log));
}

TEST(a_submission_is_written_before_its_call_returns)
{
	struct loaded loaded = {};
	struct npu_log *log;

	ASSERT_NPU_OK(
		loaded_adopt(&loaded, 0, handmade_model(&(struct handmade){ .nr_tasks = 1 })));
	log = listen_to_us();
	ASSERT_NE(NULL, log);

	ASSERT_NPU_OK(npu_request_run(loaded.request));
	EXPECT_STREQ("=npu:submit <npu:wait", story(log));
	ASSERT_NPU_OK(npu_request_run(loaded.request));
	EXPECT_STREQ(">npu:wait =npu:submit <npu:wait", story(log));
	ASSERT_NPU_OK(npu_request_submit(loaded.request));
	EXPECT_STREQ(">npu:wait =npu:submit", story(log));
	loaded_close(&loaded);
}

TEST(later_recorder_learns_open_ranges_but_no_stale_step)
{
	struct npu_log *log = listen_to_us();
	uint64_t outer, range, step;

	ASSERT_NE(NULL, log);
	outer = npu_range_begin(npu_event_type("outer"), 0);
	npu_step(1);
	npu_log_close(log);
	ASSERT_FALSE(npu_annotations_enabled());
	npu_step(2);

	log = listen_to_us();
	ASSERT_NE(NULL, log);
	npu_annotation_context(&range, &step);
	npu_range_end(outer);
	EXPECT_EQ(outer, range);
	EXPECT_EQ(0, step);
	EXPECT_STREQ("<outer >outer", story(log));
}

TEST(daemon_carries_on_and_its_files_are_safe)
{
	struct npu_log *log = listen_to_us();
	uint64_t outer = npu_range_begin(npu_event_type("outer"), 0);
	pid_t child;

	ASSERT_NE(NULL, log);
	ASSERT_STREQ("<outer", story(log));
	child = fork();
	if (!child) {
		struct stat st;
		int fd;

		/* Whatever number libnpu's file had now belongs to a file of ours. */
		closefrom(3);
		fd = open("/tmp", O_TMPFILE | O_RDWR, 0600);
		for (int i = 0; i < 32; i++)
			dup2(fd, fd + i);
		npu_range_end(outer);
		_exit(fstat(fd, &st) || st.st_size);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_STREQ("<outer >outer", story(log));
}

static void *annotate_in_thread(void *unused)
{
	for (int i = 0; i < RANGES_PER_THREAD; i++) {
		NPU_RANGE(npu_event_type("outer"), gettid());
		NPU_RANGE(npu_event_type("inner"), gettid());
	}
	return unused;
}

TEST(threads_keep_their_own_ranges)
{
	const struct drm_npu_annotation_record *note;
	struct npu_log *log = listen_to_us();
	pthread_t threads[NR_THREADS];
	int count = 0;

	ASSERT_NE(NULL, log);
	for (int i = 0; i < NR_THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, annotate_in_thread, NULL));
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	for (; (note = next(log)); count++) {
		ASSERT_EQ(note->who.tid, note->item);
		ASSERT_EQ(note->type == npu_event_type("inner"), note->parent != 0);
	}
	EXPECT_EQ(NR_THREADS * RANGES_PER_THREAD * 4, count);
}

TEST(limits_never_fail_the_application)
{
	struct npu_log *log = listen_to_us();
	char name[128];

	ASSERT_NE(NULL, log);
	/* The limit falls inside a character. */
	snprintf(name, sizeof(name), "%0*d\xc3\xa9", NPU_MAX_EVENT_NAME - 1, 0);
	npu_point(npu_event_type(name), 0);
	EXPECT_EQ(NPU_MAX_EVENT_NAME, strlen(story(log)));

	for (int i = 1; i <= NPU_MAX_EVENT_TYPES; i++) {
		snprintf(name, sizeof(name), "type %d", i);
		ASSERT_EQ(i == NPU_MAX_EVENT_TYPES, npu_event_type(name) == NPU_EVENT_OTHER);
	}
	npu_point(UINT32_MAX, 0);
	EXPECT_STREQ(".other", story(log));

	for (int i = 0; i <= NPU_MAX_RANGE_DEPTH; i++)
		ASSERT_EQ(i == NPU_MAX_RANGE_DEPTH, npu_range_begin(NPU_EVENT_OTHER, 0) == 0);
}

TEST_HARNESS_MAIN
