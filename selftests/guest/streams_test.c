// SPDX-License-Identifier: GPL-2.0-only
/* Models with state, and the other operators that came with them, against TensorFlow Lite. */
#include <glob.h>
#include <limits.h>
#include <sys/wait.h>

#include <npu/profile.h>

#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"
#include "model_case.h"
#include "util.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 240

#define STREAMING "selftests/tflite/converted/streaming_variables"
#define STEPS	  4

static int open_case(struct loaded *loaded, const char *folder)
{
	struct npu_model *model;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/model.tflite", folder);
	return npu_model_open(path, NULL, &model) ?: loaded_adopt(loaded, 0, model);
}

static int check_case(struct loaded *loaded, const char *folder)
{
	struct npu_profile *profile = NULL;
	int err = open_case(loaded, folder);

	err = err ?: model_case_compare_with(loaded->model, folder, loaded_run, loaded);
	err = err ?: npu_request_profile(loaded->request, &profile) ?: profile_check_sums(profile);
	npu_profile_free(profile);
	return err;
}

TEST(every_case_is_exact_and_its_layers_add_up)
{
	glob_t found;

	ASSERT_EQ(0, glob("selftests/tflite/{cases,converted}/*", GLOB_BRACE, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct loaded loaded = {};

		EXPECT_EQ(0, check_case(&loaded, found.gl_pathv[i]))
		TH_LOG("%s: %s", found.gl_pathv[i], npu_last_error());
		loaded_close(&loaded);
	}
	globfree(&found);
}

FIXTURE(stream)
{
	struct loaded loaded;
	struct npu_request *requests[STEPS];
	void *outputs[STEPS];
};

static void *read_step(const char *kind, int step, size_t *size)
{
	char path[PATH_MAX];
	void *data = NULL;

	snprintf(path, sizeof(path), STREAMING "/%s%d.bin", kind, step);
	npu_file_read(path, "tensor", PATH_MAX, &data, size);
	return data;
}

/* Request K has the input of step K. */
FIXTURE_SETUP(stream)
{
	ASSERT_NPU_OK(open_case(&self->loaded, STREAMING));
	for (int step = 0; step < STEPS; step++) {
		size_t size;
		void *input = read_step("input", step, &size);

		ASSERT_NPU_OK(npu_request_create(self->loaded.program, &self->requests[step]));
		ASSERT_NPU_OK(npu_request_set_input(self->requests[step], 0, input, size));
		self->outputs[step] = read_step("output", step, &size);
		free(input);
	}
}

FIXTURE_TEARDOWN(stream)
{
	for (int step = 0; step < STEPS; step++) {
		npu_request_destroy(self->requests[step]);
		free(self->outputs[step]);
	}
	loaded_close(&self->loaded);
}

static bool is_right(FIXTURE_DATA(stream) * self, int step)
{
	return !npu_request_wait(self->requests[step], NPU_FOREVER) &&
	       !memcmp(npu_request_output(self->requests[step], 0), self->outputs[step],
		       npu_model_output(self->loaded.model, 0)->bytes);
}

static bool takes_step(FIXTURE_DATA(stream) * self, struct npu_stream *stream, int step)
{
	return !npu_request_set_stream(self->requests[step], stream) &&
	       !npu_request_submit(self->requests[step]) && is_right(self, step);
}

TEST_F(stream, each_has_its_own_state_and_can_be_reset)
{
	struct npu_stream *own = npu_program_stream(self->loaded.program), *other;

	ASSERT_NPU_OK(npu_stream_create(self->loaded.program, &other));
	ASSERT_TRUE(takes_step(self, own, 0) && takes_step(self, own, 1));
	ASSERT_TRUE(takes_step(self, other, 0) && takes_step(self, own, 2));
	ASSERT_FALSE(takes_step(self, own, 0));
	ASSERT_NPU_OK(npu_stream_reset(own));
	ASSERT_TRUE(takes_step(self, other, 1) && takes_step(self, own, 0));
	/* A request keeps its stream alive. */
	ASSERT_NPU_OK(npu_request_set_stream(self->requests[2], other));
	npu_stream_destroy(other);
	ASSERT_NPU_OK(npu_request_submit(self->requests[2]));
	ASSERT_TRUE(is_right(self, 2));
}

TEST_F(stream, its_state_can_be_moved_to_another)
{
	struct npu_stream *own = npu_program_stream(self->loaded.program), *other;
	size_t size = npu_model_state(self->loaded.model, 0)->bytes;
	char state[PATH_MAX];

	ASSERT_EQ(1, npu_model_nr_states(self->loaded.model));
	ASSERT_NPU_OK(npu_stream_create(self->loaded.program, &other));
	ASSERT_TRUE(takes_step(self, own, 0) && takes_step(self, own, 1));
	EXPECT_NPU_ERROR(EINVAL, "bytes", npu_stream_get_state(own, 0, state, size + 1));
	ASSERT_NPU_OK(npu_stream_get_state(own, 0, state, size));
	ASSERT_NPU_OK(npu_stream_set_state(other, 0, state, size));
	ASSERT_TRUE(takes_step(self, other, 2));
	npu_stream_destroy(other);
}

/* The first waits for a fence at low priority, so those behind it would otherwise go ahead. */
TEST_F(stream, its_requests_keep_their_order_at_any_priority)
{
	struct loaded blocker = {};
	uint32_t fence, shared;

	ASSERT_NPU_OK(npu_fence_create(self->loaded.device, &fence));
	ASSERT_NPU_OK(loaded_adopt(&blocker, 0, handmade_slow_model(100)));
	ASSERT_NPU_OK(npu_fence_import(blocker.device, npu_fence_export(self->loaded.device, fence),
				       &shared));
	ASSERT_NPU_OK(npu_request_signal_fence(blocker.request, shared, 0));
	ASSERT_NPU_OK(npu_request_submit(blocker.request));

	ASSERT_NPU_OK(npu_request_set_priority(self->requests[0], NPU_PRIORITY_LOW));
	ASSERT_NPU_OK(npu_request_wait_fence(self->requests[0], fence, 0));
	ASSERT_NPU_OK(npu_request_set_priority(self->requests[STEPS - 1], NPU_PRIORITY_HIGH));
	ASSERT_EQ(STEPS, npu_request_submit_batch(self->requests, STEPS));
	EXPECT_NPU_ERROR(EBUSY, "in flight",
			 npu_stream_reset(npu_program_stream(self->loaded.program)));
	for (int step = 0; step < STEPS; step++)
		EXPECT_TRUE(is_right(self, step));
	loaded_close(&blocker);
}

TEST_F(stream, a_failure_stops_it_until_it_is_reset)
{
	struct npu_stream *own = npu_program_stream(self->loaded.program);

	npu_request_set_deadline(self->requests[0], 1);
	ASSERT_NPU_OK(npu_request_submit(self->requests[0]));
	usleep(50000);
	ASSERT_NPU_OK(npu_request_submit(self->requests[1]));
	EXPECT_NPU_ERROR(EIO, "did not run", npu_request_wait(self->requests[1], NPU_FOREVER));
	EXPECT_EQ(-ETIMEDOUT, npu_request_wait(self->requests[0], NPU_FOREVER));
	EXPECT_NPU_ERROR(ENOTRECOVERABLE, "reset the stream",
			 npu_request_submit(self->requests[2]));

	ASSERT_NPU_OK(npu_stream_reset(own));
	ASSERT_TRUE(takes_step(self, own, 0) && takes_step(self, own, 1));
}

TEST_F(stream, a_child_goes_on_from_a_copy)
{
	struct npu_stream *own = npu_program_stream(self->loaded.program);
	int status;

	ASSERT_TRUE(takes_step(self, own, 0));
	if (!fork())
		_exit(npu_request_submit_batch(self->requests + 1, 2) != 2 || !is_right(self, 1) ||
		      !is_right(self, 2));
	wait(&status);
	ASSERT_EQ(0, status);
	ASSERT_TRUE(takes_step(self, own, 1));
}

TEST_HARNESS_MAIN
