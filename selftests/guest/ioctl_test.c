// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each way in which each ioctl of the device can refuse, with its errno. ENODEV is in
 * lifetime_test.c, EIO in recovery_test.c and ENOMEM in allocation_test.c.
 */
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "two_clients.h"
#include "valid_call.h"

#define NO_HANDLE 9999
#define NO_ID	  UINT64_MAX
#define UNMAPPED  8
#define KERNEL	  0xffff888000000000ULL

#define FIELD(path) #path, offsetof(struct valid_call, path), sizeof(((struct valid_call *)0)->path)

/* A valid call with one field changed. */
struct refusal {
	enum drm_npu_ioctl_id ioctl;
	int error;
	const char *field;
	size_t offset;
	size_t size;
	uint64_t value;
};

#define REFUSAL(ioctl, error, path, value) { DRM_NPU_##ioctl, error, FIELD(path), value }

#define IN_ARRAY(ioctl, error, array, member, value)                                   \
	{ DRM_NPU_##ioctl,                                                             \
	  error,                                                                       \
	  #array "." #member,                                                          \
	  offsetof(struct valid_call, array) + offsetof(struct drm_npu_array, member), \
	  sizeof(((struct drm_npu_array *)0)->member),                                 \
	  value }

#define ARRAY_REFUSALS(ioctl, array)                                     \
	IN_ARRAY(ioctl, EFAULT, array, pointer, 0),                      \
		IN_ARRAY(ioctl, EFAULT, array, pointer, KERNEL),         \
		IN_ARRAY(ioctl, EFAULT, array, pointer, UINT64_MAX - 3), \
		IN_ARRAY(ioctl, EINVAL, array, stride, 0),               \
		IN_ARRAY(ioctl, E2BIG, array, stride, DRM_NPU_MAX_STRIDE + 1)

#define LIMIT_REFUSALS(ioctl, path, limit) \
	REFUSAL(ioctl, E2BIG, path, (limit) + 1), REFUSAL(ioctl, E2BIG, path, UINT64_MAX)

static const struct refusal refusals[] = {
	REFUSAL(QUERY, EINVAL, query.type, DRM_NPU_QUERY_CLIENTS + 1),
	ARRAY_REFUSALS(QUERY, query.data),

	REFUSAL(BO_CREATE, EINVAL, bo_create.flags, 1),
	REFUSAL(BO_CREATE, EINVAL, bo_create.size, 0),
	LIMIT_REFUSALS(BO_CREATE, bo_create.size, DRM_NPU_MAX_BO_SIZE),
	/* It is within the limit, and more than the guest has. */
	REFUSAL(BO_CREATE, ENOMEM, bo_create.size, DRM_NPU_MAX_BO_SIZE),

	REFUSAL(BO_MMAP_OFFSET, EINVAL, bo_mmap_offset.pad, 1),
	REFUSAL(BO_MMAP_OFFSET, ENOENT, bo_mmap_offset.handle, 0),
	REFUSAL(BO_MMAP_OFFSET, ENOENT, bo_mmap_offset.handle, NO_HANDLE),

	REFUSAL(MODEL_CREATE, EINVAL, model_create.flags, 1),
	REFUSAL(MODEL_CREATE, EOPNOTSUPP, model_create.isa_version, NPU_ISA_VERSION + 1),
	REFUSAL(MODEL_CREATE, EINVAL, model_create.name[DRM_NPU_NAME_SIZE - 1], 'x'),
	LIMIT_REFUSALS(MODEL_CREATE, model_create.sram_bytes, 1 << 20),
	REFUSAL(MODEL_CREATE, EFAULT, model_create.tasks.pointer, UNMAPPED),
	REFUSAL(MODEL_CREATE, EINVAL, model_create.tasks.stride, NPU_TASK_BYTES - 8),
	REFUSAL(MODEL_CREATE, EINVAL, model_create.tasks.stride, NPU_TASK_BYTES + 8),
	LIMIT_REFUSALS(MODEL_CREATE, model_create.tasks.count, DRM_NPU_MAX_TASKS),
	ARRAY_REFUSALS(MODEL_CREATE, model_create.layers),
	LIMIT_REFUSALS(MODEL_CREATE, model_create.layers.count, DRM_NPU_MAX_LAYERS),
	ARRAY_REFUSALS(MODEL_CREATE, model_create.map),
	LIMIT_REFUSALS(MODEL_CREATE, model_create.map.count, DRM_NPU_MAX_MAP_ENTRIES),
	REFUSAL(MODEL_CREATE, EFAULT, model_create.strings, UNMAPPED),
	LIMIT_REFUSALS(MODEL_CREATE, model_create.strings_size, DRM_NPU_MAX_STRINGS_SIZE),
	REFUSAL(MODEL_CREATE, EINVAL, strings[VALID_STRINGS_SIZE - 1], 'x'),
	REFUSAL(MODEL_CREATE, EINVAL, layers[0].id, -1),
	REFUSAL(MODEL_CREATE, EINVAL, layers[1].id, 0),
	REFUSAL(MODEL_CREATE, EINVAL, layers[1].status, DRM_NPU_LAYER_OPTIMIZED_OUT + 1),
	REFUSAL(MODEL_CREATE, EINVAL, layers[1].name, VALID_STRINGS_SIZE),
	REFUSAL(MODEL_CREATE, EINVAL, layers[1].op, VALID_STRINGS_SIZE),
	REFUSAL(MODEL_CREATE, EINVAL, layers[1].input_shapes, VALID_STRINGS_SIZE),
	REFUSAL(MODEL_CREATE, EINVAL, layers[1].output_shapes, UINT32_MAX),
	REFUSAL(MODEL_CREATE, EINVAL, map[0].weight, 0),
	REFUSAL(MODEL_CREATE, EINVAL, map[2].task, 0),
	REFUSAL(MODEL_CREATE, EINVAL, map[2].task, VALID_TASKS),

	REFUSAL(MODEL_DESTROY, ENOENT, model_destroy.id, 0),
	REFUSAL(MODEL_DESTROY, ENOENT, model_destroy.id, NO_ID),

	REFUSAL(SUBMIT, EINVAL, submit.flags, 1),
	REFUSAL(SUBMIT, EINVAL, submit.requests.count, 0),
	REFUSAL(SUBMIT, EINVAL, submit.requests.stride, sizeof(__u64)),
	ARRAY_REFUSALS(SUBMIT, submit.requests),
	LIMIT_REFUSALS(SUBMIT, submit.requests.count, DRM_NPU_MAX_BATCH),
	REFUSAL(SUBMIT, EINVAL, request.flags, DRM_NPU_REQUEST_TASKS << 1),
	REFUSAL(SUBMIT, EINVAL, request.priority, DRM_NPU_NR_PRIORITIES),
	REFUSAL(SUBMIT, ENOENT, request.id, NO_ID),
	REFUSAL(SUBMIT, ENOENT, request.model_id, 0),
	REFUSAL(SUBMIT, ENOENT, request.model_id, NO_ID),
	ARRAY_REFUSALS(SUBMIT, request.bindings),
	LIMIT_REFUSALS(SUBMIT, request.bindings.count, NPU_MAX_SLOTS),
	REFUSAL(SUBMIT, ENOENT, bindings[RAW_SLOT_OUTPUT].handle, NO_HANDLE),
	REFUSAL(SUBMIT, EINVAL, bindings[RAW_SLOT_OUTPUT].handle, 0),
	REFUSAL(SUBMIT, EINVAL, bindings[RAW_SLOT_OUTPUT].role, DRM_NPU_NR_ROLES),
	REFUSAL(SUBMIT, EINVAL, bindings[RAW_SLOT_OUTPUT].offset, 1),
	REFUSAL(SUBMIT, EINVAL, bindings[RAW_SLOT_OUTPUT].offset, UINT64_MAX),
	REFUSAL(SUBMIT, EINVAL, bindings[RAW_SLOT_OUTPUT].size, PAGE + 1),
	REFUSAL(SUBMIT, EINVAL, bindings[RAW_SLOT_OUTPUT].size, (1ULL << 32) + 1),
	REFUSAL(SUBMIT, EINVAL, bindings[NPU_SLOT_WEIGHTS].offset, 1),
	ARRAY_REFUSALS(SUBMIT, request.syncs),
	LIMIT_REFUSALS(SUBMIT, request.syncs.count, DRM_NPU_MAX_SYNCS),
	REFUSAL(SUBMIT, EINVAL, syncs[VALID_SIGNAL].flags, DRM_NPU_SYNC_SIGNAL << 1),
	REFUSAL(SUBMIT, ENOENT, syncs[VALID_SIGNAL].handle, NO_HANDLE),
	REFUSAL(SUBMIT, ENOENT, syncs[VALID_WAIT].handle, NO_HANDLE),
	/* To wait for a syncobj that has no fence yet, and for a point that has none. */
	REFUSAL(SUBMIT, EINVAL, syncs[VALID_SIGNAL].flags, 0),
	REFUSAL(SUBMIT, EINVAL, syncs[VALID_WAIT].point, 1),

	REFUSAL(WAIT, EINVAL, wait.flags, 1),
	REFUSAL(WAIT, EINVAL, wait.results.count, 0),
	REFUSAL(WAIT, ENOENT, wait.id, NO_ID),
	ARRAY_REFUSALS(WAIT, wait.results),
	LIMIT_REFUSALS(WAIT, wait.results.count, DRM_NPU_MAX_BATCH),

	REFUSAL(CANCEL, EINVAL, cancel.flags, 1),
	REFUSAL(CANCEL, ENOENT, cancel.id, NO_ID),

	REFUSAL(RESERVE, EINVAL, reserve.flags, 1),
	REFUSAL(RESERVE, EINVAL, reserve.pad, 1),
};

/* The same call then works with the field put back, so the refusal had no other cause or effect. */
TEST_F(npu, each_bad_field_is_refused_with_its_errno)
{
	struct valid_call call;

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		const struct refusal *refusal = &refusals[i];
		char *field = (char *)&call + refusal->offset;
		uint64_t good;

		ASSERT_EQ(0, valid_call_init(self->fd, refusal->ioctl, &call));
		memcpy(&good, field, refusal->size);
		memcpy(field, &refusal->value, refusal->size);
		EXPECT_EQ(-refusal->error, valid_call_make(self->fd, &call))
		TH_LOG("with %s = %#llx", refusal->field, (unsigned long long)refusal->value);

		memcpy(field, &good, refusal->size);
		EXPECT_EQ(0, valid_call_make(self->fd, &call))
		TH_LOG("with %s put back", refusal->field);
	}
}

static unsigned long resized(unsigned long command, size_t size)
{
	return _IOC(_IOC_DIR(command), _IOC_TYPE(command), _IOC_NR(command), size);
}

TEST_F(npu, longer_argument_must_end_in_zeroes)
{
	struct valid_call call;
	uint8_t longer[512];

	for (int ioctl = 0; ioctl < VALID_IOCTLS; ioctl++) {
		unsigned long command;

		ASSERT_EQ(0, valid_call_init(self->fd, ioctl, &call));
		command = resized(call.command, sizeof(longer));
		memset(longer, 0, sizeof(longer));
		memcpy(longer, call.argument, _IOC_SIZE(call.command));

		longer[sizeof(longer) - 1] = 1;
		EXPECT_EQ(-E2BIG, raw_ioctl(self->fd, command, longer));
		longer[sizeof(longer) - 1] = 0;
		EXPECT_EQ(0, raw_ioctl(self->fd, command, longer));

		EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, command, (void *)UNMAPPED));
		EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, call.command, (void *)UNMAPPED));
	}
}

TEST_F(npu, shorter_argument_is_zero_extended)
{
	/* What each makes of an argument of no bytes. */
	static const int errors[VALID_IOCTLS] = {
		[DRM_NPU_BO_CREATE] = EINVAL,	     [DRM_NPU_BO_MMAP_OFFSET] = ENOENT,
		[DRM_NPU_MODEL_CREATE] = EOPNOTSUPP, [DRM_NPU_MODEL_DESTROY] = ENOENT,
		[DRM_NPU_SUBMIT] = EINVAL,	     [DRM_NPU_WAIT] = EINVAL,
	};
	struct drm_npu_reserve reserve = { .flags = 1, .pad = 1 };
	struct valid_call call;

	for (int ioctl = 0; ioctl < VALID_IOCTLS; ioctl++) {
		ASSERT_EQ(0, valid_call_init(self->fd, ioctl, &call));
		EXPECT_EQ(-errors[ioctl],
			  raw_ioctl(self->fd, resized(call.command, 0), call.argument));
	}

	EXPECT_EQ(0, raw_ioctl(self->fd, resized(DRM_IOCTL_NPU_RESERVE, sizeof(reserve.id)),
			       &reserve));
	EXPECT_NE(0, reserve.id);
	EXPECT_EQ(1, reserve.flags);
}

TEST_F(npu, longer_elements_must_end_in_zeroes)
{
	static const struct {
		enum drm_npu_ioctl_id ioctl;
		size_t offset;
	} arrays[] = {
		{ DRM_NPU_MODEL_CREATE, offsetof(struct valid_call, model_create.layers) },
		{ DRM_NPU_MODEL_CREATE, offsetof(struct valid_call, model_create.map) },
		{ DRM_NPU_SUBMIT, offsetof(struct valid_call, submit.requests) },
		{ DRM_NPU_SUBMIT, offsetof(struct valid_call, request.bindings) },
		{ DRM_NPU_SUBMIT, offsetof(struct valid_call, request.syncs) },
	};
	uint8_t longer[RAW_COPY_SLOTS][128];
	struct valid_call call;

	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
		struct drm_npu_array *array = (void *)&call + arrays[i].offset;
		uint8_t *last;

		ASSERT_EQ(0, valid_call_init(self->fd, arrays[i].ioctl, &call));
		memset(longer, 0, sizeof(longer));
		for (uint32_t k = 0; k < array->count; k++)
			memcpy(longer[k], (char *)array->pointer + k * array->stride,
			       array->stride);
		*array = RAW_ARRAY(longer, array->count);
		last = &longer[array->count - 1][sizeof(*longer) - 1];

		*last = 1;
		EXPECT_EQ(-E2BIG, valid_call_make(self->fd, &call));
		*last = 0;
		EXPECT_EQ(0, valid_call_make(self->fd, &call));
	}
}

TEST_F(npu, shorter_elements_are_zero_extended)
{
	const struct drm_npu_layer layer = { .id = 3, .status = UINT32_MAX };
	struct drm_npu_model_create model = raw_model_args("short", NULL, 0, 0);
	struct drm_npu_request request = { .model_id = self->empty, .flags = UINT32_MAX };
	struct drm_npu_submit submit = { .requests = RAW_ARRAY(&request, 1) };

	submit.requests.stride = offsetof(struct drm_npu_request, flags);
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_SUBMIT, &submit));
	EXPECT_EQ(DRM_NPU_STATUS_OK, raw_status(self->fd, request.id));

	model.layers = (struct drm_npu_array){ (uintptr_t)&layer, 1, sizeof(layer.id) };
	model.strings = (uintptr_t)"";
	model.strings_size = 1;
	EXPECT_NE(0, raw_model_create(self->fd, model));
}

TEST_F(npu, output_is_cut_or_padded_to_the_stride)
{
	static const struct {
		enum drm_npu_ioctl_id ioctl;
		size_t offset;
	} arrays[] = {
		{ DRM_NPU_QUERY, offsetof(struct valid_call, query.data) },
		{ DRM_NPU_WAIT, offsetof(struct valid_call, wait.results) },
	};
	struct valid_call call;
	uint8_t room[1024];

	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
		for (uint32_t stride = 16; stride < sizeof(room); stride += 512) {
			struct drm_npu_array *array = (void *)&call + arrays[i].offset;

			ASSERT_EQ(0, valid_call_init(self->fd, arrays[i].ioctl, &call));
			memset(room, 0xff, sizeof(room));
			*array = (struct drm_npu_array){ (uintptr_t)room, 1, stride };
			EXPECT_EQ(0, valid_call_make(self->fd, &call));
			EXPECT_EQ(0, room[stride - 1]);
			EXPECT_EQ(0xff, room[stride]);
		}
	}
}

TEST_F(npu, request_whose_id_cannot_be_written_is_not_accepted)
{
	struct drm_npu_request *request = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
					       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*request = raw_request(self->empty);
	ASSERT_EQ(0, mprotect(request, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, raw_submit_many(self->fd, request, 1));
	EXPECT_EQ(-ENOENT, raw_wait(self->fd, 0, NULL));
}

TEST_F(npu, high_priority_without_the_capability_is_eacces)
{
	struct drm_npu_request request = { .model_id = self->empty,
					   .priority = DRM_NPU_PRIORITY_HIGH };
	const cap_value_t nice = CAP_SYS_NICE;
	cap_t caps = cap_get_proc();

	ASSERT_EQ(0, cap_set_flag(caps, CAP_EFFECTIVE, 1, &nice, CAP_CLEAR) ?: cap_set_proc(caps));
	EXPECT_EQ(-EACCES, raw_submit_many(self->fd, &request, 1));
}

TEST_F(npu, wait_and_cancel_follow_the_life_of_a_request)
{
	uint64_t id = raw_hold(self->fd, raw_request(self->empty), 0);
	struct drm_npu_result result;

	EXPECT_EQ(-ETIME, raw_wait_many(self->fd, id, 0, &result, 1));
	EXPECT_EQ(-ETIME, raw_wait_many(self->fd, 0, raw_now() + RAW_MS, &result, 1));
	ASSERT_EQ(0, raw_release(self->fd));
	ASSERT_EQ(POLLIN, events_of(self->fd, PATIENCE_MS));
	EXPECT_EQ(-ENOENT, raw_cancel(self->fd, id));
	EXPECT_EQ(0, raw_wait(self->fd, id, NULL));
	EXPECT_EQ(-ENOENT, raw_wait(self->fd, id, NULL));
	EXPECT_EQ(-ENOENT, raw_wait(self->fd, 0, NULL));
}

TEST_F(npu, too_many_layers_of_one_task_is_e2big)
{
	struct drm_npu_map_entry map[DRM_NPU_MAX_TASK_LAYERS + 1];
	struct valid_call call;

	for (size_t i = 0; i < ARRAY_SIZE(map); i++)
		map[i] = (struct drm_npu_map_entry){ .layer = i, .weight = 1 };
	ASSERT_EQ(0, valid_call_init(self->fd, DRM_NPU_MODEL_CREATE, &call));
	call.model_create.map = RAW_ARRAY(map, ARRAY_SIZE(map));
	EXPECT_EQ(-E2BIG, valid_call_make(self->fd, &call));
	call.model_create.map.count--;
	EXPECT_EQ(0, valid_call_make(self->fd, &call));
}

TEST_F(npu, too_many_models_is_enospc)
{
	struct drm_npu_model_destroy destroy = { .id = self->empty };

	for (int i = 1; i < DRM_NPU_MAX_MODELS; i++)
		ASSERT_NE(0, raw_model_empty(self->fd));
	EXPECT_EQ(0, raw_model_empty(self->fd));
	EXPECT_EQ(ENOSPC, errno);
	ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_MODEL_DESTROY, &destroy));
	EXPECT_NE(0, raw_model_empty(self->fd));
}

TEST_F(npu, too_many_reserved_ids_is_enospc)
{
	struct drm_npu_request request = raw_request(self->empty);
	struct drm_npu_reserve reserve = {};

	for (int i = 0; i < DRM_NPU_MAX_RESERVED; i++)
		ASSERT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_RESERVE, &reserve));
	request.id = reserve.id;
	EXPECT_EQ(-ENOSPC, raw_ioctl(self->fd, DRM_IOCTL_NPU_RESERVE, &reserve));
	ASSERT_NE(0, raw_submit(self->fd, request));
	EXPECT_EQ(0, raw_ioctl(self->fd, DRM_IOCTL_NPU_RESERVE, &reserve));
}

TEST_F(npu, too_many_requests_is_ebusy)
{
	struct drm_npu_request request = raw_request(self->empty);

	ASSERT_NE(0, raw_hold(self->fd, request, 0));
	for (int i = 1; i < DRM_NPU_MAX_IN_FLIGHT; i++)
		ASSERT_NE(0, raw_submit_at(self->fd, self->empty, i % DRM_NPU_NR_PRIORITIES));
	EXPECT_EQ(-EBUSY, raw_submit_many(self->fd, &request, 1));
	EXPECT_NE(0, raw_submit(self->other, raw_request(self->other_empty)));
}

TEST_F(npu, drm_refuses_what_is_not_ours)
{
	struct drm_gem_close gem_close = { .handle = NO_HANDLE };
	uint64_t nothing = 0;

	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, DRM_IOWR(DRM_COMMAND_END - 1, uint64_t), &nothing));
	EXPECT_EQ(-ENOTTY, raw_ioctl(self->fd, _IOWR('x', DRM_COMMAND_BASE, uint64_t), &nothing));
	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, DRM_IOCTL_GEM_CLOSE, &gem_close));
	EXPECT_EQ(-ENOENT, raw_buffer_export(self->fd, NO_HANDLE));
	EXPECT_EQ(0, raw_buffer_import(self->fd, self->other));
	EXPECT_EQ(EINVAL, errno);
}

TEST_HARNESS_MAIN
