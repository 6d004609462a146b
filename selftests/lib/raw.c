// SPDX-License-Identifier: GPL-2.0-only
#include "raw.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/sync_file.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "npu_timing.h"

#define DEFAULT_LANES 32
#define MAX_CLIENTS   256

uint64_t raw_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * RAW_SECOND + now.tv_nsec;
}

void raw_sleep(uint64_t ns)
{
	struct timespec time = { .tv_sec = (time_t)(ns / RAW_SECOND),
				 .tv_nsec = (long)(ns % RAW_SECOND) };

	while (nanosleep(&time, &time) && errno == EINTR)
		;
}

int raw_open(unsigned int nth)
{
	int fd = -ENOENT;
	glob_t nodes;

	if (glob("/dev/accel/accel*", 0, NULL, &nodes))
		return -ENOENT;
	if (nth < nodes.gl_pathc) {
		fd = open(nodes.gl_pathv[nth], O_RDWR | O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
	}
	globfree(&nodes);
	return fd;
}

int raw_ioctl(int fd, unsigned long request, void *arg)
{
	return ioctl(fd, request, arg) < 0 ? -errno : 0;
}

int raw_info(int fd, struct drm_npu_info *info)
{
	struct drm_npu_query query = { .type = DRM_NPU_QUERY_INFO, .data = RAW_ARRAY(info, 1) };

	memset(info, 0, sizeof(*info));
	return raw_ioctl(fd, DRM_IOCTL_NPU_QUERY, &query);
}

int raw_totals(int fd, struct drm_npu_totals *totals)
{
	struct drm_npu_query query = { .type = DRM_NPU_QUERY_TOTALS, .data = RAW_ARRAY(totals, 1) };

	memset(totals, 0, sizeof(*totals));
	return raw_ioctl(fd, DRM_IOCTL_NPU_QUERY, &query);
}

int raw_client(int fd, int of, struct drm_npu_client *client)
{
	struct drm_npu_client all[MAX_CLIENTS] = {};
	struct drm_npu_query query = { .type = DRM_NPU_QUERY_CLIENTS,
				       .data = RAW_ARRAY(all, MAX_CLIENTS) };
	int64_t id = raw_fdinfo(of, "drm-client-id");
	int ret = raw_ioctl(fd, DRM_IOCTL_NPU_QUERY, &query);

	memset(client, 0, sizeof(*client));
	for (uint32_t i = 0; !ret && i < query.count && i < MAX_CLIENTS; i++) {
		if (all[i].client_id == (uint64_t)id) {
			*client = all[i];
			return 0;
		}
	}
	return ret ?: -ENOENT;
}

int64_t raw_fdinfo(int fd, const char *key)
{
	char text[2048], pattern[64], *at;
	int64_t value;

	snprintf(pattern, sizeof(pattern), "\n%s:", key);
	if (raw_read_file(text, sizeof(text), "/proc/self/fdinfo/%d", fd))
		return -1;
	at = strstr(text, pattern);
	if (!at)
		return -1;

	value = strtoll(at + strlen(pattern), &at, 10);
	if (!strncmp(at, " KiB", 4))
		return value << 10;
	return strncmp(at, " MiB", 4) ? value : value << 20;
}

int raw_buffer_map(int fd, struct raw_buffer *buffer)
{
	struct drm_npu_bo_mmap_offset args = { .handle = buffer->handle };
	int ret = raw_ioctl(fd, DRM_IOCTL_NPU_BO_MMAP_OFFSET, &args);

	if (ret)
		return ret;
	buffer->data = mmap64(NULL, buffer->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			      (off64_t)args.offset);
	return buffer->data == MAP_FAILED ? -errno : 0;
}

int raw_buffer_create(int fd, size_t size, struct raw_buffer *buffer)
{
	struct drm_npu_bo_create args = { .size = size };
	int ret = raw_ioctl(fd, DRM_IOCTL_NPU_BO_CREATE, &args);

	*buffer = (struct raw_buffer){ .handle = args.handle, .size = size, .data = MAP_FAILED };
	return ret ?: raw_buffer_map(fd, buffer);
}

int raw_buffer_destroy(int fd, struct raw_buffer *buffer)
{
	struct drm_gem_close args = { .handle = buffer->handle };

	munmap(buffer->data, buffer->size);
	return raw_ioctl(fd, DRM_IOCTL_GEM_CLOSE, &args);
}

int raw_buffer_export(int fd, uint32_t handle)
{
	struct drm_prime_handle args = { .handle = handle, .flags = DRM_CLOEXEC | DRM_RDWR };

	return raw_ioctl(fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args) ?: args.fd;
}

uint32_t raw_buffer_import(int fd, int dmabuf)
{
	struct drm_prime_handle args = { .fd = dmabuf };

	return raw_ioctl(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args) ? 0 : args.handle;
}

struct drm_npu_binding raw_binding(const struct raw_buffer *buffer, enum drm_npu_role role)
{
	return (struct drm_npu_binding){ .handle = buffer->handle,
					 .role = role,
					 .size = buffer->size };
}

struct drm_npu_model_create raw_model_args(const char *name, const struct npu_task *tasks,
					   uint32_t nr_tasks, uint32_t sram_bytes)
{
	struct drm_npu_model_create args = {
		.tasks = RAW_ARRAY(tasks, nr_tasks),
		.sram_bytes = sram_bytes,
		.isa_version = NPU_ISA_VERSION,
	};

	snprintf(args.name, sizeof(args.name), "%s", name);
	return args;
}

uint64_t raw_model_create(int fd, struct drm_npu_model_create args)
{
	return raw_ioctl(fd, DRM_IOCTL_NPU_MODEL_CREATE, &args) ? 0 : args.id;
}

uint64_t raw_model_empty(int fd)
{
	return raw_model_create(fd, raw_model_args("empty", NULL, 0, 0));
}

/* A pool over an input of no rows: every tap is charged for, and every tap is padding. */
void raw_task_init_idle(struct npu_task *task, uint32_t us, uint32_t sram)
{
	uint32_t lane_cycles = us * 1000 - NPU_VECTOR_SETUP_CYCLES;

	memset(task, 0, sizeof(*task));
	task->opcode = NPU_OPCODE_POOL_MAX;
	task->window = (struct npu_window){
		.out.addr = sram,
		.in_c = 1,
		.out_h = 1,
		.out_w = 1,
		.out_c = 1,
		.kernel_h = DEFAULT_LANES * 8,
		.kernel_w = lane_cycles / 8,
		.stride_h = 1,
		.stride_w = 1,
		.dilation_h = 1,
		.dilation_w = 1,
	};
}

static uint64_t create_idler(int fd, const char *name, uint32_t bytes, uint32_t us)
{
	struct npu_task *tasks = calloc(us / RAW_TASK_US + 3, sizeof(*tasks));
	uint32_t count = 0, step;
	uint64_t id;

	if (!tasks)
		return 0;

	if (bytes)
		npu_task_init_dma(&tasks[count++], NPU_OPCODE_LOAD, RAW_SLOT_INPUT, 0, 0, bytes);
	for (; us; us -= step) {
		step = us < RAW_TASK_US ? us : RAW_TASK_US;
		raw_task_init_idle(&tasks[count++], step, bytes);
	}
	if (bytes) {
		npu_task_init_dma(&tasks[count], NPU_OPCODE_STORE, RAW_SLOT_OUTPUT, 0, 0, bytes);
		tasks[count].after[0] = count;
		count++;
	}

	id = raw_model_create(fd, raw_model_args(name, tasks, count, bytes + RAW_IDLE_SRAM_BYTES));
	free(tasks);
	return id;
}

uint64_t raw_model_long(int fd, uint32_t us)
{
	return create_idler(fd, "long", 0, us);
}

uint64_t raw_model_endless(int fd)
{
	struct npu_task *tasks = calloc(RAW_ENDLESS_TASKS, sizeof(*tasks));
	uint64_t id;

	if (!tasks)
		return 0;

	/* A millisecond each. */
	raw_task_init_idle(&tasks[0], 500, 0);
	tasks[0].window.kernel_h *= 2;
	for (uint32_t i = 1; i < RAW_ENDLESS_TASKS; i++)
		tasks[i] = tasks[0];

	id = raw_model_create(fd, raw_model_args("endless", tasks, RAW_ENDLESS_TASKS,
						 RAW_IDLE_SRAM_BYTES));
	free(tasks);
	return id;
}

uint64_t raw_model_copy(int fd, uint32_t bytes, uint32_t us)
{
	return create_idler(fd, "copy", bytes, us);
}

struct drm_npu_request raw_request(uint64_t model)
{
	return (struct drm_npu_request){ .model_id = model, .priority = DRM_NPU_PRIORITY_NORMAL };
}

struct drm_npu_request raw_copy_request(uint64_t model, const struct raw_buffer *input,
					const struct raw_buffer *output,
					struct drm_npu_binding slots[RAW_COPY_SLOTS])
{
	struct drm_npu_request request = raw_request(model);

	memset(slots, 0, RAW_COPY_SLOTS * sizeof(*slots));
	slots[RAW_SLOT_INPUT] = raw_binding(input, DRM_NPU_ROLE_INPUT);
	slots[RAW_SLOT_OUTPUT] = raw_binding(output, DRM_NPU_ROLE_OUTPUT);
	request.bindings = RAW_ARRAY(slots, RAW_COPY_SLOTS);
	return request;
}

int raw_copy_init(int fd, uint32_t bytes, uint32_t us, struct raw_copy *copy)
{
	static unsigned int calls;
	uint64_t model = raw_model_copy(fd, bytes, us);
	int ret = model ? raw_buffer_create(fd, bytes, &copy->input) : -errno;

	if (!ret)
		ret = raw_buffer_create(fd, bytes, &copy->output);
	if (ret)
		return ret;

	calls++;
	for (uint32_t i = 0; i < bytes; i++)
		copy->input.data[i] = 1 + (i + calls) % 251;
	copy->request = raw_copy_request(model, &copy->input, &copy->output, copy->slots);
	return 0;
}

bool raw_copy_arrived(struct raw_copy *copy)
{
	bool same = !memcmp(copy->output.data, copy->input.data, copy->input.size);

	memset(copy->output.data, 0, copy->output.size);
	return same;
}

int raw_submit_many(int fd, struct drm_npu_request *requests, uint32_t count)
{
	struct drm_npu_submit args = { .requests = RAW_ARRAY(requests, count) };

	return raw_ioctl(fd, DRM_IOCTL_NPU_SUBMIT, &args) ?: (int)args.submitted;
}

uint64_t raw_submit(int fd, struct drm_npu_request request)
{
	return raw_submit_many(fd, &request, 1) == 1 ? request.id : 0;
}

uint64_t raw_submit_at(int fd, uint64_t model, enum drm_npu_priority priority)
{
	return raw_submit(fd, (struct drm_npu_request){ .model_id = model, .priority = priority });
}

int raw_wait_many(int fd, uint64_t id, uint64_t deadline_ns, struct drm_npu_result *results,
		  uint32_t count)
{
	struct drm_npu_wait args = {
		.id = id,
		.deadline_ns = deadline_ns,
		.results = RAW_ARRAY(results, count),
	};

	return raw_ioctl(fd, DRM_IOCTL_NPU_WAIT, &args) ?: (int)args.count;
}

int raw_wait(int fd, uint64_t id, struct drm_npu_result *result)
{
	uint64_t deadline_ns = raw_now() + RAW_PATIENCE_NS;
	struct drm_npu_result got = {};
	int ret;

	do {
		ret = raw_wait_many(fd, id, deadline_ns, &got, 1);
	} while (ret == -EINTR);

	if (result)
		*result = got;
	return ret < 0 ? ret : 0;
}

int raw_status(int fd, uint64_t id)
{
	struct drm_npu_result result;

	return raw_wait(fd, id, &result) ?: (int)result.status;
}

int raw_run(int fd, struct drm_npu_request request, struct drm_npu_result *result)
{
	struct drm_npu_result got = {};
	int ret = raw_submit_many(fd, &request, 1);

	if (ret > 0)
		ret = raw_wait(fd, request.id, &got);
	if (result)
		*result = got;
	return ret ?: (int)got.status;
}

int raw_cancel(int fd, uint64_t id)
{
	struct drm_npu_cancel args = { .id = id };

	return raw_ioctl(fd, DRM_IOCTL_NPU_CANCEL, &args) ?: (int)args.count;
}

bool raw_wait_for_progress(int fd)
{
	struct drm_npu_totals first, now;

	return !raw_totals(fd, &first) &&
	       RAW_EVENTUALLY(!raw_totals(fd, &now) &&
			      RAW_COUNTER(now, TASKS) > RAW_COUNTER(first, TASKS));
}

uint32_t raw_syncobj(int fd)
{
	struct drm_syncobj_create args = {};

	return raw_ioctl(fd, DRM_IOCTL_SYNCOBJ_CREATE, &args) ? 0 : args.handle;
}

int raw_syncobj_wait(int fd, uint32_t handle, uint64_t point, uint64_t timeout_ns)
{
	struct drm_syncobj_timeline_wait args = {
		.handles = (uintptr_t)&handle,
		.points = (uintptr_t)&point,
		.timeout_nsec = (int64_t)(raw_now() + timeout_ns),
		.count_handles = 1,
	};

	return raw_ioctl(fd, DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT, &args);
}

int raw_syncobj_export(int fd, uint32_t handle)
{
	struct drm_syncobj_handle args = {
		.handle = handle,
		.flags = DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
	};

	return raw_ioctl(fd, DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &args) ?: args.fd;
}

uint32_t raw_syncobj_import(int fd, int sync_file)
{
	struct drm_syncobj_handle args = {
		.handle = raw_syncobj(fd),
		.flags = DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
		.fd = sync_file,
	};

	return raw_ioctl(fd, DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &args) ? 0 : args.handle;
}

int raw_sync_file_status(int sync_file)
{
	struct sync_file_info info = {};

	return raw_ioctl(sync_file, SYNC_IOC_FILE_INFO, &info) ?: info.status;
}

__attribute__((format(printf, 2, 0))) static int open_path(int flags, const char *format,
							   va_list args)
{
	char path[PATH_MAX];
	int fd;

	vsnprintf(path, sizeof(path), format, args);
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int raw_read_file(char *text, size_t size, const char *path, ...)
{
	ssize_t length;
	va_list args;
	int fd, ret;

	text[0] = '\0';
	va_start(args, path);
	fd = open_path(O_RDONLY, path, args);
	va_end(args);
	if (fd < 0)
		return fd;

	length = read(fd, text, size - 1);
	ret = length < 0 ? -errno : 0;
	if (length > 0)
		text[length - (text[length - 1] == '\n')] = '\0';
	close(fd);
	return ret;
}

int raw_write_file(const char *text, const char *path, ...)
{
	va_list args;
	int fd, ret;

	va_start(args, path);
	fd = open_path(O_WRONLY, path, args);
	va_end(args);
	if (fd < 0)
		return fd;

	ret = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return ret;
}

long raw_set_parameter(const char *name, long value)
{
	char old[32], text[32];
	int ret;

	snprintf(text, sizeof(text), "%ld", value);
	ret = raw_read_file(old, sizeof(old), "/sys/module/npu/parameters/%s", name);
	if (!ret)
		ret = raw_write_file(text, "/sys/module/npu/parameters/%s", name);
	return ret ?: strtol(old, NULL, 10);
}

int raw_pci_address(int fd, char address[RAW_ADDRESS_SIZE])
{
	char link[64], path[PATH_MAX];
	struct stat node;

	address[0] = '\0';
	if (fstat(fd, &node))
		return -errno;

	snprintf(link, sizeof(link), "/sys/dev/char/%u:%u/device", major(node.st_rdev),
		 minor(node.st_rdev));
	if (!realpath(link, path))
		return -errno;

	snprintf(address, RAW_ADDRESS_SIZE, "%.*s", RAW_ADDRESS_SIZE - 1, basename(path));
	return 0;
}

int raw_hook(int fd, enum npu_hook hook, uint32_t argument)
{
	uint32_t value = hook | argument << NPU_HOOK_ARG_SHIFT;
	char address[RAW_ADDRESS_SIZE], path[PATH_MAX];
	int config, ret = raw_pci_address(fd, address);

	if (ret)
		return ret;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/config", address);
	config = open(path, O_WRONLY | O_CLOEXEC);
	if (config < 0)
		return -errno;

	ret = pwrite(config, &value, sizeof(value), NPU_PCI_HOOK) < 0 ? -errno : 0;
	close(config);
	return ret;
}

uint64_t raw_hold(int fd, struct drm_npu_request request, uint32_t task)
{
	struct drm_npu_client client;
	uint64_t id;

	if (raw_hook(fd, NPU_HOOK_HANG, task))
		return 0;
	id = raw_submit(fd, request);
	if (!id ||
	    !RAW_EVENTUALLY(!raw_client(fd, fd, &client) && client.state == DRM_NPU_CLIENT_RUNNING))
		return 0;
	return id;
}

int raw_release(int fd)
{
	return raw_hook(fd, NPU_HOOK_NONE, 0);
}

int raw_bind(const char *address, bool bind)
{
	return raw_write_file(address, "/sys/bus/pci/drivers/npu/%s", bind ? "bind" : "unbind");
}

static int try_address(const char *address)
{
	char found[RAW_ADDRESS_SIZE];
	int fd;

	for (unsigned int nth = 0; (fd = raw_open(nth)) >= 0; nth++) {
		if (!raw_pci_address(fd, found) && !strcmp(found, address))
			break;
		close(fd);
	}
	return fd;
}

int raw_open_address(const char *address)
{
	int fd;

	return RAW_EVENTUALLY((fd = try_address(address)) >= 0) ? fd : -ENOENT;
}
