// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: fuzz_ioctls SEED SECONDS
 *
 * Threads make calls on shared clients. A call is built to be valid, from objects that earlier
 * calls made, and then each of its fields has a small chance of being spoilt. The seed fixes each
 * thread's choices, but not how the threads interleave.
 *
 * It fails on an errno that the manual does not give, a result that cannot be, a reset, or a request
 * that was accepted and not counted exactly once. The lab fails it on a kernel warning.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "npu_tenant.h"
#include "random_task.h"
#include "raw.h"
#include "util.h"

#define NR_THREADS 3
#define NR_DEVICES 2
#define NR_CLIENTS 3
#define POOL_SIZE  4
#define MAX_ITEMS  8 /* in an array */
#define PAGE	   4096
#define AREA_SIZE  (4 * PAGE)
#define NR_AREAS   (2 + 2 * MAX_ITEMS)

/* However slow the machine, a run makes this many calls, so that each kind succeeds. */
#define LEAST_CALLS 2000

enum kind {
	BUFFER,
	MODEL,
	SYNCOBJ,
	RESERVED,
	REQUEST,
	NR_KINDS
};

/* Threads race for these on purpose: a name may have gone stale by the time it is used. */
static struct client {
	int fd;
	_Atomic uint64_t pools[NR_KINDS][POOL_SIZE];
} clients[NR_CLIENTS];

static _Atomic uint64_t nr_calls, nr_accepted, nr_results[DRM_NPU_NR_STATUSES];
static uint64_t end_ns;

static __thread unsigned short seed[3];
static __thread uint8_t *areas;
static __thread unsigned int next_area;

static uint32_t below(uint32_t limit)
{
	return nrand48(seed) % limit;
}

static bool one_in(uint32_t n)
{
	return !below(n);
}

/* Sizes in between these would be valid, and only slow. */
static uint64_t spoil(uint64_t value)
{
	static const uint64_t edges[] = { 0,
					  1,
					  64,
					  255,
					  256,
					  257,
					  1024,
					  1025,
					  PAGE,
					  PAGE + 1,
					  65536,
					  65537,
					  (1U << 31) + 1,
					  UINT32_MAX,
					  (1ULL << 32) + 1,
					  INT64_MAX,
					  UINT64_MAX };

	if (!one_in(100))
		return value;
	if (one_in(2))
		return edges[below(ARRAY_SIZE(edges))];
	return one_in(2) ? value + below(3) - 1 : value ^ 1ULL << below(16);
}

static uint64_t pick(struct client *client, enum kind kind)
{
	if (one_in(100))
		client = &clients[below(NR_CLIENTS)];
	return spoil(client->pools[kind][below(POOL_SIZE)]);
}

/* Returns the name that @name takes the place of, or 0. */
static uint64_t keep(struct client *client, enum kind kind, uint64_t name)
{
	_Atomic uint64_t *pool = client->pools[kind];
	uint32_t place = below(POOL_SIZE);

	for (uint32_t i = 0; i < POOL_SIZE; i++) {
		if (pool[i] == name)
			return 0;
		if (!pool[i])
			place = i;
	}
	return atomic_exchange(&pool[place], name);
}

/* Zeroed memory that ends at an unmapped page, so that no spoilt count reaches anything of ours. */
static void *place(size_t size)
{
	uint8_t *end = areas + next_area++ % NR_AREAS * (AREA_SIZE + PAGE) + AREA_SIZE;

	return memset(end - size, 0, size);
}

static uint64_t spoil_pointer(const void *pointer)
{
	const uint64_t bad[] = { 0, (uintptr_t)pointer + 1, (uintptr_t)pointer | (PAGE - 1),
				 0xffffffff81000000, UINT64_MAX };

	return one_in(100) ? bad[below(ARRAY_SIZE(bad))] : (uintptr_t)pointer;
}

/* Lay out @elements, or room for them if that is NULL, as an older or a newer caller might. */
static struct drm_npu_array array(const void *elements, uint32_t count, uint32_t size)
{
	uint32_t stride = one_in(16) ? size - 8 + 8 * below(4) : size;
	uint8_t *copy = place(count * stride);

	for (uint32_t i = 0; elements && i < count; i++)
		memcpy(copy + i * stride, elements + i * size, MIN(size, stride));
	if (count && one_in(100))
		copy[below(count * stride)] ^= 1 << below(8);
	return (struct drm_npu_array){ spoil_pointer(copy), spoil(count), spoil(stride) };
}

/* Make the call, now and then with a longer argument. */
static int call(struct client *client, unsigned long command, void *args)
{
	size_t size = _IOC_SIZE(command), extra = one_in(32) ? 8 * below(64) : 0;
	uint8_t *copy = memcpy(place(size + extra), args, size);
	int ret;

	if (extra && one_in(2))
		copy[size + below(extra)] = 1;
	ret = raw_ioctl(client->fd, command + (extra << _IOC_SIZESHIFT), copy);
	memcpy(args, copy, size);
	return ret;
}

static int do_query(struct client *client)
{
	struct drm_npu_query args = { .type = spoil(below(3)),
				      .data = array(NULL, below(MAX_ITEMS), 16 << below(5)) };

	raw_fdinfo(client->fd, "drm-engine-npu");
	return call(client, DRM_IOCTL_NPU_QUERY, &args);
}

static int do_sources(struct client *client)
{
	struct drm_npu_sources args = { .devices = spoil(0),
					.sources = array(NULL, below(MAX_ITEMS), 16 << below(7)),
					.flags = spoil(0) };

	return call(client, DRM_IOCTL_NPU_SOURCES, &args);
}

static void keep_buffer(struct client *client, uint32_t handle)
{
	struct drm_gem_close old = { .handle = keep(client, BUFFER, handle) };

	raw_ioctl(client->fd, DRM_IOCTL_GEM_CLOSE, &old);
}

static int do_buffer(struct client *client)
{
	struct drm_npu_bo_create args = { .size = spoil(1 + below(8 * PAGE)), .flags = spoil(0) };
	int ret = call(client, DRM_IOCTL_NPU_BO_CREATE, &args);

	if (!ret)
		keep_buffer(client, args.handle);
	return ret;
}

static int do_map(struct client *client)
{
	struct drm_npu_bo_mmap_offset args = { .handle = pick(client, BUFFER), .pad = spoil(0) };
	int ret = call(client, DRM_IOCTL_NPU_BO_MMAP_OFFSET, &args);
	size_t size = PAGE << below(3);
	uint8_t *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, client->fd,
			     args.offset);

	if (data != MAP_FAILED) {
		memset(data, below(256), size);
		munmap(data, size);
	}
	return ret;
}

static int do_share(struct client *client)
{
	int dmabuf = raw_buffer_export(client->fd, pick(client, BUFFER)), ret;
	struct client *importer = &clients[below(NR_CLIENTS)];
	uint32_t handle;

	if (dmabuf < 0)
		return dmabuf;
	handle = raw_buffer_import(importer->fd, dmabuf);
	ret = handle ? 0 : -errno;
	close(dmabuf);
	if (handle)
		keep_buffer(importer, handle);
	return ret;
}

/* Returns the SRAM that the task needs. */
static uint32_t make_task(struct npu_task *task, uint32_t index)
{
	struct random_task made = { .sram_bytes = PAGE };

	if (one_in(2))
		raw_task_init_idle(&made.task, 1 + below(300), 0);
	else if (one_in(2))
		npu_task_init_dma(&made.task, NPU_OPCODE_LOAD + below(2), spoil(1 + below(2)),
				  spoil(0), spoil(0), spoil(1 + below(256)));
	else
		random_task_make(&made, NPU_OPCODE_CONV + below(NPU_NR_OPCODES - NPU_OPCODE_CONV),
				 seed);
	*task = made.task;
	task->after[below(NPU_TASK_DEPS)] = spoil(below(index + 1));
	return made.sram_bytes;
}

static int do_model(struct client *client)
{
	static const char strings[] = "a\0\"\n\033[m\0CONV_2D\0\377";
	struct drm_npu_model_create args = raw_model_args("fuzz", NULL, 0, 0);
	uint32_t nr_tasks = below(MAX_ITEMS), nr_layers = below(4);
	struct drm_npu_map_entry map[MAX_ITEMS];
	struct drm_npu_layer layers[MAX_ITEMS];
	struct npu_task tasks[MAX_ITEMS];
	struct drm_npu_model_destroy old;
	int ret;

	for (uint32_t i = 0; i < nr_tasks; i++) {
		uint32_t needed = make_task(&tasks[i], i);

		args.sram_bytes = MAX(args.sram_bytes, needed);
		map[i] = (struct drm_npu_map_entry){ spoil(i), spoil(below(5)),
						     spoil(1 + below(9)) };
	}
	for (uint32_t i = 0; i < nr_layers; i++)
		layers[i] = (struct drm_npu_layer){
			spoil(i), spoil(below(3)), spoil(below(sizeof(strings))), 8, 0, spoil(2)
		};

	args.tasks = array(tasks, nr_tasks, sizeof(*tasks));
	args.layers = array(layers, nr_layers, sizeof(*layers));
	args.map = array(map, below(nr_tasks + 1), sizeof(*map));
	args.strings = spoil_pointer(memcpy(place(sizeof(strings)), strings, sizeof(strings)));
	args.strings_size = spoil(sizeof(strings));
	args.sram_bytes = spoil(args.sram_bytes);
	args.isa_version = spoil(args.isa_version);
	args.flags = spoil(0);
	memset(args.name, 1 + below(255), below(DRM_NPU_NAME_SIZE + 1));

	ret = call(client, DRM_IOCTL_NPU_MODEL_CREATE, &args);
	if (!ret) {
		old.id = keep(client, MODEL, args.id);
		raw_ioctl(client->fd, DRM_IOCTL_NPU_MODEL_DESTROY, &old);
	}
	return ret;
}

static struct drm_npu_request make_request(struct client *client)
{
	uint32_t nr_slots = one_in(4) ? below(MAX_ITEMS) : 3, nr_syncs = one_in(2) ? below(4) : 0;
	struct drm_npu_binding slots[MAX_ITEMS];
	struct drm_npu_sync syncs[MAX_ITEMS];

	for (uint32_t i = 0; i < nr_slots; i++)
		slots[i] = (struct drm_npu_binding){ pick(client, BUFFER),
						     spoil(one_in(4) ? below(DRM_NPU_NR_ROLES) :
								       DRM_NPU_ROLE_SCRATCH),
						     spoil(below(PAGE / 2)), spoil(PAGE / 2) };
	for (uint32_t i = 0; i < nr_syncs; i++)
		syncs[i] = (struct drm_npu_sync){ pick(client, SYNCOBJ), spoil(below(2)),
						  spoil(one_in(3) ? below(8) : 0) };

	return (struct drm_npu_request){
		.id = one_in(16) ? pick(client, RESERVED) : 0,
		.model_id = pick(client, MODEL),
		.bindings = array(slots, nr_slots, sizeof(*slots)),
		.syncs = array(syncs, nr_syncs, sizeof(*syncs)),
		.deadline_ns = spoil(one_in(6) ? raw_now() + below(2 * RAW_MS) : 0),
		.range = spoil(0),
		.step = spoil(0),
		.priority = spoil(below(DRM_NPU_NR_PRIORITIES)),
		.flags = spoil(below(2)),
	};
}

static int do_submit(struct client *client)
{
	struct drm_npu_request requests[MAX_ITEMS];
	struct drm_npu_submit args = { .flags = spoil(0) };
	uint32_t count = 1 + below(MAX_ITEMS);
	uint64_t id;
	int ret;

	for (uint32_t i = 0; i < count; i++)
		requests[i] = make_request(client);
	args.requests = array(requests, count, sizeof(*requests));
	ret = call(client, DRM_IOCTL_NPU_SUBMIT, &args);
	if (!ret != !!args.submitted || args.submitted > args.requests.count)
		errx(1, "submit gave %d and took %u requests", ret, args.submitted);
	if (!ret) {
		nr_accepted += args.submitted;
		memcpy(&id, (void *)args.requests.pointer, sizeof(id));
		keep(client, REQUEST, id);
	}
	return ret;
}

static void check_result(const struct drm_npu_result *result)
{
	if (!result->id ||
	    (result->status > DRM_NPU_STATUS_DEADLINE &&
	     result->status != DRM_NPU_STATUS_DEPENDENCY) ||
	    !result->fault != (result->status != DRM_NPU_STATUS_FAULT) ||
	    result->submit_ns > result->queued_ns || result->queued_ns > result->start_ns ||
	    RAW_COUNTER(*result, BUSY_NS) + result->start_ns > result->end_ns ||
	    RAW_COUNTER(*result, REQUESTS) != 1 || RAW_COUNTER(*result, ERRORS) != !!result->status)
		errx(1, "request %llu has an impossible result, with status %u", result->id,
		     result->status);
	nr_results[result->status]++;
}

static int do_wait(struct client *client)
{
	struct drm_npu_wait args = {
		.id = one_in(3) ? pick(client, REQUEST) : 0,
		.deadline_ns = spoil(one_in(2) ? raw_now() + below(RAW_MS) : 0),
		.results = array(NULL, 1 + below(MAX_ITEMS), sizeof(struct drm_npu_result)),
		.flags = spoil(0),
	};
	int ret = call(client, DRM_IOCTL_NPU_WAIT, &args);
	struct drm_npu_result result;

	for (uint32_t i = 0; i < args.count && args.results.stride >= sizeof(result); i++) {
		memcpy(&result, (void *)args.results.pointer + i * args.results.stride,
		       sizeof(result));
		check_result(&result);
	}
	return ret;
}

static int do_cancel(struct client *client)
{
	struct drm_npu_cancel args = { .id = one_in(4) ? 0 : pick(client, REQUEST),
				       .flags = spoil(0) };

	return call(client, DRM_IOCTL_NPU_CANCEL, &args);
}

static int do_reserve(struct client *client)
{
	struct drm_npu_reserve args = { .flags = spoil(0), .pad = spoil(0) };
	int ret = call(client, DRM_IOCTL_NPU_RESERVE, &args);

	if (!ret)
		keep(client, RESERVED, args.id);
	return ret;
}

/* Make a syncobj that has signalled, or share one with a client that may be of another device. */
static int do_syncobj(struct client *client)
{
	struct drm_syncobj_create create = { .flags = DRM_SYNCOBJ_CREATE_SIGNALED };
	struct drm_syncobj_handle share = { .handle = pick(&clients[below(NR_CLIENTS)], SYNCOBJ) };
	struct drm_syncobj_destroy old = {};
	int ret;

	if (one_in(2) &&
	    !raw_ioctl(clients[below(NR_CLIENTS)].fd, DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &share)) {
		ret = raw_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &share);
		close(share.fd);
		create.handle = share.handle;
	} else {
		ret = raw_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_CREATE, &create);
	}
	old.handle = keep(client, SYNCOBJ, create.handle);
	raw_ioctl(client->fd, DRM_IOCTL_SYNCOBJ_DESTROY, &old);
	return ret;
}

static int do_lookup(struct client *client)
{
	uint32_t size = below(AREA_SIZE / 4);
	struct drm_npu_log_lookup args = { pick(client, REQUEST), spoil_pointer(place(size)),
					   spoil(size), spoil(below(4)) };

	return call(client, DRM_IOCTL_NPU_LOG_LOOKUP, &args);
}

static int do_read_log(struct client *client)
{
	struct drm_npu_log_open args = { .flags = spoil(below(128)),
					 .pid = spoil(below(2) * getpid()),
					 .cgroup_id = spoil(0),
					 .devices = spoil(0),
					 .latency_ms = spoil(0) };
	uint32_t size = below(AREA_SIZE);
	int ret;

	args.flags |= DRM_NPU_LOG_NONBLOCK;
	ret = call(client, DRM_IOCTL_NPU_LOG_OPEN, &args);
	if (ret)
		return ret;
	if (one_in(2))
		ioctl(args.fd, NPU_READER_IOCTL_STOP);
	ret = read(args.fd, (void *)spoil_pointer(place(size)), size) < 0 ? -errno : 0;
	close(args.fd);
	return ret;
}

static int do_annotate(struct client *client)
{
	struct drm_npu_annotate_open args = { .flags = spoil(0) };
	struct {
		struct drm_npu_annotation note;
		char text[8];
	} notes[MAX_ITEMS];
	uint32_t count = 1 + below(MAX_ITEMS);
	int ret = call(client, DRM_IOCTL_NPU_ANNOTATE_OPEN, &args);

	if (ret)
		return ret;
	for (uint32_t i = 0; i < count; i++) {
		notes[i].note = (struct drm_npu_annotation){
			spoil(sizeof(*notes)), spoil(1 + below(5)), spoil(1), spoil(0), spoil(1),
			.reserved = spoil(0)
		};
		memset(notes[i].text, 0, sizeof(notes[i].text));
		memset(notes[i].text, 1 + below(255), spoil(3) % (sizeof(notes[i].text) + 1));
	}
	ret = write(args.fd, (void *)array(notes, count, sizeof(*notes)).pointer,
		    spoil(count * sizeof(*notes))) < 0 ?
		      -errno :
		      0;
	close(args.fd);
	return ret;
}

static int do_list(struct client *client)
{
	uint32_t size = below(AREA_SIZE / 4);
	struct drm_npu_listing args = { spoil(0), spoil_pointer(place(size)), spoil(size),
					spoil(0) };

	return call(client, one_in(4) ? DRM_IOCTL_NPU_LIMITS : DRM_IOCTL_NPU_ACCOUNTS, &args);
}

/* Close the client under the other threads' calls, and put a new one in its place. */
static int do_reopen(struct client *client)
{
	int fd = raw_open((client - clients) % NR_DEVICES);

	if (fd < 0 || dup2(fd, client->fd) < 0)
		errx(1, "cannot open a device");
	close(fd);
	for (int i = 0; i < NR_KINDS * POOL_SIZE; i++)
		client->pools[i / POOL_SIZE][i % POOL_SIZE] = 0;
	for (int i = 0; i < 3 * POOL_SIZE; i++) {
		do_buffer(client);
		do_model(client);
		do_syncobj(client);
	}
	return 0;
}

#define MAX_ERRNOS 8

static struct operation {
	const char *name;
	int (*run)(struct client *client);
	unsigned int weight;
	int errnos[MAX_ERRNOS]; /* besides EINVAL and E2BIG */
	_Atomic uint64_t done;
	_Atomic uint64_t refused;
} operations[] = {
	{ "query", do_query, 30, { EFAULT } },
	{ "sources", do_sources, 20, { EFAULT } },
	{ "buffer", do_buffer, 30 },
	{ "map", do_map, 20, { ENOENT } },
	{ "share", do_share, 20, { ENOENT } },
	{ "model", do_model, 80, { EFAULT, EOPNOTSUPP, ENOSPC } },
	{ "submit", do_submit, 400, { EFAULT, ENOENT, EBUSY } },
	{ "wait", do_wait, 200, { EFAULT, ENOENT, ETIME } },
	{ "cancel", do_cancel, 40, { ENOENT } },
	{ "reserve", do_reserve, 30, { ENOSPC } },
	{ "syncobj", do_syncobj, 40 },
	{ "lookup", do_lookup, 40, { EFAULT, ENOENT, EINPROGRESS, ESTALE, EMSGSIZE } },
	{ "read_log", do_read_log, 30, { EFAULT, ESRCH, ENOENT, EAGAIN, EMSGSIZE } },
	{ "annotate", do_annotate, 20, { EFAULT, EAGAIN } },
	{ "list", do_list, 20, { EFAULT, EMSGSIZE } },
	{ "reopen", do_reopen, 3 },
};

static struct operation *choose(void)
{
	struct operation *operation = operations;
	unsigned int total = 0, ticket;

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		total += operations[i].weight;
	for (ticket = below(total); ticket >= operation->weight; operation++)
		ticket -= operation->weight;
	return operation;
}

static void note(struct operation *operation, int ret)
{
	bool known = !ret || ret == -EINVAL || ret == -E2BIG;

	for (int i = 0; i < MAX_ERRNOS; i++)
		known |= ret == -operation->errnos[i];
	if (!known)
		errx(1, "%s gave %s", operation->name, strerrorname_np(-ret));
	if (ret)
		operation->refused++;
	else
		operation->done++;
}

static void *fuzz(void *arg)
{
	uint64_t number = *(uint64_t *)arg * 0x9e3779b97f4a7c15;

	memcpy(seed, &number, sizeof(seed));
	areas = mmap(NULL, NR_AREAS * (AREA_SIZE + PAGE), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	for (int i = 0; i < NR_AREAS; i++) {
		if (mprotect(areas + i * (AREA_SIZE + PAGE), AREA_SIZE, PROT_READ | PROT_WRITE))
			err(1, "mprotect");
	}

	do_reopen(&clients[*(uint64_t *)arg % NR_CLIENTS]);
	while (nr_calls++ < LEAST_CALLS || raw_now() < end_ns) {
		struct operation *operation = choose();

		note(operation, operation->run(&clients[below(NR_CLIENTS)]));
	}
	return NULL;
}

/* Add the devices' requests and resets, times @sign, to the sums. */
static void tally(int64_t sign, int64_t *requests, int64_t *resets)
{
	for (int i = 0; i < NR_DEVICES; i++) {
		struct drm_npu_totals totals;
		struct raw_copy copy;
		int fd = raw_open(i);

		if (raw_totals(fd, &totals) || raw_copy_init(fd, PAGE, 0, &copy) ||
		    raw_run(fd, copy.request, NULL) || !raw_copy_arrived(&copy))
			errx(1, "device %d of %d does not work", i, NR_DEVICES);
		*requests += sign * (RAW_COUNTER(totals, REQUESTS) + (sign < 0));
		*resets += sign * totals.resets;
		close(fd);
	}
}

#define STATUS_NAME(name, NAME) #name,

static bool report(void)
{
	static const char *const statuses[] = { DRM_NPU_STATUSES(STATUS_NAME) };
	bool complete = true;

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		printf("%-10s %8lu done %8lu refused\n", operations[i].name, operations[i].done,
		       operations[i].refused);
		complete &= operations[i].done > 0;
	}
	for (int i = 0; i < DRM_NPU_NR_STATUSES; i++) {
		if (nr_results[i])
			printf("%-10s %8lu results\n", statuses[i], nr_results[i]);
	}
	printf("Done %lu calls and %lu requests\n", nr_calls - NR_THREADS, nr_accepted);
	return complete && nr_results[DRM_NPU_STATUS_OK] && nr_results[DRM_NPU_STATUS_FAULT];
}

int main(int argc, char **argv)
{
	int64_t requests = 0, resets = 0;
	pthread_t threads[NR_THREADS];
	uint64_t seeds[NR_THREADS];

	if (argc != 3)
		errx(2, "usage: fuzz_ioctls SEED SECONDS");

	tally(-1, &requests, &resets);
	for (int i = 0; i < NR_CLIENTS; i++)
		clients[i].fd = raw_open(i % NR_DEVICES);
	end_ns = raw_now() + strtoull(argv[2], NULL, 10) * RAW_SECOND;
	for (int i = 0; i < NR_THREADS; i++) {
		seeds[i] = strtoull(argv[1], NULL, 10) * NR_THREADS + i;
		if (pthread_create(&threads[i], NULL, fuzz, &seeds[i]))
			errx(1, "cannot start a thread");
	}
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < NR_CLIENTS; i++)
		close(clients[i].fd);

	tally(1, &requests, &resets);
	if (!report())
		errx(1, "a kind of call never succeeded");
	if (requests != nr_accepted || resets)
		errx(1, "the devices counted %ld requests and %ld resets", requests, resets);
	return 0;
}
