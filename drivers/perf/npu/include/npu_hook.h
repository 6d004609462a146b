/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_HOOK_H
#define NPU_HOOK_H

#include <linux/types.h>

/**
 * struct npu_hook - A probe on another subsystem's tracepoint.
 * @names: What the tracepoint is called, and what it was called in older kernels.
 * @probe: The function, whose first argument is unused.
 * @tracepoint: The tracepoint, while @probe is attached to it.
 */
struct npu_hook {
	const char *names[2];
	void *probe;
	struct tracepoint *tracepoint;
};

int npu_hooks_attach(struct npu_hook *hooks);
void npu_hooks_detach(struct npu_hook *hooks);

#endif /* NPU_HOOK_H */
