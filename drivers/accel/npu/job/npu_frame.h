/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_RECORDS_H
#define NPU_RECORDS_H

#include <linux/types.h>

struct npu_request;

/**
 * struct npu_records - Where the device writes a request's task records.
 * @address: The address for its descriptor.
 * @flags: NPU_HW_REQUEST_RECORDS and NPU_HW_REQUEST_DIRECT, as they apply.
 */
struct npu_records {
	u64 address;
	u32 flags;
};

void npu_records_map(struct npu_request *req);
void npu_records_unmap(struct npu_request *req);

#endif /* NPU_RECORDS_H */
