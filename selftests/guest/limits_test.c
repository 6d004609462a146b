// SPDX-License-Identifier: GPL-2.0-only
/* Past each limit of libnpu comes a refusal that names it, within a cap on memory and CPU time. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "graph_macros.h"
#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"

#define CAP_BYTES	(64 << 20)
#define CAP_CPU_SECONDS 30
#define TIMEOUT_SECONDS 300
#define GIB		(1 << 30)

#define LIMIT_TEST(name) TEST_F_TIMEOUT(capped, name, TIMEOUT_SECONDS)
#define ADD_OP(...)	 npu_graph_add_op(self->graph, OP(__VA_ARGS__))

FIXTURE(capped)
{
	struct npu_graph *graph;
	int32_t nr_ops;
	struct loaded loaded;
};

FIXTURE_SETUP(capped)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit){ CAP_BYTES, CAP_BYTES }));
	ASSERT_EQ(0, setrlimit(RLIMIT_CPU, &(struct rlimit){ CAP_CPU_SECONDS, CAP_CPU_SECONDS }));
	ASSERT_NPU_OK(npu_graph_create(&self->graph));
}

FIXTURE_TEARDOWN(capped)
{
	loaded_close(&self->loaded);
	npu_graph_destroy(self->graph);
}

/* The path of a file that is all hole. It lasts until the next call. */
static const char *sparse_file(off_t size)
{
	static char path[32];
	int fd = memfd_create("sparse", 0);

	if (ftruncate(fd, size))
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static int load_empty(FIXTURE_DATA(capped) * self)
{
	return loaded_adopt(&self->loaded, 0, handmade_model(&(struct handmade){ .nr_tasks = 1 }));
}

LIMIT_TEST(files)
{
	struct npu_profile *profile;
	struct npu_model *model;

	EXPECT_NPU_ERROR(EFBIG, "limit of 2000 MiB for a model",
			 npu_model_open(sparse_file((2000LL << 20) + 1), NULL, &model));
	EXPECT_NPU_ERROR(EFBIG, "limit of 256 MiB for a raw profile",
			 npu_profile_open(sparse_file((256 << 20) + 1), &profile));
}

LIMIT_TEST(tiny_files_that_claim_much)
{
	struct npu_decoder *decoder;
	struct npu_profile *profile;
	struct npu_model *model;
	uint64_t *raw;
	size_t size;

	EXPECT_NPU_ERROR(E2BIG, "limit of 1024 MiB",
			 npu_model_open("selftests/tflite/refused/huge.tflite", NULL, &model));

	raw = handmade_raw("a record", 8, &size);
	raw[2] = UINT32_MAX; /* the record's size */
	ASSERT_NPU_OK(npu_decoder_create(NULL, &decoder));
	EXPECT_NPU_ERROR(EMSGSIZE, "truncated", npu_decoder_decode(decoder, raw, size, &profile));
}

LIMIT_TEST(tensors)
{
	EXPECT_NPU_ERROR(E2BIG, "the limit is 6", INT8(1, 1, 1, 1, 1, 1, 1));
	EXPECT_NPU_ERROR(E2BIG, "limit of 1024 MiB", INT8(GIB + 1));
	EXPECT_NPU_ERROR(E2BIG, "limit of 1024 MiB", INT8(GIB, GIB, 16));
	for (int i = 0; i < 65536; i++)
		ASSERT_EQ(i, INT8(GIB));
	EXPECT_NPU_ERROR(E2BIG, "limit of 65536 tensors", INT8(1));
}

LIMIT_TEST(operators)
{
	static const int32_t zeroes[1025];
	int32_t x = INT8(1, 1, 1, 1), y = INT8(1);

	EXPECT_NPU_ERROR(E2BIG, "the limit is 1024",
			 ADD_OP(CONCATENATION, .inputs = zeroes, .nr_inputs = 1025, .output = y));
	EXPECT_NPU_ERROR(E2BIG, "limit of 65535",
			 ADD_OP(MAX_POOL_2D, IN(x), .output = y, .window = { 65536, 1 },
				.stride = { 1, 1 }));
	EXPECT_NPU_ERROR(E2BIG, "limit of 65535",
			 ADD_OP(RESIZE_NEAREST_NEIGHBOR, IN(x, INTS(65536, 1)), .output = y));
	EXPECT_NPU_ERROR(E2BIG, "limit of 16777216",
			 ADD_OP(ARG_MAX, IN(INT8((1 << 24) + 1), INTS(0)),
				.output = TENSOR(NPU_TYPE_INT32, NULL, 1)));

	for (int i = 0; i < 16384; i++)
		ASSERT_NPU_OK(ADD_OP(RELU, IN(x), .output = INT8(1)));
	EXPECT_NPU_ERROR(E2BIG, "limit of 16384 operators", ADD_OP(RELU, IN(x), .output = y));
	EXPECT_NPU_ERROR(E2BIG, "the limit is 1024",
			 npu_graph_finish(self->graph, &x, 1, zeroes, 1025));
}

LIMIT_TEST(the_largest_tensors_compile_without_being_allocated)
{
	int32_t x = INT8(GIB), y = INT8(GIB);

	ASSERT_NPU_OK(ADD_OP(ADD, IN(x, x), .output = y));
	ASSERT_NPU_OK(npu_graph_finish(self->graph, &x, 1, &y, 1));
	ASSERT_NPU_OK(npu_graph_compile(self->graph, NULL, &self->loaded.model));
	EXPECT_EQ(GIB, npu_model_output(self->loaded.model, 0)->bytes);
}

LIMIT_TEST(tasks)
{
	int32_t x = INT8(GIB), sum = INT8(GIB), y = INT8(GIB);
	struct npu_target target;
	NPU_OPTS(npu_compile_opts, opts, .target = &target);

	npu_target_default(&target);
	target.sram_kib = 16;
	ASSERT_NPU_OK(ADD_OP(ADD, IN(x, x), .output = sum));
	ASSERT_NPU_OK(ADD_OP(ADD, IN(x, sum), .output = y));
	ASSERT_NPU_OK(npu_graph_finish(self->graph, &x, 1, &y, 1));
	EXPECT_NPU_ERROR(E2BIG, "more than 1048576 tasks",
			 npu_graph_compile(self->graph, &opts, &self->loaded.model));
}

LIMIT_TEST(scratch_memory)
{
	int32_t x = INT8(GIB), a = INT8(GIB), b = INT8(GIB), c = INT8(GIB), y = INT8(GIB);

	ASSERT_NPU_OK(ADD_OP(ADD, IN(x, x), .output = a));
	ASSERT_NPU_OK(ADD_OP(MUL, IN(a, x), .output = b));
	ASSERT_NPU_OK(ADD_OP(MUL, IN(a, b), .output = c));
	ASSERT_NPU_OK(ADD_OP(MUL, IN(c, c), .output = y));
	ASSERT_NPU_OK(npu_graph_finish(self->graph, &x, 1, &y, 1));
	EXPECT_NPU_ERROR(E2BIG, "more than 2048 MiB at once",
			 npu_graph_compile(self->graph, NULL, &self->loaded.model));
}

LIMIT_TEST(buffers_and_fences)
{
	struct npu_buffer *buffer;
	uint32_t fence;

	ASSERT_NPU_OK(load_empty(self));
	EXPECT_NPU_ERROR(E2BIG, "2048 MiB",
			 npu_buffer_create(self->loaded.device, 2UL * GIB + 1, &buffer));

	ASSERT_NPU_OK(npu_fence_create(self->loaded.device, &fence));
	for (int point = 1; point <= 64; point++)
		ASSERT_NPU_OK(npu_request_signal_fence(self->loaded.request, fence, point));
	EXPECT_NPU_ERROR(E2BIG, "limit is 64 fences",
			 npu_request_signal_fence(self->loaded.request, fence, 65));
	ASSERT_NPU_OK(npu_request_run(self->loaded.request));
}

/* Reaching a limit on live objects takes thousands of calls, which a sanitised kernel makes slow. */
static void lift_cpu_cap(void)
{
	setrlimit(RLIMIT_CPU, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
}

/* The following leave their objects to the end of the test's process. */

LIMIT_TEST(models_of_an_open_device)
{
	struct npu_program *program;

	lift_cpu_cap();
	ASSERT_NPU_OK(load_empty(self));
	for (int i = 1; i < 1024; i++)
		ASSERT_NPU_OK(npu_program_load(self->loaded.device, self->loaded.model, &program));
	EXPECT_NPU_ERROR(ENOSPC, "limit is 1024 models",
			 npu_program_load(self->loaded.device, self->loaded.model, &program));
}

LIMIT_TEST(reserved_ids)
{
	struct npu_request *request;

	lift_cpu_cap();
	ASSERT_NPU_OK(load_empty(self));
	for (int i = 0; i < 1024; i++)
		ASSERT_NPU_OK(npu_request_create(self->loaded.program, &request) ?:
				      npu_request_reserve_id(request));
	EXPECT_NPU_ERROR(ENOSPC, "limit is 1024 reserved",
			 npu_request_reserve_id(self->loaded.request));
}

LIMIT_TEST(requests_in_flight)
{
	static struct npu_request *requests[1024];

	lift_cpu_cap();
	ASSERT_NPU_OK(loaded_adopt(&self->loaded, 0, handmade_slow_model(LOADED_LONG_MS)));
	ASSERT_NPU_OK(npu_program_load(self->loaded.device,
				       handmade_model(&(struct handmade){ .nr_tasks = 1 }),
				       &self->loaded.program));
	for (int i = 0; i < 1024; i++)
		ASSERT_NPU_OK(npu_request_create(self->loaded.program, &requests[i]));

	ASSERT_NPU_OK(npu_request_submit(self->loaded.request));
	ASSERT_EQ(1023, npu_request_submit_batch(requests, 1023));
	EXPECT_NPU_ERROR(EBUSY, "limit is 1024 requests in flight",
			 npu_request_submit(requests[1023]));
}

LIMIT_TEST(uncollected_requests)
{
	struct npu_request *request;
	uint32_t fence;

	lift_cpu_cap();
	ASSERT_NPU_OK(load_empty(self));
	ASSERT_NPU_OK(npu_fence_create(self->loaded.device, &fence));
	ASSERT_NPU_OK(npu_request_submit(self->loaded.request));
	for (int i = 1; i < 4096; i++) {
		ASSERT_NPU_OK(npu_request_create(self->loaded.program, &request));
		ASSERT_NPU_OK(npu_request_signal_fence(request, fence, 0));
		ASSERT_NPU_OK(npu_request_submit(request));
		if (i % 256 == 255)
			ASSERT_NPU_OK(npu_fence_wait(self->loaded.device, fence, 0, NPU_FOREVER));
	}
	EXPECT_NPU_ERROR(EBUSY, "limit is 4096 uncollected",
			 npu_program_run(self->loaded.program, NULL, NULL, NULL));
	ASSERT_NPU_OK(npu_request_wait(self->loaded.request, 0));
}

LIMIT_TEST(readers_of_the_log)
{
	struct npu_log *log;

	ASSERT_NPU_OK(load_empty(self));
	for (int i = 0; i < 64; i++)
		ASSERT_NPU_OK(npu_log_open(self->loaded.device, NULL, &log));
	EXPECT_NPU_ERROR(ENOSPC, "limit is 64 readers",
			 npu_log_open(self->loaded.device, NULL, &log));
}

TEST_HARNESS_MAIN
