/* SPDX-License-Identifier: GPL-2.0-only */
/* The calling task's user stack, by its frame pointers. perf's own walk is not exported. */
#ifndef NPU_USER_STACK_H
#define NPU_USER_STACK_H

#include <linux/compat.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#if defined(CONFIG_ARM64)
#include <asm/pointer_auth.h>
#define npu_frame_pointer(regs)		frame_pointer(regs)
#define npu_link_register(regs)		procedure_link_pointer(regs)
#define npu_return_address(signed_pc)	ptrauth_strip_user_insn_pac(signed_pc)
#else
#ifdef CONFIG_X86_64
#define npu_frame_pointer(regs)		frame_pointer(regs)
#else
#define npu_frame_pointer(regs)		0UL
#endif
#define npu_link_register(regs)		0UL
#define npu_return_address(pc)		(pc)
#endif

/* Returns the number of @frames, for which there is @room of at least two. Never sleeps. */
static inline unsigned int npu_walk_user_stack(struct pt_regs *regs, u64 *frames, unsigned int room)
{
	unsigned long at = npu_frame_pointer(regs);
	unsigned long link = npu_return_address(npu_link_register(regs));
	unsigned int count = 0;
	struct {
		unsigned long next;
		unsigned long caller;
	} frame;

	frames[count++] = instruction_pointer(regs);
	if (!current->mm || in_compat_syscall())
		return count;

	/* A system call's wrapper may have no frame, and then only this has its caller. */
	if (link)
		frames[count++] = link;

	while (count < room && !copy_from_user_nofault(&frame, (void __user *)at, sizeof(frame))) {
		if (npu_return_address(frame.caller) != link)
			frames[count++] = npu_return_address(frame.caller);
		link = 0;
		if (frame.next <= at)
			break;
		at = frame.next;
	}
	return count;
}

#endif /* NPU_USER_STACK_H */
