// SPDX-License-Identifier: GPL-2.0-only
/* Open files: their beginning, their end and their fdinfo. */

#include <linux/cred.h>
#include <linux/slab.h>

#include <drm/drm_file.h>
#include <drm/drm_gem.h>

#include "npu_client.h"
#include "npu_compat.h"
#include "npu_device.h"
#include "npu_ioctl.h"

int npu_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct npu_device *ndev = to_npu_device(drm);
	struct npu_client *client;
	int ret;

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return present;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return -ENOMEM;

	ret = npu_submitter_init(&client->submitter, &ndev->jdev, file);
	if (ret) {
		kfree(client);
		return ret;
	}

	client->uid = current_euid();

	guard(mutex)(&ndev->clients.lock);
	list_add_tail(&client->node, &ndev->clients.list);
	ndev->clients.count++;
	return 0;
}

void npu_clients_shut_down(struct npu_device *ndev)
{
	struct npu_client *client;

	guard(mutex)(&ndev->clients.lock);
	list_for_each_entry(client, &ndev->clients.list, node)
		npu_submitter_shut_down(&client->submitter, DRM_NPU_STATUS_REMOVED);
}

void npu_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct npu_client *client = npu_file_client(file);
	struct npu_device *ndev = to_npu_device(drm);

	npu_submitter_shut_down(&client->submitter, DRM_NPU_STATUS_CANCELLED);

	scoped_guard(mutex, &ndev->clients.lock) {
		list_del(&client->node);
		ndev->clients.count--;
	}

	npu_submitter_fini(&client->submitter);
	kfree(client);
}

void npu_client_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct npu_submitter *submitter = npu_file_submitter(file);
	struct npu_device *ndev = to_npu_device(submitter->jdev->drm);
	struct npu_busy busy = npu_rings_read_busy(&ndev->rings, &submitter->busy);
	struct drm_memory_stats memory = {};

	drm_printf(p, "drm-engine-npu:\t%llu ns\n", busy.ns);
	drm_printf(p, "drm-cycles-npu:\t%llu\n", busy.cycles);
	drm_printf(p, "drm-maxfreq-npu:\t%u MHz\n", ndev->jdev.identity.target.clock_mhz);

	npu_vm_memory_stats(&submitter->vm, &memory);
	drm_print_memory_stats(p, &memory, NPU_MEMORY_STATUSES, "memory");
}
