/* SPDX-License-Identifier: MIT */
/* The kernel's switch for annotations, and the file that they are written to. */
#ifndef NPU_SWITCH_H
#define NPU_SWITCH_H

#include <npu/annotate.h>

#include "npu_log.h"

struct npu_device;

#define NPU_LOST_NAME "npu:lost"

#if defined(__x86_64__) || defined(__i386__)
#define NPU_SWITCH_PAGE_SIZE 4096
#else
#define NPU_SWITCH_PAGE_SIZE 65536
#endif

/*
 * The kernel's page is mapped over this variable, so that testing the switch needs no pointer.
 * Until the first call has looked for the driver it reads as on, which sends that call to the slow
 * path.
 */
extern union npu_switch_page {
	struct drm_npu_switch state;
	char bytes[NPU_SWITCH_PAGE_SIZE];
} npu_switch_page __attribute__((visibility("hidden")));

static inline bool npu_switch_maybe_on(void)
{
	return __builtin_expect(__atomic_load_n(&npu_switch_page.state.on, __ATOMIC_RELAXED), 0);
}

static inline uint32_t npu_switch_generation(void)
{
	return __atomic_load_n(&npu_switch_page.state.generation, __ATOMIC_ACQUIRE);
}

/* Look for the driver if no call has yet, and say whether somebody records. */
bool npu_switch_on(void);

/* Called with each device that is opened: the driver, or the right to it, may have come late. */
void npu_switch_attach(const struct npu_device *device);

/* Write annotations. Those that cannot be written are counted, by the kernel or by us. */
void npu_switch_write(const void *annotations, size_t size);

/* Differs for each annotation file that the process has had; 0 before the first. */
unsigned int npu_switch_attachment(void);

/* Sleep until the switch leaves @generation. False if the file has gone. */
bool npu_switch_wait(uint32_t generation);

/* Have the callbacks of npu_annotations_watch() follow a new file. */
void npu_watch_refresh(void);

#endif /* NPU_SWITCH_H */
