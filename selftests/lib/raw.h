/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The driver through bare ioctls, with no libnpu. Functions that return int
 * give 0 or a negative errno, unless said otherwise.
 */
#ifndef SELFTESTS_RAW_H
#define SELFTESTS_RAW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "npu_accel.h"
#include "npu_isa.h"
#include "npu_regs.h"

#define RAW_US	   1000ULL
#define RAW_MS	   1000000ULL
#define RAW_SECOND 1000000000ULL

/* How long a test waits for something that must happen. */
#define RAW_PATIENCE_NS (20 * RAW_SECOND)

#define RAW_ARRAY(elements, n) \
	((struct drm_npu_array){ (uintptr_t)(elements), (n), sizeof(*(elements)) })
#define RAW_COUNTER(holder, NAME) ((holder).counters.v[NPU_COUNTER_##NAME])

/* Poll @condition for up to RAW_PATIENCE_NS, and give its last value. */
#define RAW_EVENTUALLY(condition)                                     \
	({                                                            \
		uint64_t give_up_ = raw_now() + RAW_PATIENCE_NS;      \
		bool met_;                                            \
                                                                      \
		while (!(met_ = (condition)) && raw_now() < give_up_) \
			raw_sleep(2 * RAW_MS);                        \
		met_;                                                 \
	})

struct raw_buffer {
	uint32_t handle;
	size_t size;
	uint8_t *data;
};

uint64_t raw_now(void);
void raw_sleep(uint64_t ns);

/* Open the @nth device that is present, from 0, and return its descriptor. */
int raw_open(unsigned int nth);
/* Does not repeat a call that a signal interrupts. */
int raw_ioctl(int fd, unsigned long request, void *arg);

int raw_info(int fd, struct drm_npu_info *info);
int raw_totals(int fd, struct drm_npu_totals *totals);
/* The entry of the client @of, as @fd sees it. */
int raw_client(int fd, int of, struct drm_npu_client *client);
/* The number after "@key:" in the descriptor's fdinfo, with KiB and MiB multiplied out, or -1. */
int64_t raw_fdinfo(int fd, const char *key);

/* Make and map a buffer; raw_buffer_map() does the second half for a handle that exists. */
int raw_buffer_create(int fd, size_t size, struct raw_buffer *buffer);
int raw_buffer_map(int fd, struct raw_buffer *buffer);
int raw_buffer_destroy(int fd, struct raw_buffer *buffer);
/* Return a dma-buf, or a negative errno. */
int raw_buffer_export(int fd, uint32_t handle);
/* Return a handle, or 0 with errno set. */
uint32_t raw_buffer_import(int fd, int dmabuf);
struct drm_npu_binding raw_binding(const struct raw_buffer *buffer, enum drm_npu_role role);

/* The arguments for a model with no layers, to change before raw_model_create(). */
struct drm_npu_model_create raw_model_args(const char *name, const struct npu_task *tasks,
					   uint32_t nr_tasks, uint32_t sram_bytes);

/* These return the new model's ID, or 0 with errno set. */
uint64_t raw_model_create(int fd, struct drm_npu_model_create args);
uint64_t raw_model_empty(int fd);
/* Takes @us microseconds on the default target, in idle tasks of up to RAW_TASK_US. */
uint64_t raw_model_long(int fd, uint32_t us);
/* Takes ten seconds, for a test to stop. */
uint64_t raw_model_endless(int fd);
/*
 * Loads @bytes from RAW_SLOT_INPUT, idles for @us with them in SRAM, and stores
 * them to RAW_SLOT_OUTPUT.
 */
uint64_t raw_model_copy(int fd, uint32_t bytes, uint32_t us);

#define RAW_SLOT_INPUT	    NPU_SLOT_FIRST_IO
#define RAW_SLOT_OUTPUT	    (NPU_SLOT_FIRST_IO + 1)
#define RAW_COPY_SLOTS	    (RAW_SLOT_OUTPUT + 1)
#define RAW_TASK_US	    100
#define RAW_IDLE_SRAM_BYTES 1
#define RAW_ENDLESS_TASKS   10000

/*
 * A vector task of exactly @us * 1000 cycles on the default target that costs
 * the host almost nothing. It writes the byte of SRAM at @sram. @us is 1 to 500.
 */
void raw_task_init_idle(struct npu_task *task, uint32_t us, uint32_t sram);

/* A request of normal priority with no bindings. */
struct drm_npu_request raw_request(uint64_t model);
/* A request for raw_model_copy(), which fills in and points at @slots. */
struct drm_npu_request raw_copy_request(uint64_t model, const struct raw_buffer *input,
					const struct raw_buffer *output,
					struct drm_npu_binding slots[RAW_COPY_SLOTS]);

/* A request for raw_model_copy() and all that it needs. @request points into the structure. */
struct raw_copy {
	struct raw_buffer input;
	struct raw_buffer output;
	struct drm_npu_binding slots[RAW_COPY_SLOTS];
	struct drm_npu_request request;
};

/* The input gets bytes that are never 0, and that differ from call to call. */
int raw_copy_init(int fd, uint32_t bytes, uint32_t us, struct raw_copy *copy);
/* Whether the output equals the input. Zeroes the output for the next run. */
bool raw_copy_arrived(struct raw_copy *copy);

/* Return the request's ID, or 0 with errno set. */
uint64_t raw_submit(int fd, struct drm_npu_request request);
uint64_t raw_submit_at(int fd, uint64_t model, enum drm_npu_priority priority);
/* Return how many were accepted, or a negative errno. */
int raw_submit_many(int fd, struct drm_npu_request *requests, uint32_t count);

/* Collect request @id, or any if it is 0, within RAW_PATIENCE_NS. @result may be NULL. */
int raw_wait(int fd, uint64_t id, struct drm_npu_result *result);
/* Return how many results were collected, or a negative errno. */
int raw_wait_many(int fd, uint64_t id, uint64_t deadline_ns, struct drm_npu_result *results,
		  uint32_t count);
/* These return the request's &enum drm_npu_status, or a negative errno. */
int raw_status(int fd, uint64_t id);
int raw_run(int fd, struct drm_npu_request request, struct drm_npu_result *result);
/* Return how many were told to stop, or a negative errno. */
int raw_cancel(int fd, uint64_t id);

/* Wait until the device's tasks counter moves, and so a long request is under way. */
bool raw_wait_for_progress(int fd);

/* Return a new syncobj's handle, or 0. */
uint32_t raw_syncobj(int fd);
int raw_syncobj_wait(int fd, uint32_t handle, uint64_t point, uint64_t timeout_ns);
/* Return a sync file of a binary syncobj, or a negative errno. */
int raw_syncobj_export(int fd, uint32_t handle);
/* Return a new syncobj that holds the fence of @sync_file, or 0. */
uint32_t raw_syncobj_import(int fd, int sync_file);
/* 0 while the fence has not signalled, then 1 or its negative error. */
int raw_sync_file_status(int sync_file);

/* Small files such as those of sysfs. Reading strips the last newline. */
__attribute__((format(printf, 3, 4))) int raw_read_file(char *text, size_t size, const char *path,
							...);
__attribute__((format(printf, 2, 3))) int raw_write_file(const char *text, const char *path, ...);

/* Set a module parameter, and return its old value or a negative errno. */
long raw_set_parameter(const char *name, long value);

#define RAW_ADDRESS_SIZE 32

/* The device's name in /sys/bus/pci/devices. */
int raw_pci_address(int fd, char address[RAW_ADDRESS_SIZE]);

/* Arm a test hook for the next request to start; NPU_HOOK_NONE ends a hang. Needs root. */
int raw_hook(int fd, enum npu_hook hook, uint32_t argument);

/*
 * Submit @request to an idle device, which stands still before its task @task until raw_release()
 * or the watchdog. Return the request's ID, or 0.
 */
uint64_t raw_hold(int fd, struct drm_npu_request request, uint32_t task);
int raw_release(int fd);

/* Bind the driver to the device at @address, or unbind it. */
int raw_bind(const char *address, bool bind);
/* Wait for the device at @address to have a node, and return a descriptor of it. */
int raw_open_address(const char *address);

#endif /* SELFTESTS_RAW_H */
