// SPDX-License-Identifier: GPL-2.0-only
/*
 * libnpu_delegate.so on a real device, under a stand-in for the interpreter that
 * runs a chain of nodes. selftests/tflite/run checks it under the real one.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>

#include <npu/profile.h>
#include <tensorflow/lite/core/c/builtin_op_data.h>

#include "delegate/delegate.h"
#include "kselftest_harness.h"
#include "model_case.h"

/* Node N reads tensor N and writes tensor N + 1. ADD also reads the constant. */
static const int codes[] = { kTfLiteBuiltinAdd, kTfLiteBuiltinNeg, kTfLiteBuiltinReshape,
			     kTfLiteBuiltinNeg, kTfLiteBuiltinAdd, kTfLiteBuiltinRelu };

#define NR_NODES     ((int)(sizeof(codes) / sizeof(codes[0])))
#define CONSTANT     (NR_NODES + 1)
#define MAX_ELEMENTS 8

struct list {
	int size;
	int data[NR_NODES];
};

#define ARRAY(list) ((TfLiteIntArray *)&(list))

struct part {
	struct list nodes, inputs, outputs;
	TfLiteNode kernel;
};

static struct interpreter {
	TfLiteContext context;
	TfLiteTensor tensors[CONSTANT + 1];
	struct list dims[CONSTANT + 1];
	int8_t values[CONSTANT + 1][MAX_ELEMENTS];
	struct list plan, inputs[NR_NODES], outputs[NR_NODES];
	TfLiteNode nodes[NR_NODES];
	TfLiteRegistration registrations[NR_NODES];
	struct part parts[NR_NODES];
	TfLiteDelegateParams params[NR_NODES];
	int nr_parts;
	TfLiteRegistration kernel;
	char error[512];
} lite;

static void report(const char *message)
{
	snprintf(lite.error, sizeof(lite.error), "%s", message);
}

static void report_error(TfLiteContext *context, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(lite.error, sizeof(lite.error), format, args);
	va_end(args);
}

static TfLiteStatus get_plan(TfLiteContext *context, TfLiteIntArray **plan)
{
	*plan = ARRAY(lite.plan);
	return kTfLiteOk;
}

static TfLiteStatus get_node(TfLiteContext *context, int index, TfLiteNode **node,
			     TfLiteRegistration **registration)
{
	*node = &lite.nodes[index];
	*registration = &lite.registrations[index];
	return kTfLiteOk;
}

static void set_length(int tensor, int length)
{
	lite.dims[tensor] = (struct list){ 1, { length } };
	lite.tensors[tensor].bytes = length;
}

static TfLiteStatus resize(TfLiteContext *context, TfLiteTensor *tensor, TfLiteIntArray *dims)
{
	set_length((int)(tensor - lite.tensors), dims->data[0]);
	free(dims);
	return kTfLiteOk;
}

/* In a chain, each run of consecutive nodes is a partition. */
static TfLiteStatus preview(TfLiteContext *context, const TfLiteIntArray *nodes,
			    TfLiteDelegateParams **params, int *count)
{
	struct part *part = NULL;

	*count = 0;
	for (int i = 0; i < nodes->size; i++) {
		int node = nodes->data[i];

		if (!part || part->outputs.data[0] != node) {
			part = &lite.parts[*count];
			*part = (struct part){ .inputs = { 2, { CONSTANT, node } } };
			lite.params[(*count)++] = (TfLiteDelegateParams){ NULL, ARRAY(part->nodes),
									  ARRAY(part->inputs),
									  ARRAY(part->outputs) };
		}
		part->nodes.data[part->nodes.size++] = node;
		part->outputs = (struct list){ 1, { node + 1 } };
	}
	*params = lite.params;
	return kTfLiteOk;
}

static TfLiteStatus replace(TfLiteContext *context, TfLiteRegistration kernel,
			    const TfLiteIntArray *nodes, TfLiteDelegate *delegate)
{
	TfLiteDelegateParams *params;

	lite.kernel = kernel;
	preview(context, nodes, &params, &lite.nr_parts);
	for (int i = 0; i < lite.nr_parts; i++) {
		params[i].delegate = delegate;
		lite.parts[i].kernel = (TfLiteNode){
			.inputs = params[i].input_tensors,
			.outputs = params[i].output_tensors,
			.user_data = kernel.init(context, (const char *)&params[i], 0),
		};
	}
	return kTfLiteOk;
}

static void build_tensors(void)
{
	static const char *const names[] = { "in", "a", "b", "c", "d", "sum", "out", "ten" };
	static struct {
		int size;
		float scale;
	} one = { 1, 1 };
	static struct list zero = { 1 };
	static TfLiteAffineQuantization unit = { (TfLiteFloatArray *)&one, ARRAY(zero) };

	for (int i = 0; i <= CONSTANT; i++) {
		lite.tensors[i] = (TfLiteTensor){
			.type = kTfLiteInt8,
			.name = names[i],
			.data.int8 = lite.values[i],
			.dims = ARRAY(lite.dims[i]),
			.allocation_type = i == CONSTANT ? kTfLiteMmapRo : kTfLiteArenaRw,
			.quantization = { kTfLiteAffineQuantization, &unit },
		};
		set_length(i, 1);
	}
	lite.values[CONSTANT][0] = 10;
}

static void build_interpreter(void)
{
	static TfLiteReshapeParams flat = { { -1 }, 1 };
	static TfLiteAddParams plain;

	lite.context = (TfLiteContext){
		.tensors = lite.tensors,
		.tensors_size = CONSTANT + 1,
		.GetExecutionPlan = get_plan,
		.GetNodeAndRegistration = get_node,
		.PreviewDelegatePartitioning = preview,
		.ReplaceNodeSubsetsWithDelegateKernels = replace,
		.ResizeTensor = resize,
		.ReportError = report_error,
	};
	build_tensors();
	for (int i = 0; i < NR_NODES; i++) {
		bool add = codes[i] == kTfLiteBuiltinAdd;

		lite.plan.data[lite.plan.size++] = i;
		lite.inputs[i] = (struct list){ 1 + add, { i, CONSTANT } };
		lite.outputs[i] = (struct list){ 1, { i + 1 } };
		lite.registrations[i].builtin_code = codes[i];
		lite.nodes[i] = (TfLiteNode){ ARRAY(lite.inputs[i]), ARRAY(lite.outputs[i]),
					      .builtin_data = add ? (void *)&plain : &flat };
	}
}

/* The nodes between the two partitions cancel out, so the CPU's part is a copy. */
static TfLiteStatus run(const int8_t *input, int length)
{
	for (int i = 0; i < lite.nr_parts; i++) {
		struct part *part = &lite.parts[i];
		int first = part->nodes.data[0];

		set_length(first, length);
		memcpy(lite.values[first], input, length);
		TF_LITE_ENSURE_STATUS(lite.kernel.prepare(&lite.context, &part->kernel));
		TF_LITE_ENSURE_STATUS(lite.kernel.invoke(&lite.context, &part->kernel));
		input = lite.values[part->outputs.data[0]];
	}
	return kTfLiteOk;
}

FIXTURE(plugin)
{
	typeof(tflite_plugin_create_delegate) *create;
	typeof(tflite_plugin_destroy_delegate) *destroy;
	TfLiteDelegate *delegate;
};

FIXTURE_SETUP(plugin)
{
	char path[PATH_MAX];
	void *library;

	snprintf(path, sizeof(path), "%s/lib/libnpu_delegate.so", getenv("NPU_BUILD") ?: "build");
	library = dlopen(path, RTLD_NOW);
	ASSERT_NE(NULL, library) TH_LOG("%s", dlerror());
	self->create = dlsym(library, "tflite_plugin_create_delegate");
	self->destroy = dlsym(library, "tflite_plugin_destroy_delegate");
	ASSERT_TRUE(self->create && self->destroy);
	build_interpreter();
}

FIXTURE_TEARDOWN(plugin)
{
	for (int i = 0; i < lite.nr_parts; i++)
		lite.kernel.free(&lite.context, lite.parts[i].kernel.user_data);
	self->destroy(self->delegate);
}

TEST_F(plugin, takes_what_it_can_and_follows_a_resize)
{
	const int8_t input[] = { -100, -15, 0, 120 }, expected[] = { 0, 5, 20, 127 };

	self->delegate = self->create(NULL, NULL, 0, report);
	ASSERT_NE(NULL, self->delegate) TH_LOG("%s", lite.error);
	ASSERT_EQ(kTfLiteOk, self->delegate->Prepare(&lite.context, self->delegate));

	/* The NPU has no NEG, and the RESHAPE between the two is not worth a request. */
	ASSERT_EQ(2, lite.nr_parts);
	EXPECT_EQ(1, lite.parts[0].nodes.size);
	EXPECT_EQ(2, lite.parts[1].nodes.size);

	for (int length = 2; length <= 4; length += 2) {
		ASSERT_EQ(kTfLiteOk, run(input, length)) TH_LOG("%s", lite.error);
		EXPECT_EQ(length, lite.tensors[NR_NODES].bytes);
		EXPECT_EQ(0, memcmp(expected, lite.values[NR_NODES], length));
	}
}

static bool adds_again_and_again(int8_t value)
{
	for (int i = 0; i < 100; i++) {
		const int8_t input[] = { value, value };

		if (run(input, sizeof(input)) != kTfLiteOk ||
		    lite.values[NR_NODES][1] != value + 20)
			return false;
	}
	return true;
}

TEST_F(plugin, forked_workers_get_their_own_answers_and_leave_the_parent_whole)
{
	pid_t workers[2];
	int status;

	self->delegate = self->create(NULL, NULL, 0, report);
	ASSERT_NE(NULL, self->delegate) TH_LOG("%s", lite.error);
	ASSERT_EQ(kTfLiteOk, self->delegate->Prepare(&lite.context, self->delegate));
	ASSERT_TRUE(adds_again_and_again(0));

	for (int i = 0; i < 2; i++) {
		workers[i] = fork();
		if (!workers[i]) {
			bool right = adds_again_and_again(10 + 10 * i);

			for (int part = 0; part < lite.nr_parts; part++)
				lite.kernel.free(&lite.context, lite.parts[part].kernel.user_data);
			self->destroy(self->delegate);
			_exit(!right);
		}
	}
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(workers[i], waitpid(workers[i], &status, 0));
		EXPECT_EQ(0, status);
	}
	EXPECT_TRUE(adds_again_and_again(30)) TH_LOG("%s", lite.error);
}

TEST_F(plugin, options_and_layers_reach_the_profile)
{
	char *keys[] = { "device", "priority", "name" }, *values[] = { "1", "low", "chain" };
	NPU_OPTS(npu_log_opts, opts, .pid = getpid(), .flags = DRM_NPU_LOG_NONBLOCK);
	const struct drm_npu_request_record *request;
	const struct drm_npu_record *record;
	const struct npu_layer *layer;
	struct npu_profile *profile;
	struct npu_log *log;

	self->delegate = self->create(keys, values, 3, report);
	ASSERT_NE(NULL, self->delegate) TH_LOG("%s", lite.error);
	ASSERT_EQ(kTfLiteOk, self->delegate->Prepare(&lite.context, self->delegate));
	ASSERT_NPU_OK(npu_log_open(NULL, &opts, &log));
	ASSERT_EQ(kTfLiteOk, run((const int8_t[]){ 1 }, 1)) TH_LOG("%s", lite.error);

	for (int part = 0; part < 2; part++)
		ASSERT_EQ(1, npu_log_next(log, &record));
	request = (const void *)record;
	EXPECT_EQ(1, request->device);
	EXPECT_EQ(DRM_NPU_PRIORITY_LOW, request->priority);
	EXPECT_STREQ("chain", request->model_name);

	ASSERT_NPU_OK(npu_profile_lookup(NULL, request->result.id, &profile));
	layer = npu_layer_map_row(npu_profile_layers(profile), 0);
	EXPECT_EQ(4, layer->id);
	EXPECT_STREQ("ADD", layer->op);
	EXPECT_STREQ("sum", layer->name);
	npu_profile_free(profile);
	npu_log_close(log);
}

TEST_F(plugin, explains_wrong_options)
{
	char *wrong[][3] = {
		{ "devise", "0", "no option 'devise'" },
		{ "device", "first", "not 'first'" },
		{ "device", "99", "accel99" },
		{ "priority", "urgent", "low, normal or high" },
		{ "name", "", "1 to 63 bytes" },
	};

	for (size_t i = 0; i < sizeof(wrong) / sizeof(wrong[0]); i++) {
		EXPECT_EQ(NULL, self->create(&wrong[i][0], &wrong[i][1], 1, report));
		EXPECT_NE(NULL, strstr(lite.error, wrong[i][2])) TH_LOG("%s", lite.error);
	}
}

TEST_HARNESS_MAIN
