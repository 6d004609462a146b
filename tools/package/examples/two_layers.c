// SPDX-License-Identifier: MIT
/*
 * A runtime in one file, on the driver's ioctls alone. It builds the program for
 * y = W2 * relu(W1 * x), runs it, and leaves a request that "npu profile" shows by layer.
 *
 *	cc -I/usr/include/npu two_layers.c -o two_layers
 *	./two_layers [/dev/accel/accelN]
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "npu_accel.h"
#include "npu_isa.h"

#define WIDTH	  4
#define NR_LAYERS 2

#define ARRAY(a) { (uintptr_t)(a), sizeof(a) / sizeof(*(a)), sizeof(*(a)) }

enum {
	SLOT_INPUT = NPU_SLOT_FIRST_IO,
	SLOT_OUTPUT,
	NR_SLOTS
};
enum {
	LOAD_INPUT,
	LOAD_FIRST,
	FIRST,
	LOAD_SECOND,
	SECOND,
	STORE_OUTPUT,
	NR_TASKS
};

/* A layer's constants, laid out as &npu_window.weights and &npu_window.channels want them. */
struct constants {
	int8_t weights[WIDTH][WIDTH]; /* [input][output] */
	int32_t bias[WIDTH];
	int32_t multiplier[WIDTH];
	int8_t shift[WIDTH];
};

/* The one buffer, and also the layout of SRAM. */
struct memory {
	struct constants layers[NR_LAYERS];
	int8_t x[WIDTH];
	int8_t hidden[WIDTH];
	int8_t y[WIDTH];
};

#define AT(member) offsetof(struct memory, member)

/* Half of 2^31, shifted left once, is a scale of 1. */
#define UNIT_SCALE .multiplier = { 1 << 30, 1 << 30, 1 << 30, 1 << 30 }, .shift = { 1, 1, 1, 1 }

static const struct memory contents = {
	.layers = {
		{ { { 1, -1, 2, 0 }, { 1, -1, 0, 0 }, { 1, -1, 0, 3 }, { 1, -1, 1, -1 } }, UNIT_SCALE },
		{ { { 1, 0, 0, -1 }, { 9, 9, 9, 9 }, { 0, 2, 0, -1 }, { 0, 0, 3, -1 } }, UNIT_SCALE },
	},
	.x = { 1, 2, 3, 4 },
};

static const struct strings {
	char hidden[8], output[8], op[16], shape[8];
} strings = { "hidden", "output", "FULLY_CONNECTED", "1x4" };

#define STRING(member) offsetof(struct strings, member)

static void call(int fd, unsigned long request, void *args, const char *what)
{
	while (ioctl(fd, request, args)) {
		if (errno != EINTR)
			err(1, "%s", what);
	}
}

/* A matrix product is a convolution of one pixel. Results below @least become @least. */
static struct npu_task product(uint32_t out, uint32_t in, uint32_t constants, int8_t least)
{
	struct npu_task task = { .opcode = NPU_OPCODE_CONV };
	struct npu_window *w = &task.window;

	w->in.addr = in;
	w->out.addr = out;
	w->in_c = w->out_c = WIDTH;
	w->in_h = w->in_w = w->out_h = w->out_w = w->kernel_h = w->kernel_w = 1;
	w->stride_h = w->stride_w = w->dilation_h = w->dilation_w = 1;
	w->weights = constants + offsetof(struct constants, weights);
	w->channels = constants + offsetof(struct constants, bias);
	w->quant.min = least;
	w->quant.max = INT8_MAX;
	return task;
}

static uint64_t create_model(int fd)
{
	static const struct drm_npu_layer layers[NR_LAYERS] = {
		{ 0, DRM_NPU_LAYER_EXECUTED, STRING(hidden), STRING(op), STRING(shape),
		  STRING(shape) },
		{ 1, DRM_NPU_LAYER_EXECUTED, STRING(output), STRING(op), STRING(shape),
		  STRING(shape) },
	};
	/* Task, layer, weight: this is what a profile charges the layers by. */
	static const struct drm_npu_map_entry map[] = {
		{ LOAD_INPUT, 0, 1 },  { LOAD_FIRST, 0, 1 }, { FIRST, 0, 1 },
		{ LOAD_SECOND, 1, 1 }, { SECOND, 1, 1 },     { STORE_OUTPUT, 1, 1 },
	};
	struct npu_task tasks[NR_TASKS] = {
		[FIRST] = product(AT(hidden), AT(x), AT(layers[0]), 0),
		[SECOND] = product(AT(y), AT(hidden), AT(layers[1]), INT8_MIN),
	};
	struct drm_npu_model_create model = {
		.name = "two_layers",
		.isa_version = NPU_ISA_VERSION,
		.sram_bytes = sizeof(struct memory),
		.tasks = ARRAY(tasks),
		.layers = ARRAY(layers),
		.map = ARRAY(map),
		.strings = (uintptr_t)&strings,
		.strings_size = sizeof(strings),
	};

	npu_task_init_dma(&tasks[LOAD_INPUT], NPU_OPCODE_LOAD, SLOT_INPUT, 0, AT(x), WIDTH);
	npu_task_init_dma(&tasks[LOAD_FIRST], NPU_OPCODE_LOAD, NPU_SLOT_WEIGHTS, AT(layers[0]),
			  AT(layers[0]), sizeof(struct constants));
	npu_task_init_dma(&tasks[LOAD_SECOND], NPU_OPCODE_LOAD, NPU_SLOT_WEIGHTS, AT(layers[1]),
			  AT(layers[1]), sizeof(struct constants));
	npu_task_init_dma(&tasks[STORE_OUTPUT], NPU_OPCODE_STORE, SLOT_OUTPUT, 0, AT(y), WIDTH);

	/* An engine runs its tasks in order, so only waits for another engine are named. */
	tasks[FIRST].after[0] = 1 + LOAD_FIRST;
	tasks[SECOND].after[0] = 1 + LOAD_SECOND;
	tasks[STORE_OUTPUT].after[0] = 1 + SECOND;

	call(fd, DRM_IOCTL_NPU_MODEL_CREATE, &model, "creating the model");
	return model.id;
}

static struct memory *create_buffer(int fd, uint32_t *handle)
{
	struct drm_npu_bo_create create = { .size = sizeof(struct memory) };
	struct drm_npu_bo_mmap_offset where = { 0 };
	struct memory *memory;

	call(fd, DRM_IOCTL_NPU_BO_CREATE, &create, "creating a buffer");
	*handle = where.handle = create.handle;
	call(fd, DRM_IOCTL_NPU_BO_MMAP_OFFSET, &where, "finding the buffer");
	memory = mmap(NULL, create.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, where.offset);
	if (memory == MAP_FAILED)
		err(1, "mapping the buffer");
	return memory;
}

static uint64_t run(int fd, uint64_t model, uint32_t buffer)
{
	const struct drm_npu_binding slots[NR_SLOTS] = {
		[NPU_SLOT_WEIGHTS] = { buffer, DRM_NPU_ROLE_WEIGHTS, 0, sizeof(contents.layers) },
		[SLOT_INPUT] = { buffer, DRM_NPU_ROLE_INPUT, AT(x), WIDTH },
		[SLOT_OUTPUT] = { buffer, DRM_NPU_ROLE_OUTPUT, AT(y), WIDTH },
	};
	struct drm_npu_request requests[] = { {
		.model_id = model,
		.bindings = ARRAY(slots),
		.priority = DRM_NPU_PRIORITY_NORMAL,
		.flags = DRM_NPU_REQUEST_TASKS,
	} };
	struct drm_npu_result results[1] = { { 0 } };
	struct drm_npu_submit submit = { .requests = ARRAY(requests) };
	struct drm_npu_wait wait = { .deadline_ns = UINT64_MAX, .results = ARRAY(results) };

	call(fd, DRM_IOCTL_NPU_SUBMIT, &submit, "submitting");
	wait.id = requests[0].id;
	call(fd, DRM_IOCTL_NPU_WAIT, &wait, "waiting");
	if (results[0].status != DRM_NPU_STATUS_OK)
		errx(1, "the request ended with status %u, fault %u in task %u", results[0].status,
		     results[0].fault, results[0].fault_task);
	return results[0].id;
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : "/dev/accel/accel0";
	int fd = open(path, O_RDWR | O_CLOEXEC);
	struct memory *memory;
	uint32_t buffer;
	uint64_t id;

	if (fd < 0)
		err(1, "%s", path);

	memory = create_buffer(fd, &buffer);
	*memory = contents;
	id = run(fd, create_model(fd), buffer);

	printf("y = %d %d %d %d\n", memory->y[0], memory->y[1], memory->y[2], memory->y[3]);
	printf("npu profile %llu\n", (unsigned long long)id);
	return 0;
}
