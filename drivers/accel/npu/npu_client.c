// SPDX-License-Identifier: GPL-2.0-only
/* Open files: their beginning, their end and their fdinfo. */

#include <linux/cred.h>
#include <linux/slab.h>

#include <drm/drm_file.h>
#include <drm/drm_gem.h>

#include "npu_client.h"
#include "npu_compat.h"
#include "npu_device.h"
#include "npu_drv.h"
#include "npu_model.h"

int npu_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct npu_device *ndev = to_npu_device(drm);
	struct npu_client *client;
	unsigned int priority;
	int ret;

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return present;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return -ENOMEM;

	ret = npu_vm_init(&client->vm, ndev);
	if (ret) {
		kfree(client);
		return ret;
	}

	client->ndev = ndev;
	client->file = file;
	client->uid = current_euid();
	client->pid = task_tgid_nr(current);
	get_task_comm(client->comm, current->group_leader);
	npu_observe_client_init(&client->observed, file->client_id);
	npu_results_init(&client->results);
	mutex_init(&client->lock);
	xa_init_flags(&client->models, XA_FLAGS_ACCOUNT);
	xa_init_flags(&client->reserved, XA_FLAGS_ACCOUNT);
	for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++) {
		npu_queue_init(&client->queues[priority], priority);
		npu_timeline_init(&client->timelines[priority]);
	}
	file->driver_priv = client;

	guard(mutex)(&ndev->clients.lock);
	list_add_tail(&client->node, &ndev->clients.list);
	ndev->clients.count++;
	return 0;
}

/*
 * Stop the client's requests with @status and free its DMA memory. The wait is
 * for the tasks in flight, or for the watchdog if the device has hung.
 */
static void npu_client_shut_down(struct npu_client *client, enum drm_npu_status status)
{
	unsigned int priority;
	unsigned long id;
	void *entry;

	guard(mutex)(&client->lock);

	if (client->shut_down)
		return;
	client->shut_down = true;

	npu_sched_stop_client(&client->ndev->sched, client, status);
	npu_results_drain(client);

	for (priority = 0; priority < DRM_NPU_NR_PRIORITIES; priority++) {
		npu_timeline_fini(&client->timelines[priority]);
		npu_mapping_put(client->contexts[priority]);
	}
	xa_for_each(&client->reserved, id, entry)
		npu_log_unreserve_id(id);
	xa_destroy(&client->reserved);
	npu_models_destroy(client);
	npu_vm_shut_down(&client->vm);
}

void npu_clients_shut_down(struct npu_device *ndev)
{
	struct npu_client *client;

	guard(mutex)(&ndev->clients.lock);
	list_for_each_entry(client, &ndev->clients.list, node)
		npu_client_shut_down(client, DRM_NPU_STATUS_REMOVED);
}

void npu_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct npu_client *client = file->driver_priv;
	struct npu_device *ndev = client->ndev;

	npu_client_shut_down(client, DRM_NPU_STATUS_CANCELLED);

	scoped_guard(mutex, &ndev->clients.lock) {
		list_del(&client->node);
		ndev->clients.count--;
	}

	npu_results_fini(&client->results);
	npu_observe_client_fini(&client->observed);
	npu_vm_fini(&client->vm);
	mutex_destroy(&client->lock);
	kfree(client);
}

void npu_client_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct npu_client *client = file->driver_priv;
	struct npu_busy busy = npu_rings_read_busy(&client->ndev->rings, &client->busy);
	struct drm_memory_stats memory = {};

	drm_printf(p, "drm-engine-npu:\t%llu ns\n", busy.ns);
	drm_printf(p, "drm-cycles-npu:\t%llu\n", busy.cycles);
	drm_printf(p, "drm-maxfreq-npu:\t%u MHz\n", client->ndev->observed.target.clock_mhz);

	npu_vm_memory_stats(&client->vm, &memory);
	drm_print_memory_stats(p, &memory, NPU_MEMORY_STATUSES, "memory");
}
