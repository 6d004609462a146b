// SPDX-License-Identifier: GPL-2.0-only
/* Profiles by ID through libnpu: what they hold, how long they last and how they fail. */
#include "handmade.h"
#include "kselftest_harness.h"
#include "loaded.h"
#include "raw.h"
#include "reference.h"
#include "util.h"

#define TIMEOUT_SECONDS	 120
#define PARAMETER	 "/sys/module/npu/parameters/%s"
#define SMALLEST_LOG_KIB 64

#define RESULT(self)	   npu_request_result((self)->loaded.request)
#define RECORD(self)	   npu_profile_record((self)->profile)
#define COST(row, NAME)	   RAW_COUNTER(*npu_profile_layer_cost(self->profile, row), NAME)
#define PROFILE_TEST(name) TEST_F_TIMEOUT(profile, name, TIMEOUT_SECONDS)

FIXTURE(profile)
{
	struct loaded loaded;
	struct npu_profile *profile;
	char log_size[32];
	char level[32];
};

FIXTURE_SETUP(profile)
{
	ASSERT_EQ(0,
		  raw_read_file(self->log_size, sizeof(self->log_size), PARAMETER, "log_size_kib"));
	ASSERT_EQ(0, raw_read_file(self->level, sizeof(self->level), PARAMETER, "profile_level"));
}

FIXTURE_TEARDOWN(profile)
{
	npu_profile_free(self->profile);
	loaded_close(&self->loaded);
	EXPECT_EQ(0, raw_write_file(self->log_size, PARAMETER, "log_size_kib"));
	EXPECT_EQ(0, raw_write_file(self->level, PARAMETER, "profile_level"));
}

static int look_up(FIXTURE_DATA(profile) * self, uint64_t id)
{
	npu_profile_free(self->profile);
	return npu_profile_lookup(self->loaded.device, id, &self->profile);
}

static int look_up_latest(FIXTURE_DATA(profile) * self)
{
	return look_up(self, npu_request_id(self->loaded.request));
}

static int run_and_look_up(FIXTURE_DATA(profile) * self)
{
	return npu_request_run(self->loaded.request) ?: look_up_latest(self);
}

static int load_fills(FIXTURE_DATA(profile) * self, uint32_t nr_tasks)
{
	return loaded_adopt(&self->loaded, 0,
			    handmade_model(&(struct handmade){ .nr_tasks = nr_tasks }));
}

static uint32_t count_layers(const struct npu_profile *profile, enum npu_layer_status status)
{
	uint32_t count = 0;

	for (uint32_t row = 0; row + 1 < npu_layer_map_nr_rows(npu_profile_layers(profile)); row++)
		count += npu_profile_layer_status(profile, row) == status;
	return count;
}

PROFILE_TEST(the_request_level_says_who_what_and_when)
{
	uint64_t before, after, phases = 0;

	ASSERT_NPU_OK(loaded_open(&self->loaded, 1, "sample_resnet", NULL));
	ASSERT_NPU_OK(npu_request_set_priority(self->loaded.request, NPU_PRIORITY_LOW));
	before = npu_now_ns();
	ASSERT_NPU_OK(npu_request_run(self->loaded.request));
	after = npu_now_ns();
	ASSERT_NPU_OK(npu_request_profile(self->loaded.request, &self->profile));

	EXPECT_EQ(1, RECORD(self)->device);
	EXPECT_EQ(getpid(), RECORD(self)->who.pid);
	EXPECT_STREQ("profile_test", RECORD(self)->who.comm);
	EXPECT_EQ(DRM_NPU_PRIORITY_LOW, RECORD(self)->priority);
	EXPECT_EQ(npu_program_id(self->loaded.program), RECORD(self)->model_id);
	EXPECT_EQ(npu_model_hash(self->loaded.model), RECORD(self)->model_hash);
	EXPECT_EQ(32 * 32 * 3, RECORD(self)->footprint[DRM_NPU_ROLE_INPUT]);
	EXPECT_EQ(10, RECORD(self)->footprint[DRM_NPU_ROLE_OUTPUT]);
	EXPECT_EQ(npu_model_weight_bytes(self->loaded.model),
		  RECORD(self)->footprint[DRM_NPU_ROLE_WEIGHTS]);
	EXPECT_EQ(npu_model_sram_bytes(self->loaded.model), RECORD(self)->sram_bytes);

	for (int phase = 0; phase < NPU_NR_PHASES; phase++)
		phases += npu_record_phase_ns(RECORD(self), phase);
	EXPECT_LE(before, RECORD(self)->result.submit_ns);
	EXPECT_GE(after, RECORD(self)->collect_ns);
	EXPECT_EQ(RECORD(self)->collect_ns - RECORD(self)->result.submit_ns, phases);
}

PROFILE_TEST(a_residual_add_is_fused_and_a_reshape_is_optimized_out)
{
	uint32_t nr_adds = 0, nr_reshapes = 0;
	const struct npu_layer *layer;

	ASSERT_NPU_OK(loaded_open(&self->loaded, 0, "sample_resnet", NULL));
	ASSERT_NPU_OK(run_and_look_up(self));
	for (uint32_t row = 0; (layer = npu_layer_map_row(npu_profile_layers(self->profile), row));
	     row++) {
		if (!strcmp(layer->op, "ADD")) {
			nr_adds++;
			EXPECT_EQ(NPU_LAYER_FUSED, npu_profile_layer_status(self->profile, row));
			EXPECT_GT(COST(row, BUSY_CYCLES), 0);
		} else if (!strcmp(layer->op, "RESHAPE")) {
			nr_reshapes++;
			EXPECT_EQ(NPU_LAYER_OPTIMIZED_OUT,
				  npu_profile_layer_status(self->profile, row));
			EXPECT_EQ(0, COST(row, BUSY_CYCLES));
		}
	}
	EXPECT_GT(nr_adds, 0);
	EXPECT_GT(nr_reshapes, 0);
}

PROFILE_TEST(a_hand_built_map_has_unknown_and_an_uneven_split)
{
	enum {
		ID_2,
		ID_5,
		ID_9,
		UNKNOWN
	};
	static const struct handmade_layer layers[] = { { 2, "two" },
							{ 5, "five" },
							{ 9, "nine" } };
	static const struct drm_npu_map_entry map[] = {
		{ 0, 9, 1 },  { 0, 5, 1 },  { 0, 2, 1 }, /* three ways */
		{ 2, 77, 1 },				 /* a missing ID; task 1 has no entry */
		{ 3, 5, 1 },  { 3, 78, 3 },
	};
	static const uint32_t bytes[] = { 101, 200, 400, 800 };
	struct npu_task tasks[ARRAY_SIZE(bytes)];

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		npu_task_init_dma(&tasks[i], NPU_OPCODE_LOAD, NPU_SLOT_SCRATCH, 0, 0, bytes[i]);
	ASSERT_NPU_OK(loaded_adopt(&self->loaded, 0,
				   handmade_model(&(struct handmade){
					   "by hand", tasks, ARRAY_SIZE(tasks), layers,
					   ARRAY_SIZE(layers), map, ARRAY_SIZE(map) })));
	ASSERT_NPU_OK(run_and_look_up(self));
	ASSERT_NPU_OK(profile_check_sums(self->profile));

	EXPECT_EQ(34, COST(ID_2, DRAM_READ_BYTES));
	EXPECT_EQ(34 + 200, COST(ID_5, DRAM_READ_BYTES));
	EXPECT_EQ(33, COST(ID_9, DRAM_READ_BYTES));
	EXPECT_EQ(200 + 400 + 600, COST(UNKNOWN, DRAM_READ_BYTES));
	EXPECT_EQ(1, COST(ID_2, TASKS));
	EXPECT_EQ(3, COST(UNKNOWN, TASKS));
	EXPECT_EQ(-1, npu_layer_map_row(npu_profile_layers(self->profile), UNKNOWN)->id);
}

PROFILE_TEST(a_fault_leaves_a_partial_profile_with_layers_not_run)
{
	const struct npu_layer_map *map;
	uint32_t nr_tasks, softmax;

	ASSERT_NPU_OK(loaded_open(&self->loaded, 0, "sample_resnet", NULL));
	nr_tasks = npu_model_nr_tasks(self->loaded.model);
	ASSERT_EQ(0,
		  raw_hook(npu_device_fd(self->loaded.device), NPU_HOOK_DMA_FAULT, nr_tasks / 3));
	EXPECT_NPU_ERROR(EIO, "a DMA transfer failed", npu_request_run(self->loaded.request));
	ASSERT_NPU_OK(look_up_latest(self));
	ASSERT_NPU_OK(profile_check_sums(self->profile));

	map = npu_profile_layers(self->profile);
	softmax = npu_layer_map_nr_rows(map) - 2;
	EXPECT_EQ(DRM_NPU_STATUS_FAULT, RECORD(self)->result.status);
	EXPECT_EQ(1, RAW_COUNTER(RECORD(self)->result, ERRORS));
	EXPECT_LT(npu_profile_nr_tasks(self->profile), nr_tasks);
	EXPECT_EQ(NPU_LAYER_EXECUTED, npu_profile_layer_status(self->profile, 0));
	EXPECT_GT(COST(0, MACS), 0);
	EXPECT_STREQ("SOFTMAX", npu_layer_map_row(map, softmax)->op);
	EXPECT_EQ(NPU_LAYER_NOT_RUN, npu_profile_layer_status(self->profile, softmax));
	EXPECT_EQ(0, COST(softmax, BUSY_CYCLES));

	ASSERT_NPU_OK(run_and_look_up(self));
	EXPECT_EQ(0, count_layers(self->profile, NPU_LAYER_NOT_RUN));
}

PROFILE_TEST(a_request_that_never_started_ran_no_layer)
{
	ASSERT_NPU_OK(loaded_open(&self->loaded, 0, "sample_dscnn", NULL));
	npu_request_set_deadline(self->loaded.request, 1);
	EXPECT_NPU_ERROR(ETIMEDOUT, "deadline", npu_request_run(self->loaded.request));
	ASSERT_NPU_OK(look_up_latest(self));
	ASSERT_NPU_OK(npu_profile_check_tasks(self->profile));
	ASSERT_NPU_OK(profile_check_sums(self->profile));
	EXPECT_EQ(0, npu_profile_nr_tasks(self->profile));
	EXPECT_EQ(npu_model_nr_layers(self->loaded.model),
		  count_layers(self->profile, NPU_LAYER_NOT_RUN) +
			  count_layers(self->profile, NPU_LAYER_OPTIMIZED_OUT));
}

PROFILE_TEST(a_stripped_model_is_unknown_until_the_full_one_is_bound)
{
	NPU_OPTS(npu_compile_opts, strip, .strip = true);
	struct npu_model *full, *other;

	ASSERT_NPU_OK(loaded_open(&self->loaded, 0, "sample_resnet", &strip));
	ASSERT_NPU_OK(npu_model_open("selftests/models/sample_resnet/model.tflite", NULL, &full));
	ASSERT_NPU_OK(npu_model_open("selftests/models/sample_dscnn/model.tflite", NULL, &other));
	ASSERT_NPU_OK(run_and_look_up(self));
	EXPECT_NPU_ERROR(EXDEV, "wrong model", npu_profile_bind(self->profile, other));
	ASSERT_EQ(1, npu_layer_map_nr_rows(npu_profile_layers(self->profile)));
	ASSERT_NPU_OK(profile_check_sums(self->profile));

	ASSERT_NPU_OK(npu_profile_bind(self->profile, full));
	npu_model_close(full);
	npu_model_close(other);
	ASSERT_NPU_OK(profile_check_sums(self->profile));
	ASSERT_NPU_OK(reference_check_profile("sample_resnet", self->profile));
}

PROFILE_TEST(still_running_is_an_error_until_it_ends)
{
	ASSERT_NPU_OK(loaded_adopt(&self->loaded, 0, handmade_slow_model(LOADED_LONG_MS)));
	EXPECT_NPU_ERROR(EINVAL, "not been submitted",
			 npu_request_profile(self->loaded.request, &self->profile));
	ASSERT_NPU_OK(npu_request_submit(self->loaded.request));
	EXPECT_NPU_ERROR(EINPROGRESS, "still running", look_up_latest(self));

	ASSERT_TRUE(raw_wait_for_progress(npu_device_fd(self->loaded.device)));
	ASSERT_EQ(1, npu_request_cancel(self->loaded.request));
	ASSERT_EQ(-ECANCELED, npu_request_wait(self->loaded.request, NPU_FOREVER));
	ASSERT_NPU_OK(look_up_latest(self));
	ASSERT_NPU_OK(profile_check_sums(self->profile));
	EXPECT_GT(npu_profile_nr_tasks(self->profile), 0);
}

PROFILE_TEST(an_id_to_come_never_existed)
{
	ASSERT_NPU_OK(load_fills(self, 1));
	ASSERT_NPU_OK(run_and_look_up(self));
	EXPECT_NPU_ERROR(ENOENT, "never existed", look_up(self, RESULT(self)->id + 1));
	EXPECT_NPU_ERROR(ENOENT, "never existed", look_up(self, 0));
	EXPECT_NPU_ERROR(ENOENT, "never existed", look_up(self, UINT64_MAX));
}

PROFILE_TEST(without_tasks_the_request_level_remains)
{
	ASSERT_NPU_OK(load_fills(self, 5));
	ASSERT_EQ(0, raw_write_file("request", PARAMETER, "profile_level"));
	ASSERT_NPU_OK(run_and_look_up(self));
	EXPECT_NPU_ERROR(ENODATA, "profile_level", npu_profile_check_tasks(self->profile));
	EXPECT_EQ(5, RAW_COUNTER(RECORD(self)->result, TASKS));
	EXPECT_EQ(0, npu_profile_nr_tasks(self->profile));

	npu_request_keep_tasks(self->loaded.request, true);
	ASSERT_NPU_OK(run_and_look_up(self));
	EXPECT_EQ(5, npu_profile_nr_tasks(self->profile));
}

PROFILE_TEST(a_request_too_large_for_the_log_loses_only_its_tasks)
{
	ASSERT_NPU_OK(load_fills(self, 5000));
	ASSERT_NPU_OK(run_and_look_up(self));
	EXPECT_EQ(5000, npu_profile_nr_tasks(self->profile));

	ASSERT_LT(0, raw_set_parameter("log_size_kib", SMALLEST_LOG_KIB));
	ASSERT_NPU_OK(run_and_look_up(self));
	EXPECT_NPU_ERROR(ENODATA, "too many for the log", npu_profile_check_tasks(self->profile));
	EXPECT_EQ(5000, RAW_COUNTER(RECORD(self)->result, TASKS));
}

PROFILE_TEST(the_log_wraps_around_and_keeps_the_newest)
{
	const uint32_t nr_tasks = 50, nr_requests = 100;
	uint64_t first = 0, oldest, newest;

	/* Other users keep what the smallest log leaves them. */
	ASSERT_LT(0, raw_set_parameter("log_size_kib", SMALLEST_LOG_KIB));
	ASSERT_LT(0, raw_set_parameter("log_size_kib", 3 * SMALLEST_LOG_KIB));
	ASSERT_NPU_OK(load_fills(self, nr_tasks));
	for (uint32_t i = 0; i < nr_requests; i++) {
		ASSERT_NPU_OK(run_and_look_up(self));
		first = first ?: RESULT(self)->id;
	}

	newest = RESULT(self)->id;
	for (oldest = newest; !look_up(self, oldest - 1); oldest--) {
		ASSERT_EQ(oldest - 1, RECORD(self)->result.id);
		ASSERT_NPU_OK(profile_check_sums(self->profile));
	}
	EXPECT_GT(newest - oldest, 4);
	EXPECT_LE((newest - oldest + 1) * nr_tasks * sizeof(struct npu_task_record),
		  3 * SMALLEST_LOG_KIB << 10);
	ASSERT_LT(first, oldest);
	for (uint64_t id = first; id < oldest; id++)
		EXPECT_NPU_ERROR(ESTALE, "aged out", look_up(self, id));
}

/* What the kernel's allocators hold, in KiB. */
static long kernel_kib(void)
{
	static const char *const keys[] = { "SUnreclaim:", "VmallocUsed:" };
	char text[4096];
	long sum = 0;

	if (raw_read_file(text, sizeof(text), "/proc/meminfo"))
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		sum += strtol(strstr(text, keys[i]) + strlen(keys[i]), NULL, 10);
	return sum;
}

/* The models' names come to 120 MiB. Each is larger than kmalloc() gives, so meminfo shows it. */
PROFILE_TEST(kernel_memory_is_bounded_as_models_come_and_go)
{
	const size_t name_size = 5 << 20, nr_models = 24;
	const long log_kib = 16 << 10;
	char *name = memset(calloc(name_size, 1), 'x', name_size - 1);
	struct npu_program *program;
	uint64_t id = 0;
	long before;

	ASSERT_LT(0, raw_set_parameter("log_size_kib", SMALLEST_LOG_KIB));
	ASSERT_LT(0, raw_set_parameter("log_size_kib", log_kib));
	self->loaded.model = handmade_model(&(struct handmade){
		.nr_tasks = 1, .layers = &(struct handmade_layer){ 0, name }, .nr_layers = 1 });
	ASSERT_NPU_OK(npu_device_open(0, NULL, &self->loaded.device));
	before = kernel_kib();
	for (size_t i = 0; i < nr_models; i++) {
		ASSERT_NPU_OK(npu_program_load(self->loaded.device, self->loaded.model, &program));
		ASSERT_NPU_OK(npu_program_run(program, NULL, NULL, &id));
		npu_program_unload(program);
	}
	EXPECT_TRUE(RAW_EVENTUALLY(kernel_kib() - before < 2 * log_kib))
	TH_LOG("it grew by %ld KiB", kernel_kib() - before);
	EXPECT_GT(kernel_kib() - before, (long)name_size >> 11);

	ASSERT_NPU_OK(look_up(self, id));
	EXPECT_EQ(0, strcmp(name, npu_layer_map_row(npu_profile_layers(self->profile), 0)->name));
	free(name);
}

TEST_HARNESS_MAIN
