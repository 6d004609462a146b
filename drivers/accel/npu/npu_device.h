/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_DEVICE_H
#define NPU_DEVICE_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include <drm/drm_device.h>

#include "npu_observe.h"
#include "npu_recovery.h"
#include "npu_rings.h"
#include "npu_sched.h"

struct pci_driver;

/**
 * struct npu_device - One NPU. It outlives its PCI device while files are open.
 * @drm: The DRM device.
 * @observed: Its identity and its totals.
 * @wq: Runs the watchdog and the clients' drm_sched instances.
 * @rings: The hardware.
 * @sched: Decides what goes into @rings.
 * @recovery: Starts, stops and watches the hardware.
 * @nr_active: Requests that have not yet retired.
 * @clients: Open files.
 * @clients.lock: Covers the list; taken before a client's lock.
 * @clients.list: Every &struct npu_client, oldest first.
 * @clients.count: Its length.
 * @bos: Buffers that are mapped for DMA.
 * @bos.lock: Held while one is unmapped.
 * @bos.xa: Every such &struct npu_bo, by its ID.
 */
struct npu_device {
	struct drm_device drm;
	struct npu_observed_device observed;
	struct workqueue_struct *wq;
	struct npu_rings rings;
	struct npu_sched sched;
	struct npu_recovery recovery;
	atomic_t nr_active;

	struct {
		struct mutex lock;
		struct list_head list;
		unsigned int count;
	} clients;

	struct {
		struct mutex lock;
		struct xarray xa;
	} bos;
};

static inline struct npu_device *to_npu_device(struct drm_device *drm)
{
	return container_of(drm, struct npu_device, drm);
}

static inline struct npu_device *npu_sched_device(struct npu_sched *sched)
{
	return container_of(sched, struct npu_device, sched);
}

static inline struct npu_rings *npu_sched_rings(struct npu_sched *sched)
{
	return &npu_sched_device(sched)->rings;
}

/* N of /dev/accel/accelN. */
static inline unsigned int npu_device_index(const struct npu_device *ndev)
{
	return ndev->observed.pmu.index;
}

extern struct pci_driver npu_pci_driver;

#endif /* NPU_DEVICE_H */
