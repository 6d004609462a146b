/* SPDX-License-Identifier: GPL-2.0-only */
/* What recovery may ask of the scheduler, whose state it does not see. */
#ifndef NPU_SCHED_CONTROL_H
#define NPU_SCHED_CONTROL_H

#include "npu_sched.h"

struct delayed_work;
struct workqueue_struct;

#define NPU_WATCHDOG_MS		50

enum npu_sched_mode {
	NPU_SCHED_OFF,		/* requests wait, and the registers are out of bounds */
	NPU_SCHED_ON,
	NPU_SCHED_STOPPING,	/* nothing more is issued */
	NPU_SCHED_RESETTING,	/* like OFF, on the way back to ON */
	NPU_SCHED_DEAD,		/* requests fail */
};

/* The caller serialises changes of the mode. */
enum npu_sched_mode npu_sched_mode(struct npu_sched *sched);
void npu_sched_set_mode(struct npu_sched *sched, enum npu_sched_mode mode);
void npu_sched_kill(struct npu_sched *sched, enum drm_npu_status status);

void npu_sched_set_watchdog(struct npu_sched *sched, struct workqueue_struct *wq,
			    struct delayed_work *watchdog);
bool npu_sched_look(struct npu_sched *sched);
void npu_sched_end_look(struct npu_sched *sched);
void npu_sched_fini(struct npu_sched *sched);

bool npu_sched_recall(struct npu_sched *sched);
u64 npu_sched_fail_issued(struct npu_sched *sched, enum drm_npu_status status,
			  struct drm_npu_coredump_request *dump);

#endif /* NPU_SCHED_CONTROL_H */
