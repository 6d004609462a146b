/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the core needs from whatever it is built into. */
#ifndef NPU_CORE_HOST_H
#define NPU_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "npu_regs.h"

struct npu_host {
	void *opaque;
	/* Move bytes at a bus address; false if that is not all RAM. Any thread may call. */
	bool (*dma)(void *opaque, uint64_t address, void *data, size_t size, bool write);
	/* Raise the interrupt. Called with the core's lock held, as are the rest. */
	void (*interrupt)(void *opaque);
	void (*guest_error)(void *opaque, const char *what, uint32_t value);
	/* For tracing; each may be NULL. */
	void (*started)(void *opaque, unsigned int ring, const struct npu_hw_request *request);
	void (*completed)(void *opaque, const struct npu_hw_completion *completion);
};

#endif /* NPU_CORE_HOST_H */
