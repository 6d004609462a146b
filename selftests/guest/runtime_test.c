// SPDX-License-Identifier: GPL-2.0-only
/* libnpu's runtime: devices, buffers, fences, programs and requests. */
#include <poll.h>
#include <pthread.h>

#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"
#include "raw.h"
#include "reference.h"
#include "util.h"

#define TIMEOUT_SECONDS 120
#define MODEL		"sample_dscnn"
#define INPUT_BYTES	(49 * 10)
#define OUTPUT_BYTES	12
#define NR_CASES	3
#define NR_THREADS	4
#define BATCH		70 /* more than libnpu gives to one system call */

#define RUNTIME_TEST(name) TEST_F_TIMEOUT(runtime, name, TIMEOUT_SECONDS)

/* These stand in front of the C library's allocator, for libnpu and for that library itself. */
static _Thread_local unsigned long nr_allocations;

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *data, size_t size) __asm__("__libc_realloc");

void *malloc(size_t size)
{
	nr_allocations++;
	return libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	nr_allocations++;
	return libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	nr_allocations++;
	return libc_realloc(ptr, size);
}

static void *inputs[NR_CASES], *outputs[NR_CASES];

FIXTURE(runtime)
{
	struct loaded loaded;
	struct loaded other;
	struct npu_device *device;
	struct npu_request *request;
	struct npu_request *batch[BATCH];
	char unbound[RAW_ADDRESS_SIZE];
};

FIXTURE_SETUP(runtime)
{
	for (int i = 0; i < NR_CASES; i++) {
		inputs[i] = reference_read_case(MODEL, "input", i, INPUT_BYTES);
		outputs[i] = reference_read_case(MODEL, "output", i, OUTPUT_BYTES);
		ASSERT_TRUE(inputs[i] && outputs[i]);
	}
	ASSERT_NPU_OK(loaded_open(&self->loaded, 0, MODEL, NULL));
	self->device = self->loaded.device;
	self->request = self->loaded.request;
}

FIXTURE_TEARDOWN(runtime)
{
	for (int i = 0; i < BATCH; i++)
		npu_request_destroy(self->batch[i]);
	loaded_close(&self->other);
	loaded_close(&self->loaded);
	if (self->unbound[0])
		EXPECT_EQ(0, raw_bind(self->unbound, true));
}

static int set_case(struct npu_request *request, int number)
{
	return npu_request_set_input(request, 0, inputs[number % NR_CASES], INPUT_BYTES);
}

static bool is_output(const void *data, int number)
{
	return !memcmp(data, outputs[number % NR_CASES], OUTPUT_BYTES);
}

static bool has_output(struct npu_request *request, int number)
{
	return is_output(npu_request_output(request, 0), number);
}

static int make_batch(FIXTURE_DATA(runtime) * self, int count)
{
	int err = 0;

	for (int i = 0; i < count && !err; i++)
		err = npu_request_create(self->loaded.program, &self->batch[i]) ?:
			      set_case(self->batch[i], i);
	return err;
}

static int start_slow(struct loaded *loaded, int device)
{
	return loaded_adopt(loaded, device, handmade_slow_model(LOADED_LONG_MS)) ?:
		       npu_request_submit(loaded->request);
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms) == 1;
}

static struct drm_npu_client own_client(struct npu_device *device)
{
	struct drm_npu_client client;

	if (raw_client(npu_device_fd(device), npu_device_fd(device), &client))
		abort();
	return client;
}

RUNTIME_TEST(devices_are_listed_and_described)
{
	NPU_OPTS(npu_device_opts, too_fast, .min_tops = 3);
	struct drm_npu_totals before, after;
	struct drm_npu_client *clients;
	struct drm_npu_info info;
	int indices[2] = { -1, -1 };

	ASSERT_EQ(2, npu_device_list(indices, 1));
	EXPECT_EQ(0, indices[0]);
	EXPECT_EQ(-1, indices[1]);
	EXPECT_NPU_ERROR(ENODEV, "no NPU at /dev/accel/accel9",
			 npu_device_open(9, NULL, &self->other.device));
	EXPECT_NPU_ERROR(ENODEV, "2.048 TOPS",
			 npu_device_open(NPU_DEVICE_ANY, &too_fast, &self->other.device));

	ASSERT_NPU_OK(npu_device_info(self->device, &info, sizeof(info)));
	EXPECT_EQ(2ULL * 32 * 32 * 1000000000, info.ops_per_second);
	ASSERT_NPU_OK(npu_device_totals(self->device, &before, sizeof(before)));
	ASSERT_NPU_OK(npu_request_run(self->request));
	ASSERT_NPU_OK(npu_device_totals(self->device, &after, sizeof(after)));
	EXPECT_EQ(1266576, RAW_COUNTER(after, MACS) - RAW_COUNTER(before, MACS));

	ASSERT_EQ(1, npu_device_clients(self->device, &clients, sizeof(*clients)));
	EXPECT_EQ(info.client_id, clients->client_id);
	EXPECT_EQ(1, clients->total_requests);
	free(clients);
}

RUNTIME_TEST(any_device_is_the_least_busy)
{
	struct npu_device *any;

	ASSERT_NPU_OK(npu_device_open(NPU_DEVICE_ANY, NULL, &any));
	EXPECT_EQ(1, npu_device_index(any));
	npu_device_close(any);

	ASSERT_NPU_OK(start_slow(&self->other, 1));
	ASSERT_NPU_OK(npu_device_open(NPU_DEVICE_ANY, NULL, &any));
	EXPECT_EQ(0, npu_device_index(any));
	npu_device_close(any);
}

RUNTIME_TEST(a_model_for_more_sram_is_refused_with_both_targets)
{
	struct npu_target target = *npu_device_target(self->device);
	NPU_OPTS(npu_compile_opts, opts, .target = &target);

	target.sram_kib *= 2;
	ASSERT_NPU_OK(npu_model_open("selftests/models/" MODEL "/model.tflite", &opts,
				     &self->other.model));
	EXPECT_NPU_ERROR(ENOEXEC, "sram-kib=2048",
			 npu_program_load(self->device, self->other.model, &self->other.program));
	EXPECT_NE(NULL, strstr(npu_last_error(), "sram-kib=1024"));
}

RUNTIME_TEST(wrong_calls_are_named)
{
	char data[INPUT_BYTES + 1] = {};

	EXPECT_NPU_ERROR(EINVAL, "has 490 bytes, not 491",
			 npu_request_set_input(self->request, 0, data, sizeof(data)));
	EXPECT_NPU_ERROR(EINVAL, "has no output 1",
			 npu_request_get_output(self->request, 1, data, OUTPUT_BYTES));
	EXPECT_EQ(NULL, npu_request_input(self->request, 1));
	EXPECT_NPU_ERROR(EINVAL, "not a priority", npu_request_set_priority(self->request, 2));
	EXPECT_NPU_ERROR(EINVAL, "not been submitted", npu_request_wait(self->request, 0));
	EXPECT_NPU_ERROR(ENOENT, "no request is in flight",
			 npu_device_collect(self->device, self->batch, 1, NPU_FOREVER));

	ASSERT_NPU_OK(npu_request_submit(self->request));
	EXPECT_EQ(NULL, npu_request_result(self->request));
	EXPECT_NPU_ERROR(EBUSY, "in flight", npu_request_submit(self->request));
	EXPECT_NPU_ERROR(EBUSY, "in flight", set_case(self->request, 0));
	EXPECT_NPU_ERROR(EBUSY, "in flight",
			 npu_request_get_output(self->request, 0, data, OUTPUT_BYTES));
	ASSERT_NPU_OK(npu_request_wait(self->request, NPU_FOREVER));
	ASSERT_NPU_OK(npu_request_wait(self->request, 0));
}

RUNTIME_TEST(a_batch_is_collected_in_order_after_poll)
{
	struct npu_request *ended[BATCH];
	int count = 0;

	ASSERT_NPU_OK(make_batch(self, BATCH));
	for (int i = 0; i < BATCH; i++)
		npu_request_set_user_data(self->batch[i], &self->batch[i]);
	EXPECT_FALSE(is_readable(npu_device_fd(self->device), 0));
	ASSERT_EQ(BATCH, npu_request_submit_batch(self->batch, BATCH));
	while (count < BATCH) {
		int more;

		ASSERT_TRUE(is_readable(npu_device_fd(self->device), RAW_PATIENCE_NS / RAW_MS));
		more = npu_device_collect(self->device, ended + count, BATCH - count, 0);
		ASSERT_LT(0, more) TH_LOG("%s", npu_last_error());
		count += more;
	}
	EXPECT_FALSE(is_readable(npu_device_fd(self->device), 0));

	for (int i = 0; i < BATCH; i++) {
		ASSERT_EQ((void *)&self->batch[i], npu_request_user_data(ended[i]));
		ASSERT_NPU_OK(npu_request_wait(ended[i], 0));
		EXPECT_EQ(npu_request_id(ended[0]) + i, npu_request_id(ended[i]));
		EXPECT_TRUE(has_output(ended[i], i));
	}
}

RUNTIME_TEST(a_batch_stops_at_its_first_bad_request)
{
	struct npu_request *twice[] = { self->request, self->request }, *mixed[2];

	EXPECT_EQ(1, npu_request_submit_batch(twice, 2));
	ASSERT_NPU_OK(npu_request_wait(self->request, NPU_FOREVER));

	ASSERT_NPU_OK(loaded_open(&self->other, 1, MODEL, NULL));
	mixed[0] = self->request;
	mixed[1] = self->other.request;
	EXPECT_EQ(1, npu_request_submit_batch(mixed, 2));
	EXPECT_EQ(0, npu_request_id(self->other.request));
}

RUNTIME_TEST(a_reserved_id_is_that_of_the_next_submission)
{
	uint64_t id;

	EXPECT_EQ(0, npu_request_id(self->request));
	ASSERT_NPU_OK(npu_request_reserve_id(self->request));
	id = npu_request_id(self->request);
	ASSERT_NPU_OK(make_batch(self, 1));
	ASSERT_NPU_OK(npu_request_run(self->batch[0]));
	ASSERT_NPU_OK(npu_request_run(self->request));
	EXPECT_EQ(id, npu_request_result(self->request)->id);
	ASSERT_NPU_OK(npu_request_run(self->request));
	EXPECT_EQ(id + 2, npu_request_id(self->request));
}

RUNTIME_TEST(waits_time_out_and_cancel_ends_them)
{
	struct npu_request *ended;

	ASSERT_NPU_OK(start_slow(&self->other, 1));
	EXPECT_NPU_ERROR(ETIME, "not ended", npu_request_wait(self->other.request, 0));
	EXPECT_NPU_ERROR(ETIME, "not ended", npu_request_wait(self->other.request, RAW_MS));
	EXPECT_NPU_ERROR(ETIME, "no request has ended",
			 npu_device_collect(self->other.device, &ended, 1, RAW_MS));
	EXPECT_EQ(1, npu_device_cancel(self->other.device));
	EXPECT_NPU_ERROR(ECANCELED, "cancelled",
			 npu_request_wait(self->other.request, NPU_FOREVER));
	EXPECT_EQ(0, npu_request_cancel(self->other.request));
}

RUNTIME_TEST(a_deadline_holds_for_one_submission)
{
	npu_request_set_deadline(self->request, 1);
	EXPECT_NPU_ERROR(ETIMEDOUT, "deadline", npu_request_run(self->request));
	ASSERT_NPU_OK(npu_request_run(self->request));
}

RUNTIME_TEST(high_priority_needs_cap_sys_nice)
{
	ASSERT_NPU_OK(npu_request_set_priority(self->request, NPU_PRIORITY_HIGH));
	ASSERT_NPU_OK(npu_request_run(self->request));
	ASSERT_EQ(0, seteuid(65534));
	EXPECT_NE(0, npu_request_submit(self->request));
	EXPECT_NE(NULL, strstr(npu_last_error(), "needs CAP_SYS_NICE"));
	ASSERT_EQ(0, seteuid(0));
}

/* A preempted request still needs its scratch memory, and one that waits in line does not yet. */
RUNTIME_TEST(each_priority_has_its_own_scratch_memory)
{
	uint64_t before;

	ASSERT_NPU_OK(
		loaded_adopt(&self->other, 1, handmade_model(&(struct handmade){ .nr_tasks = 1 })));
	before = own_client(self->other.device).bytes_allocated;
	for (int i = 0; i < 4 * DRM_NPU_NR_PRIORITIES; i++) {
		ASSERT_NPU_OK(npu_request_create(self->other.program, &self->batch[i]));
		ASSERT_NPU_OK(npu_request_set_priority(self->batch[i], NPU_PRIORITY_LOW + i / 4));
		ASSERT_NPU_OK(npu_request_run(self->batch[i]));
	}
	EXPECT_EQ(2 * HANDMADE_SCRATCH_BYTES,
		  own_client(self->other.device).bytes_allocated - before);
}

RUNTIME_TEST(tensors_can_live_in_a_buffer_of_another_device)
{
	const size_t input_at = 101, output_at = 4096 - OUTPUT_BYTES;
	struct npu_buffer *theirs, *ours, *again;
	char *data;
	int fd;

	ASSERT_NPU_OK(npu_device_open(1, NULL, &self->other.device));
	ASSERT_NPU_OK(npu_buffer_create(self->other.device, 4000, &theirs));
	EXPECT_EQ(4096, npu_buffer_size(theirs));
	EXPECT_NPU_ERROR(EXDEV, "export and import",
			 npu_request_bind_input(self->request, 0, theirs, 0));
	EXPECT_NPU_ERROR(EINVAL, "not a dma-buf",
			 npu_buffer_import(self->device, STDOUT_FILENO, &ours));
	fd = npu_buffer_export(theirs);
	ASSERT_NPU_OK(npu_buffer_import(self->device, fd, &ours));
	ASSERT_NPU_OK(npu_buffer_import(self->device, fd, &again));
	close(fd);
	npu_buffer_destroy(again);

	EXPECT_NPU_ERROR(EINVAL, "needs 12 bytes at offset 4085",
			 npu_request_bind_output(self->request, 0, ours, output_at + 1));
	ASSERT_NPU_OK(set_case(self->request, 0));
	ASSERT_NPU_OK(npu_request_bind_input(self->request, 0, ours, input_at));
	ASSERT_NPU_OK(npu_request_bind_output(self->request, 0, ours, output_at));
	npu_buffer_destroy(ours);
	data = npu_buffer_map(theirs);
	memcpy(data + input_at, inputs[1], INPUT_BYTES);
	ASSERT_NPU_OK(npu_request_run(self->request));
	EXPECT_TRUE(is_output(data + output_at, 1));
	EXPECT_TRUE(has_output(self->request, 1));

	ASSERT_NPU_OK(npu_request_bind_input(self->request, 0, NULL, 0));
	ASSERT_NPU_OK(npu_request_run(self->request));
	EXPECT_TRUE(is_output(data + output_at, 0));
	npu_buffer_destroy(theirs);
}

RUNTIME_TEST(a_timeline_orders_requests_across_devices)
{
	uint32_t theirs, ours;
	int fd;

	ASSERT_NPU_OK(loaded_open(&self->other, 1, MODEL, NULL));
	ASSERT_NPU_OK(npu_fence_create(self->other.device, &theirs));
	fd = npu_fence_export(self->other.device, theirs);
	ASSERT_NPU_OK(npu_fence_import(self->device, fd, &ours));
	close(fd);

	ASSERT_NPU_OK(npu_request_wait_fence(self->request, ours, 1));
	ASSERT_NPU_OK(npu_request_signal_fence(self->request, ours, 2));
	EXPECT_NPU_ERROR(EINVAL, "nothing that signals it", npu_request_submit(self->request));
	EXPECT_NPU_ERROR(ETIME, "not signalled", npu_fence_wait(self->device, ours, 2, 0));

	ASSERT_NPU_OK(npu_request_signal_fence(self->other.request, theirs, 1));
	ASSERT_NPU_OK(npu_request_submit(self->other.request));
	ASSERT_NPU_OK(npu_request_submit(self->request));
	ASSERT_NPU_OK(npu_fence_wait(self->other.device, theirs, 2, NPU_FOREVER));
	ASSERT_NPU_OK(npu_request_wait(self->request, 0));
	ASSERT_NPU_OK(npu_request_wait(self->other.request, 0));
	EXPECT_LE(npu_request_result(self->other.request)->end_ns,
		  npu_request_result(self->request)->start_ns);

	ASSERT_NPU_OK(npu_fence_signal(self->device, ours, 3));
	ASSERT_NPU_OK(npu_fence_wait(self->other.device, theirs, 3, 0));
	npu_fence_destroy(self->device, ours);
	ASSERT_NPU_OK(npu_request_wait_fence(self->request, ours, 3));
	EXPECT_NPU_ERROR(ENOENT, "a fence does not exist", npu_request_submit(self->request));
	npu_request_clear_fences(self->request);
	ASSERT_NPU_OK(npu_request_run(self->request));
}

RUNTIME_TEST(a_failure_passes_through_a_sync_file)
{
	uint32_t theirs, ours;
	int fd;

	ASSERT_NPU_OK(loaded_adopt(&self->other, 1, handmade_slow_model(LOADED_LONG_MS)));
	ASSERT_NPU_OK(npu_fence_create(self->other.device, &theirs));
	ASSERT_NPU_OK(npu_request_signal_fence(self->other.request, theirs, 0));
	ASSERT_NPU_OK(npu_request_submit(self->other.request));
	fd = npu_fence_export_sync_file(self->other.device, theirs);

	ASSERT_NPU_OK(npu_fence_create(self->device, &ours));
	ASSERT_NPU_OK(npu_fence_import_sync_file(self->device, ours, fd));
	ASSERT_NPU_OK(npu_request_wait_fence(self->request, ours, 0));
	ASSERT_NPU_OK(npu_request_submit(self->request));
	EXPECT_EQ(-ETIME, npu_request_wait(self->request, 10 * RAW_MS));
	EXPECT_FALSE(is_readable(fd, 0));

	ASSERT_EQ(1, npu_request_cancel(self->other.request));
	EXPECT_NPU_ERROR(EIO, "a fence that it waited for failed",
			 npu_request_wait(self->request, NPU_FOREVER));
	EXPECT_TRUE(is_readable(fd, 0));
	close(fd);
}

RUNTIME_TEST(removal_ends_every_request_once)
{
	struct npu_request *ended[3];

	ASSERT_NPU_OK(start_slow(&self->other, 1));
	for (int i = 0; i < 2; i++)
		ASSERT_NPU_OK(npu_request_create(self->other.program, &self->batch[i]));
	ASSERT_EQ(2, npu_request_submit_batch(self->batch, 2));
	ASSERT_EQ(0, raw_pci_address(npu_device_fd(self->other.device), self->unbound));
	ASSERT_EQ(0, raw_bind(self->unbound, false));

	EXPECT_NPU_ERROR(ENODEV, "removed", npu_request_wait(self->other.request, NPU_FOREVER));
	ASSERT_EQ(2, npu_device_collect(self->other.device, ended, 3, NPU_FOREVER));
	EXPECT_EQ(DRM_NPU_STATUS_REMOVED, npu_request_result(ended[1])->status);
	EXPECT_GT(0, npu_device_collect(self->other.device, ended, 3, NPU_FOREVER));
	EXPECT_NPU_ERROR(ENODEV, "removed", npu_request_submit(self->other.request));
	ASSERT_NPU_OK(npu_request_run(self->request));
}

RUNTIME_TEST(objects_are_released_in_any_order)
{
	int fd = npu_device_fd(self->device);

	npu_device_close(self->device);
	npu_program_unload(self->loaded.program);
	self->loaded = (struct loaded){ .model = self->loaded.model };
	ASSERT_NPU_OK(set_case(self->request, 2));
	ASSERT_NPU_OK(npu_request_run(self->request));
	EXPECT_TRUE(has_output(self->request, 2));

	ASSERT_NPU_OK(npu_request_submit(self->request));
	npu_request_destroy(self->request);
	EXPECT_EQ(-1, dup(fd));
}

RUNTIME_TEST(unloading_frees_every_buffer)
{
	struct drm_npu_client client;
	char output[OUTPUT_BYTES];

	ASSERT_NPU_OK(npu_program_run(self->loaded.program, (const void *[]){ inputs[0] },
				      (void *[]){ output }, NULL));
	npu_request_destroy(self->request);
	npu_program_unload(self->loaded.program);
	self->loaded = (struct loaded){ self->device, self->loaded.model };
	client = own_client(self->device);
	EXPECT_LT(0, client.bytes_allocated);
	EXPECT_EQ(client.bytes_allocated, client.bytes_freed);
}

static void *run_cases(void *program)
{
	char output[OUTPUT_BYTES];

	for (int i = gettid(), end = i + 15; i < end; i++) {
		if (npu_program_run(program, (const void *[]){ inputs[i % NR_CASES] },
				    (void *[]){ output }, NULL))
			return strdup(npu_last_error());
		if (!is_output(output, i))
			return strdup("a wrong output");
	}
	return NULL;
}

RUNTIME_TEST(threads_share_a_program)
{
	pthread_t threads[NR_THREADS];
	void *message;

	for (int i = 0; i < NR_THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, run_cases, self->loaded.program));
	for (int i = 0; i < NR_THREADS; i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &message));
		EXPECT_EQ(NULL, message) TH_LOG("%s", (char *)message);
	}
	EXPECT_EQ(NR_THREADS * 15, own_client(self->device).total_requests);
}

static int run_in_every_way(FIXTURE_DATA(runtime) * self, uint32_t fence)
{
	char output[OUTPUT_BYTES];
	struct npu_request *ended;
	int ret;

	ret = set_case(self->request, 0)					       ?:
		      npu_request_signal_fence(self->request, fence, 0)		       ?:
		      npu_request_run(self->request)				       ?:
		      npu_request_get_output(self->request, 0, output, sizeof(output)) ?:
		      npu_program_run(self->loaded.program, (const void *[]){ inputs[0] },
				      (void *[]){ output }, NULL);
	if (!ret)
		ret = npu_request_submit_batch(self->batch, 2);
	for (int i = 0; i < 2 && ret > 0; i++)
		ret = npu_device_collect(self->device, &ended, 1, NPU_FOREVER);
	return ret < 0 ? ret : 0;
}

RUNTIME_TEST(a_request_allocates_nothing)
{
	unsigned long allocations = nr_allocations;
	uint64_t buffer_bytes;
	uint32_t fence;

	ASSERT_NPU_OK(make_batch(self, 2));
	ASSERT_LT(allocations, nr_allocations) TH_LOG("allocations are not being counted");
	ASSERT_NPU_OK(npu_fence_create(self->device, &fence));
	ASSERT_NPU_OK(run_in_every_way(self, fence));

	buffer_bytes = own_client(self->device).bytes_allocated;
	allocations = nr_allocations;
	for (int i = 0; i < 10; i++)
		ASSERT_NPU_OK(run_in_every_way(self, fence));
	EXPECT_EQ(allocations, nr_allocations);
	EXPECT_EQ(buffer_bytes, own_client(self->device).bytes_allocated);
}

TEST_HARNESS_MAIN
