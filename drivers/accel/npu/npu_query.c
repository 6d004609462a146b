// SPDX-License-Identifier: GPL-2.0-only
/* DRM_IOCTL_NPU_QUERY. Nothing here touches a register, so it never wakes the device. */

#include <linux/pid.h>
#include <linux/slab.h>
#include <linux/units.h>

#include <drm/drm_file.h>

#include "npu_array.h"
#include "npu_builtin.h"
#include "npu_client.h"
#include "npu_device.h"
#include "npu_drv.h"
#include "npu_ioctl.h"

static int npu_query_reply(struct drm_npu_query *args, const void *elements, size_t size, u32 count)
{
	u32 i;
	int ret;

	for (i = 0; i < min(count, args->data.count); i++) {
		ret = npu_array_write(&args->data, i, elements + i * size, size);
		if (ret)
			return ret;
	}

	args->count = count;
	return 0;
}

static int npu_query_info(struct npu_device *ndev, struct drm_npu_query *args, u64 client_id)
{
	const struct npu_target *target = &ndev->jdev.identity.target;
	struct drm_npu_info info = {
		.state = npu_sched_state(ndev->jdev.sched),
		.index = ndev->drm.accel->index,
		.hw_version = ndev->jdev.identity.hw_version,
		.isa_version = ndev->jdev.identity.isa_version,
		.target = *target,
		.ops_per_second = 2ULL * target->mac_rows * target->mac_cols * target->clock_mhz *
				  HZ_PER_MHZ,
		.client_id = client_id,
		.nr_clients = READ_ONCE(ndev->clients.count),
		.nr_active = atomic_read(&ndev->jdev.source.nr_active),
	};

	return npu_query_reply(args, &info, sizeof(info), 1);
}

static int npu_query_totals(struct npu_device *ndev, struct drm_npu_query *args)
{
	struct drm_npu_totals totals = { .resets = atomic64_read(&ndev->jdev.source.resets) };

	totals.time_ns = npu_source_totals(&ndev->jdev.source, &totals.counters);
	return npu_query_reply(args, &totals, sizeof(totals), 1);
}

/* DRM follows a file to the process that last used it, and so does this. */
static bool npu_query_identity(struct npu_client *client, bool own, struct drm_npu_client *out)
{
	struct task_struct *task;
	struct pid *pid;
	bool visible;

	scoped_guard(rcu) {
		pid = get_pid(rcu_dereference(client->submitter.file->pid));
		task = pid_task(pid, PIDTYPE_TGID);
		if (task)
			get_task_comm(out->comm, task);
		else
			strscpy_pad(out->comm, client->submitter.comm);
	}

	out->client_id = client->submitter.file->client_id;
	out->pid = pid_vnr(pid);
	visible = own || npu_current_may_see(client->uid, pid);
	put_pid(pid);
	return visible;
}

static void npu_query_usage(struct npu_submitter *submitter, struct drm_npu_client *out)
{
	struct npu_usage usage;

	npu_results_usage(&submitter->results, &usage);
	out->total_requests = usage.accepted;
	out->active_requests = usage.in_flight;
	out->bytes_freed = READ_ONCE(submitter->vm.bytes_freed);
	out->bytes_allocated = max(READ_ONCE(submitter->vm.bytes_allocated), out->bytes_freed);

	if (!usage.in_flight)
		out->state = DRM_NPU_CLIENT_IDLE;
	else if (npu_sched_is_running(submitter->sched, submitter->queues))
		out->state = DRM_NPU_CLIENT_RUNNING;
	else
		out->state = DRM_NPU_CLIENT_QUEUED;
}

static int npu_query_clients(struct npu_device *ndev, struct drm_npu_query *args,
			     struct npu_client *caller)
{
	struct drm_npu_client *all __free(kvfree) = NULL;
	struct npu_client *client;
	u32 count = 0;

	scoped_guard(mutex, &ndev->clients.lock) {
		all = kvcalloc(ndev->clients.count, sizeof(*all), GFP_KERNEL_ACCOUNT);
		if (!all)
			return -ENOMEM;

		list_for_each_entry(client, &ndev->clients.list, node)
			if (npu_query_identity(client, client == caller, &all[count]))
				npu_query_usage(&client->submitter, &all[count++]);
	}

	return npu_query_reply(args, all, sizeof(*all), count);
}

int npu_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_device *ndev = to_npu_device(drm);
	struct drm_npu_query *args = data;
	int ret;

	ret = npu_array_check(&args->data, U32_MAX);
	if (ret)
		return npu_refuse(drm, ret, "query with a stride of %u", args->data.stride);

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return present;

	switch (args->type) {
	case DRM_NPU_QUERY_INFO:
		return npu_query_info(ndev, args, file->client_id);
	case DRM_NPU_QUERY_TOTALS:
		return npu_query_totals(ndev, args);
	case DRM_NPU_QUERY_CLIENTS:
		return npu_query_clients(ndev, args, npu_file_client(file));
	default:
		return npu_refuse(drm, -EINVAL, "unknown query %u", args->type);
	}
}
