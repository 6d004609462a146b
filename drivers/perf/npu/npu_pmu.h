/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_PMU_H
#define NPU_PMU_H

#include <linux/npu_source.h>

int npu_pmu_init(void);
void npu_pmu_exit(void);

int npu_pmu_prepare(struct npu_source_request *req, gfp_t gfp);
void npu_pmu_retire(struct npu_source_request *req, const u64 *cost);
void npu_pmu_collect(struct npu_source_request *req);
void npu_pmu_abandon(struct npu_source_request *req);
void npu_pmu_release(struct npu_source_request *req);

#endif /* NPU_PMU_H */
