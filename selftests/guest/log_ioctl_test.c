// SPDX-License-Identifier: GPL-2.0-only
/* Each way in which the calls of npu_log.h refuse, and what a refusal leaves behind. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "kselftest_harness.h"
#include "npu_log.h"
#include "raw.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define PAGE	   4096
#define PARAMETERS "/sys/module/npu/parameters/"

/* An ioctl's number as a caller with a structure of another size has it. */
#define RESIZED(request, size) _IOC(_IOC_DIR(request), _IOC_TYPE(request), _IOC_NR(request), size)

struct note {
	struct drm_npu_annotation fixed;
	char text[8];
};

static const struct note good_note = { { sizeof(good_note), DRM_NPU_ANNOTATION_POINT }, "text" };

FIXTURE(log)
{
	int fd;
	int client;
	uint64_t model;
	uint64_t id; /* of a request that has ended */
	char *page;  /* followed by one that cannot be touched */
	char *forbidden;
	char log_size[16];
};

static uint64_t run_one(FIXTURE_DATA(log) * self)
{
	struct drm_npu_result result;

	return raw_run(self->client, raw_request(self->model), &result) ? 0 : result.id;
}

FIXTURE_VARIANT(log)
{
	const char *path;
};

/* The same handlers serve both. */
FIXTURE_VARIANT_ADD(log, accel_node){ NULL };
FIXTURE_VARIANT_ADD(log, profile_node){ "/dev/npu-profile" };

FIXTURE_SETUP(log)
{
	ASSERT_EQ(0,
		  raw_read_file(self->log_size, sizeof(self->log_size), PARAMETERS "log_size_kib"));
	self->client = raw_open(0);
	self->fd = variant->path ? open(variant->path, O_RDWR) : self->client;
	self->model = raw_model_long(self->client, 1);
	self->id = run_one(self);
	ASSERT_NE(0, self->id);

	self->page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			  0);
	ASSERT_NE(MAP_FAILED, self->page);
	self->forbidden = self->page + PAGE;
	ASSERT_EQ(0, mprotect(self->forbidden, PAGE, PROT_NONE));
}

FIXTURE_TEARDOWN(log)
{
	raw_write_file(self->log_size, PARAMETERS "log_size_kib");
}

static long or_errno(long ret)
{
	return ret < 0 ? -errno : ret;
}

/* Returns the size of the records. */
static long look_up(int fd, uint64_t id, void *buffer, uint32_t size, uint32_t flags)
{
	struct drm_npu_log_lookup args = { id, (uintptr_t)buffer, size, flags };
	long ret = raw_ioctl(fd, DRM_IOCTL_NPU_LOG_LOOKUP, &args);

	return ret ?: (long)args.size;
}

static int open_with(int fd, struct drm_npu_log_open args)
{
	return raw_ioctl(fd, DRM_IOCTL_NPU_LOG_OPEN, &args) ?: args.fd;
}

#define OPEN_READER(fd, ...) open_with(fd, (struct drm_npu_log_open){ __VA_ARGS__ })

static int open_annotator(int fd, uint32_t flags)
{
	struct drm_npu_annotate_open args = { .flags = flags };

	return raw_ioctl(fd, DRM_IOCTL_NPU_ANNOTATE_OPEN, &args) ?: args.fd;
}

static struct drm_npu_reader_status status_of(int reader)
{
	struct drm_npu_reader_status status;

	if (raw_ioctl(reader, NPU_READER_IOCTL_STATUS, &status))
		abort();
	return status;
}

TEST_F(log, lookup_refuses_unknown_flags)
{
	for (uint32_t flag = DRM_NPU_LOG_ANNOTATIONS; flag; flag <<= 1) {
		EXPECT_EQ(-EINVAL, look_up(self->fd, self->id, self->page, PAGE, flag));
	}
}

TEST_F(log, lookup_says_why_a_request_is_not_there)
{
	struct drm_npu_reserve reserve = {};
	uint64_t id;

	EXPECT_EQ(-ENOENT, look_up(self->fd, 0, self->page, PAGE, 0));
	EXPECT_EQ(-ENOENT, look_up(self->fd, self->id + 1, self->page, PAGE, 0));
	EXPECT_EQ(-ENOENT, look_up(self->fd, self->id + (1ULL << 32), self->page, PAGE, 0));
	EXPECT_EQ(-ENOENT, look_up(self->fd, UINT64_MAX, self->page, PAGE, 0));
	ASSERT_EQ(0, raw_ioctl(self->client, DRM_IOCTL_NPU_RESERVE, &reserve));
	EXPECT_EQ(-ENOENT, look_up(self->fd, reserve.id, self->page, PAGE, 0));

	ASSERT_EQ(0, raw_hook(self->client, NPU_HOOK_HANG, 0));
	id = raw_submit(self->client, raw_request(self->model));
	EXPECT_EQ(-EINPROGRESS, look_up(self->fd, id, self->page, PAGE, 0));
	ASSERT_EQ(0, raw_hook(self->client, NPU_HOOK_NONE, 0));
	ASSERT_EQ(0, raw_wait(self->client, id, NULL));

	ASSERT_EQ(0, setresuid(1, 1, 0));
	EXPECT_EQ(-EACCES, look_up(self->fd, id, self->page, PAGE, 0));
	ASSERT_EQ(0, setresuid(0, 0, 0));
}

TEST_F(log, lookup_says_how_much_room_it_needs)
{
	const uint32_t flags = DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS;
	struct drm_npu_log_lookup args = { .id = self->id, .flags = flags };
	const struct drm_npu_record *model, *request;
	uint32_t size;

	ASSERT_EQ(-EMSGSIZE, raw_ioctl(self->fd, DRM_IOCTL_NPU_LOG_LOOKUP, &args));
	size = args.size;
	EXPECT_EQ(-EMSGSIZE, look_up(self->fd, self->id, self->forbidden, size - 1, flags));

	/* Nothing is written past that size, whatever room the caller claims. */
	model = (const void *)(self->forbidden - size);
	ASSERT_EQ(size, look_up(self->fd, self->id, self->forbidden - size, UINT32_MAX, flags));
	request = (const void *)model + model->size;
	EXPECT_EQ(DRM_NPU_RECORD_MODEL, model->type);
	EXPECT_EQ(DRM_NPU_RECORD_REQUEST, request->type);
	EXPECT_EQ(size, model->size + request->size);
}

TEST_F(log, lookup_refuses_bad_buffers)
{
	const uint32_t flags = DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS;
	long size = look_up(self->fd, self->id, self->page, PAGE, flags);

	ASSERT_LT(0, size);
	EXPECT_EQ(-EFAULT, look_up(self->fd, self->id, NULL, PAGE, flags));
	EXPECT_EQ(-EFAULT, look_up(self->fd, self->id, (char *)-8L, PAGE, flags));
	for (long room = 0; room < size; room += 8) {
		EXPECT_EQ(-EFAULT,
			  look_up(self->fd, self->id, self->forbidden - room, PAGE, flags));
	}
}

TEST_F(log, arguments_must_be_readable)
{
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, DRM_IOCTL_NPU_LOG_LOOKUP, self->forbidden - 4));
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, DRM_IOCTL_NPU_LOG_OPEN, self->forbidden - 4));
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, DRM_IOCTL_NPU_ANNOTATE_OPEN, self->forbidden - 4));
}

TEST_F(log, longer_arguments_must_end_in_zeroes)
{
	const unsigned long requests[] = { DRM_IOCTL_NPU_LOG_LOOKUP, DRM_IOCTL_NPU_LOG_OPEN,
					   DRM_IOCTL_NPU_ANNOTATE_OPEN };

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		size_t size = _IOC_SIZE(requests[i]);
		unsigned long longer = RESIZED(requests[i], size + 8);
		uint64_t buffer[PAGE / 8];

		memset(self->page, 0, PAGE);
		if (requests[i] == DRM_IOCTL_NPU_LOG_LOOKUP)
			*(struct drm_npu_log_lookup *)self->page =
				(struct drm_npu_log_lookup){ self->id, (uintptr_t)buffer, PAGE };
		EXPECT_EQ(0, raw_ioctl(self->fd, longer, self->page));
		self->page[size + 7] = 1;
		EXPECT_EQ(-E2BIG, raw_ioctl(self->fd, longer, self->page));
		EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, longer, self->forbidden - size));
	}
}

TEST_F(log, shorter_arguments_are_filled_with_zeroes)
{
	struct drm_npu_log_lookup args = { self->id, (uintptr_t)self->page, PAGE, UINT32_MAX };

	EXPECT_EQ(0, raw_ioctl(self->fd,
			       RESIZED(DRM_IOCTL_NPU_LOG_LOOKUP, offsetof(typeof(args), flags)),
			       &args));
	EXPECT_EQ(UINT32_MAX, args.flags);
	EXPECT_EQ(-EMSGSIZE,
		  raw_ioctl(self->fd, RESIZED(DRM_IOCTL_NPU_LOG_LOOKUP, sizeof(args.id)), &args));
}

TEST_F(log, open_refuses_bad_arguments)
{
	for (uint32_t flag = DRM_NPU_LOG_NONBLOCK << 1; flag; flag <<= 1) {
		EXPECT_EQ(-EINVAL, OPEN_READER(self->fd, .flags = flag));
	}
	EXPECT_EQ(-EINVAL, OPEN_READER(self->fd, .flags = DRM_NPU_LOG_DESCENDANTS));
	EXPECT_EQ(-EINVAL, OPEN_READER(self->fd, .latency_ms = DRM_NPU_MAX_LATENCY_MS + 1));
	EXPECT_EQ(-EINVAL, OPEN_READER(self->fd, .latency_ms = UINT32_MAX));
	EXPECT_LE(0, OPEN_READER(self->fd, .latency_ms = DRM_NPU_MAX_LATENCY_MS));
	EXPECT_EQ(-ESRCH, OPEN_READER(self->fd, .pid = INT32_MAX));
	EXPECT_EQ(-ESRCH, OPEN_READER(self->fd, .pid = UINT32_MAX));
	EXPECT_LE(0, OPEN_READER(self->fd, .pid = INT32_MAX, .flags = DRM_NPU_LOG_FROM_OLDEST));
}

TEST_F(log, each_user_has_a_limit_on_readers)
{
	int reader = -1;

	ASSERT_EQ(0, setresuid(1, 1, 0));
	for (int i = 0; i < DRM_NPU_MAX_READERS; i++) {
		reader = OPEN_READER(self->fd);
		ASSERT_LE(0, reader);
	}
	EXPECT_EQ(-ENOSPC, OPEN_READER(self->fd));
	close(reader);
	EXPECT_LE(0, OPEN_READER(self->fd));
	ASSERT_EQ(0, setresuid(0, 0, 0));
	EXPECT_LE(0, OPEN_READER(self->fd));
}

TEST_F(log, full_file_table_leaves_nothing_behind)
{
	int annotator = open_annotator(self->fd, 0);
	const struct drm_npu_switch *state = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, annotator, 0);
	struct rlimit limit;

	ASSERT_NE(MAP_FAILED, state);
	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &limit));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	for (int i = 0; i <= DRM_NPU_MAX_READERS; i++) {
		EXPECT_EQ(-EMFILE, OPEN_READER(self->fd, .flags = DRM_NPU_LOG_ANNOTATIONS));
	}
	EXPECT_EQ(-EMFILE, open_annotator(self->fd, 0));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
	EXPECT_EQ(0, state->on);
}

TEST_F(log, refused_read_loses_nothing)
{
	const struct drm_npu_request_record *record = (const void *)self->page;
	int reader = OPEN_READER(self->fd, .flags = DRM_NPU_LOG_NONBLOCK);
	uint64_t id;
	long size;

	EXPECT_EQ(FD_CLOEXEC, fcntl(reader, F_GETFD));
	EXPECT_EQ(-EAGAIN, or_errno(read(reader, self->page, PAGE)));
	id = run_one(self);
	EXPECT_EQ(-EMSGSIZE, or_errno(read(reader, self->page, sizeof(*record))));
	size = status_of(reader).needed;
	EXPECT_EQ(-EMSGSIZE, or_errno(read(reader, self->page, size - 1)));
	EXPECT_EQ(-EFAULT, or_errno(read(reader, self->forbidden - size + 8, size)));
	EXPECT_EQ(1, poll(&(struct pollfd){ reader, POLLIN }, 1, 0));

	ASSERT_EQ(size, read(reader, self->page, size));
	EXPECT_EQ(id, record->result.id);
	EXPECT_EQ(1, status_of(reader).requests);
	EXPECT_EQ(-EAGAIN, or_errno(read(reader, self->page, PAGE)));
}

static void ignore(int signal)
{
}

TEST_F(log, signal_interrupts_a_wait)
{
	const struct itimerval often = { { 0, 10000 }, { 0, 10000 } };
	int reader = OPEN_READER(self->fd), annotator = open_annotator(self->fd, 0);

	ASSERT_EQ(0, fcntl(annotator, F_SETFL, 0));
	ASSERT_EQ(0, sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL));
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &often, NULL));
	EXPECT_EQ(-EINTR, or_errno(read(reader, self->page, PAGE)));
	EXPECT_EQ(-EINTR, or_errno(read(annotator, self->page, PAGE)));
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
}

TEST_F(log, reader_is_only_for_reading)
{
	int reader = OPEN_READER(self->fd);

	EXPECT_EQ(-EBADF, or_errno(write(reader, &good_note, sizeof(good_note))));
	EXPECT_EQ(-ESPIPE, or_errno(lseek(reader, 0, SEEK_SET)));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, reader, 0));
	EXPECT_EQ(-ENOTTY, raw_ioctl(reader, DRM_IOCTL_NPU_LOG_LOOKUP, self->page));
	EXPECT_EQ(-ENOTTY, raw_ioctl(reader, RESIZED(NPU_READER_IOCTL_STATUS, 8), self->page));
	EXPECT_EQ(-EFAULT, raw_ioctl(reader, NPU_READER_IOCTL_STATUS, self->forbidden - 8));
}

TEST_F(log, slow_reader_is_told_what_aged_out)
{
	int reader = OPEN_READER(self->fd, .pid = getpid());
	uint64_t seen = 0, lost = 0, total = 200;
	const struct drm_npu_record *record;
	ssize_t size;

	ASSERT_EQ(0, raw_write_file("64", PARAMETERS "log_size_kib"));
	for (uint64_t i = 0; i < total; i++) {
		ASSERT_NE(0, run_one(self));
	}
	EXPECT_EQ(-ESTALE, look_up(self->fd, self->id, self->page, PAGE, 0));
	EXPECT_GE(64 << 10, status_of(reader).log_used);
	ASSERT_EQ(0, raw_ioctl(reader, NPU_READER_IOCTL_STOP, NULL));
	ASSERT_EQ(0, raw_ioctl(reader, NPU_READER_IOCTL_STOP, NULL));
	ASSERT_NE(0, run_one(self));

	while ((size = read(reader, self->page, PAGE)) > 0) {
		for (char *at = self->page; at < self->page + size; at += record->size) {
			record = (const void *)at;
			seen += record->type == DRM_NPU_RECORD_REQUEST;
			if (record->type == DRM_NPU_RECORD_LOST)
				lost += ((const struct drm_npu_lost_record *)at)->requests;
		}
	}
	EXPECT_EQ(0, size);
	EXPECT_LT(0, seen);
	EXPECT_LT(0, lost);
	EXPECT_EQ(total, seen + lost);
	EXPECT_EQ(lost, status_of(reader).lost_requests);
}

/* An append visits only the readers that may see it, so this one is not among them. */
TEST_F(log, flood_of_another_user_wakes_a_reader_and_costs_it_nothing)
{
	struct pollfd reader = { .events = POLLIN };

	ASSERT_EQ(0, raw_write_file("256", PARAMETERS "log_size_kib"));
	ASSERT_EQ(0, seteuid(4711));
	reader.fd = OPEN_READER(self->fd, .latency_ms = 60000);
	ASSERT_NE(0, run_one(self));
	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(0, poll(&reader, 1, 0));

	for (int i = 0; i < 120; i++)
		ASSERT_NE(0, run_one(self));
	EXPECT_EQ(1, poll(&reader, 1, RAW_PATIENCE_NS / RAW_MS));
	EXPECT_EQ(0, status_of(reader.fd).lost_requests);

	for (int i = 0; i < 1000; i++)
		ASSERT_NE(0, run_one(self));
	EXPECT_EQ(0, status_of(reader.fd).lost_requests);
	EXPECT_LT(0, read(reader.fd, self->page, PAGE));
}

TEST_F(log, reader_is_urged_before_it_loses_anything)
{
	struct pollfd reader = { .events = POLLPRI };
	int count = 0;

	ASSERT_EQ(0, raw_write_file("256", PARAMETERS "log_size_kib"));
	reader.fd = OPEN_READER(self->fd, .flags = DRM_NPU_LOG_NONBLOCK);
	for (; count < 1000 && !poll(&reader, 1, 0); count++)
		ASSERT_NE(0, run_one(self));
	EXPECT_LT(10, count);
	EXPECT_EQ(POLLPRI, reader.revents);
	EXPECT_EQ(0, status_of(reader.fd).lost_requests);

	while (read(reader.fd, self->page, PAGE) > 0)
		;
	EXPECT_EQ(0, poll(&reader, 1, 0));
}

/* The reader stands at an entry that stays, while those behind it go. */
TEST_F(log, flood_costs_only_the_flooders_records_and_each_is_counted)
{
	uint64_t ids[1000];
	int reader;

	ASSERT_EQ(0, raw_write_file("256", PARAMETERS "log_size_kib"));
	reader = OPEN_READER(self->fd, .pid = getpid());
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		ASSERT_EQ(0, seteuid(i % 100 ? 4712 : 4711));
		ids[i] = run_one(self);
		ASSERT_EQ(0, seteuid(0));
	}
	for (size_t i = 0; i < ARRAY_SIZE(ids); i += 100)
		EXPECT_LT(0, look_up(self->fd, ids[i], self->page, PAGE, 0));
	EXPECT_EQ(-ESTALE, look_up(self->fd, ids[1], self->page, PAGE, 0));

	ASSERT_EQ(0, raw_ioctl(reader, NPU_READER_IOCTL_STOP, NULL));
	while (read(reader, self->page, PAGE) > 0)
		;
	EXPECT_LT(0, status_of(reader).lost_requests);
	EXPECT_EQ(ARRAY_SIZE(ids), status_of(reader).requests + status_of(reader).lost_requests);
}

TEST_F(log, parameters_refuse_bad_values)
{
	static const char *const sizes[] = { "0", "63", "1048577", "4294967360", "-1", "big" };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		EXPECT_EQ(i == 3 ? -ERANGE : -EINVAL,
			  raw_write_file(sizes[i], PARAMETERS "log_size_kib"));
	}
	EXPECT_EQ(-EINVAL, raw_write_file("layer", PARAMETERS "profile_level"));
	EXPECT_LT(0, look_up(self->fd, self->id, self->page, PAGE, 0));
}

TEST_F(log, sources_are_those_that_the_file_may_show)
{
	struct drm_npu_source sources[2];
	struct drm_npu_sources args = { .sources = RAW_ARRAY(sources, 2) };

	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_SOURCES, &args));
	EXPECT_EQ(variant->path ? 2 : 1, args.count);
	EXPECT_STREQ("npu", sources[0].driver);
	EXPECT_STREQ("accel/accel0", sources[0].node);
	EXPECT_LE(1, RAW_COUNTER(sources[0].totals, REQUESTS));

	args.devices = 1ULL << 40;
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_SOURCES, &args));
	EXPECT_EQ(0, args.count);

	args.devices = 0;
	args.sources.pointer = (uintptr_t)self->forbidden;
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, DRM_IOCTL_NPU_SOURCES, &args));
	args.flags = 1;
	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, DRM_IOCTL_NPU_SOURCES, &args));
}

TEST_F(log, annotation_ioctls_refuse_flags_and_other_files)
{
	struct drm_npu_annotate_write write = { (uintptr_t)&good_note, sizeof(good_note) };
	struct drm_npu_annotate_wait wait = { .flags = 1 };
	int annotator = open_annotator(self->fd, 0);

	EXPECT_EQ(0, raw_ioctl(annotator, NPU_ANNOTATE_IOCTL_WRITE, &write));
	EXPECT_EQ(-ENOTTY, raw_ioctl(self->fd, NPU_ANNOTATE_IOCTL_WRITE, &write));
	write.flags = 1;
	EXPECT_EQ(-EINVAL, raw_ioctl(annotator, NPU_ANNOTATE_IOCTL_WRITE, &write));
	EXPECT_EQ(-EINVAL, raw_ioctl(annotator, NPU_ANNOTATE_IOCTL_WAIT, &wait));
}

TEST_F(log, annotate_open_refuses_flags)
{
	for (uint32_t flag = 1; flag; flag <<= 1) {
		EXPECT_EQ(-EINVAL, open_annotator(self->fd, flag));
	}
}

TEST_F(log, switch_cannot_be_written)
{
	int fd = open_annotator(self->fd, 0);
	void *state = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);

	ASSERT_NE(MAP_FAILED, state);
	EXPECT_EQ(-EACCES, or_errno(mprotect(state, PAGE, PROT_READ | PROT_WRITE)));
	EXPECT_EQ(-EFAULT, or_errno((long)mremap(state, PAGE, 2 * PAGE, MREMAP_MAYMOVE)));
	EXPECT_EQ(-EACCES, or_errno((long)mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0)));
	EXPECT_EQ(-EINVAL, or_errno((long)mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 0)));
	EXPECT_EQ(-EINVAL, or_errno((long)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, PAGE)));
	EXPECT_EQ(-ENOTTY, raw_ioctl(fd, NPU_READER_IOCTL_STOP, NULL));
}

TEST_F(log, switch_is_read_only_when_it_has_changed)
{
	int fd = open_annotator(self->fd, 0);
	struct drm_npu_switch state;

	EXPECT_EQ(-EAGAIN, or_errno(read(fd, &state, sizeof(state))));
	ASSERT_LE(0, OPEN_READER(self->fd, .flags = DRM_NPU_LOG_ANNOTATIONS));
	EXPECT_EQ(-EINVAL, or_errno(read(fd, &state, sizeof(state) - 1)));
	EXPECT_EQ(-EFAULT, or_errno(read(fd, self->forbidden, sizeof(state))));
	ASSERT_EQ(sizeof(state), read(fd, &state, sizeof(state)));
	EXPECT_EQ(1, state.on);
	EXPECT_EQ(-EAGAIN, or_errno(read(fd, &state, sizeof(state))));
}

/* A good annotation and then one that has @field changed: neither may get through. */
#define EXPECT_MALFORMED(field, value)                                       \
	do {                                                                 \
		struct note pair[2] = { good_note, good_note };              \
                                                                             \
		pair[1].field = (value);                                     \
		EXPECT_EQ(-EINVAL, or_errno(write(fd, pair, sizeof(pair)))); \
	} while (0)

TEST_F(log, malformed_annotations_are_refused_whole)
{
	int reader = OPEN_READER(self->fd, .flags = DRM_NPU_LOG_ANNOTATIONS | DRM_NPU_LOG_NONBLOCK);
	int fd = open_annotator(self->fd, 0);
	struct note unended = good_note;

	EXPECT_MALFORMED(fixed.size, 0);
	EXPECT_MALFORMED(fixed.size, sizeof(good_note.fixed) - 8);
	EXPECT_MALFORMED(fixed.size, sizeof(good_note.fixed));
	EXPECT_MALFORMED(fixed.size, sizeof(good_note) - 1);
	EXPECT_MALFORMED(fixed.size, sizeof(good_note) + 8);
	EXPECT_MALFORMED(fixed.size, 0xfff8);
	EXPECT_MALFORMED(fixed.kind, 0);
	EXPECT_MALFORMED(fixed.kind, DRM_NPU_ANNOTATION_RANGE + 1);
	EXPECT_MALFORMED(fixed.reserved, 1ULL << 63);
	EXPECT_MALFORMED(text[6], 'x');
	memset(unended.text, 'x', sizeof(unended.text));
	EXPECT_EQ(-EINVAL, or_errno(write(fd, &unended, sizeof(unended))));
	EXPECT_EQ(-EINVAL, or_errno(write(fd, &good_note, 1)));
	EXPECT_EQ(-EFAULT, or_errno(write(fd, self->forbidden - 8, sizeof(good_note))));
	EXPECT_EQ(0, write(fd, &good_note, 0));

	EXPECT_EQ(-EAGAIN, or_errno(read(reader, self->page, PAGE)));
	EXPECT_EQ(sizeof(good_note), write(fd, &good_note, sizeof(good_note)));
	EXPECT_LT(0, read(reader, self->page, PAGE));
}

TEST_F(log, annotations_have_a_size_limit)
{
	static struct note notes[DRM_NPU_MAX_ANNOTATION_WRITE / sizeof(good_note) + 1];
	struct drm_npu_annotation *one = (void *)self->page;
	int fd = open_annotator(self->fd, 0);

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
		notes[i] = good_note;
	EXPECT_EQ(DRM_NPU_MAX_ANNOTATION_WRITE, write(fd, notes, DRM_NPU_MAX_ANNOTATION_WRITE));
	EXPECT_EQ(-E2BIG, or_errno(write(fd, notes, sizeof(notes))));

	*one = good_note.fixed;
	memset(one + 1, 'x', DRM_NPU_MAX_ANNOTATION_TEXT - 1);
	one->size = sizeof(*one) + DRM_NPU_MAX_ANNOTATION_TEXT;
	EXPECT_EQ(one->size, write(fd, one, one->size));
	one->size += 8;
	EXPECT_EQ(-E2BIG, or_errno(write(fd, one, one->size)));
}

TEST_F(log, annotations_past_the_rate_are_counted)
{
	static struct drm_npu_annotation notes[256];
	int reader = OPEN_READER(self->fd, .flags = DRM_NPU_LOG_ANNOTATIONS), fd;
	uint64_t began = raw_now(), written = 0;
	struct drm_npu_reader_status status;
	ssize_t ret;

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
		notes[i] = (struct drm_npu_annotation){ sizeof(*notes), DRM_NPU_ANNOTATION_POINT };
	ASSERT_EQ(0, raw_write_file("65536", PARAMETERS "log_size_kib"));
	/* A user of its own, whose allowance no other test needs. */
	ASSERT_EQ(0, setresuid(2, 2, 0));
	fd = open_annotator(self->fd, 0);
	ASSERT_EQ(0, setresuid(0, 0, 0));

	while ((ret = or_errno(write(fd, notes, sizeof(notes)))) > 0 && written < 1000000)
		written += ARRAY_SIZE(notes);
	if (ret > 0 &&
	    written * RAW_SECOND / (raw_now() - began) <= DRM_NPU_ANNOTATION_RATE * 11 / 10)
		SKIP(return, "this machine is too slow to pass the rate");

	status = status_of(reader);
	EXPECT_EQ(-EAGAIN, ret);
	EXPECT_LT(DRM_NPU_ANNOTATION_BURST, written + ARRAY_SIZE(notes));
	EXPECT_EQ(ARRAY_SIZE(notes), status.lost_annotations);
}

TEST_HARNESS_MAIN
