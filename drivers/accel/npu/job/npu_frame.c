// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Task records
 *
 * Task records are kept for every request by default, and few are ever read. So
 * the device writes them straight into the log's buffer, and the CPU does not
 * look at them until a reader does.
 *
 * They go through the request's frame and are copied if that buffer is not
 * contiguous, or if there is an IOMMU, whose flush would cost more than the copy.
 */

#include <linux/dma-mapping.h>
#include <linux/mm.h>

#include "npu_client.h"
#include "npu_device.h"
#include "npu_gem.h"
#include "npu_model.h"
#include "npu_request.h"

static size_t npu_records_size(const struct npu_request *req)
{
	return req->model->nr_tasks * sizeof(struct npu_task_record);
}

void npu_records_map(struct npu_request *req)
{
	struct device *dev = req->client->ndev->drm.dev;
	struct npu_records *records = &req->records;
	void *buffer = req->observed.tasks;

	if (!buffer)
		return;

	records->flags = NPU_HW_REQUEST_RECORDS;
	if (!is_vmalloc_addr(buffer) && !device_iommu_mapped(dev)) {
		records->address = dma_map_single_attrs(dev, buffer, npu_records_size(req),
							DMA_FROM_DEVICE, DMA_ATTR_NO_WARN);
		if (!dma_mapping_error(dev, records->address)) {
			records->flags |= NPU_HW_REQUEST_DIRECT;
			return;
		}
	}
	records->address = npu_mapping_address(req->frame->records);
}

/* Leave the records in the log's buffer, out of the device's reach. */
void npu_records_unmap(struct npu_request *req)
{
	u64 count = req->result.counters.v[NPU_COUNTER_TASKS];

	if (req->records.flags & NPU_HW_REQUEST_DIRECT)
		dma_unmap_single(req->client->ndev->drm.dev, req->records.address,
				 npu_records_size(req), DMA_FROM_DEVICE);
	else if (req->records.flags)
		memcpy(req->observed.tasks, req->frame->records->bo->vaddr,
		       count * sizeof(struct npu_task_record));
}
