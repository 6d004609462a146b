/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_DEVICE_H
#define NPU_DEVICE_H

#include <linux/mutex.h>

#include <drm/drm_device.h>

#include "npu_recovery.h"
#include "npu_rings.h"
#include "npu_submitter.h"

struct pci_driver;

/**
 * struct npu_device - One NPU. It outlives its PCI device while files are open.
 * @drm: The DRM device.
 * @jdev: Its identity, buffers and scheduler, which its clients share.
 * @rings: The hardware.
 * @recovery: Starts, stops and watches the hardware.
 * @clients: Open files.
 * @clients.lock: Covers the list; taken before a client's lock.
 * @clients.list: Every &struct npu_client, oldest first.
 * @clients.count: The length of the list.
 */
struct npu_device {
	struct drm_device drm;
	struct npu_job_device jdev;
	struct npu_rings rings;
	struct npu_recovery *recovery;

	struct {
		struct mutex lock;
		struct list_head list;
		unsigned int count;
	} clients;
};

static inline struct npu_device *to_npu_device(struct drm_device *drm)
{
	return container_of(drm, struct npu_device, drm);
}

extern struct pci_driver npu_pci_driver;

#endif /* NPU_DEVICE_H */
