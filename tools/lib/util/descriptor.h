/* SPDX-License-Identifier: MIT */
/*
 * Descriptors that libnpu keeps from one call to the next.
 *
 * An application may close them behind our back, as a daemon does with closefrom(), and its next
 * files then take their numbers. So a number is never trusted: it is kept with the identity of its
 * file, and is good only while the two agree. A child of fork() has the very same files as its
 * parent, and whatever it did with them, it would do to the parent.
 *
 * No function here sets a message.
 */
#ifndef NPU_DESCRIPTOR_H
#define NPU_DESCRIPTOR_H

#include <stdbool.h>
#include <stdint.h>

/**
 * struct npu_descriptor - A file that libnpu has opened. All zeroes is none.
 * @number: The descriptor. Use npu_descriptor_get().
 * @serial: Tells it from any later file to which libnpu gives the same number; 0 for none.
 * @generation: npu_fork_generation() in the process that opened it.
 * @mark: Its F_GETSIG, which tells it from other files of the same inode.
 * @device: The file system of its inode.
 * @inode: Its inode.
 */
struct npu_descriptor {
	int number;
	unsigned int serial;
	unsigned int generation;
	int mark;
	uint64_t device;
	uint64_t inode;
};

/* The order of libnpu's constructors, and so of its handlers in the child of a fork(). */
#define NPU_INIT_DESCRIPTORS 101
#define NPU_INIT_ANNOTATIONS 102
#define NPU_INIT_RUNTIME     103

/* How many times fork() lies between this process and the one that loaded libnpu. */
unsigned int npu_fork_generation(void);

/*
 * Take @number over, or fail with errno if it is negative. The file may move to another number, so
 * that it is not taken for a standard stream. Gives 0 or a negative errno, having closed it.
 */
int npu_descriptor_adopt(struct npu_descriptor *descriptor, int number);

/* Returns the number; -EBADF if it is no longer ours; or -ECHILD if it is the parent's. */
int npu_descriptor_get(const struct npu_descriptor *descriptor);

/* npu_descriptor_get() for a file that has no state for parent and child to fight over. */
int npu_descriptor_get_shared(const struct npu_descriptor *descriptor);

/* The number that it had, or -EBADF. Only for an ioctl that any other file refuses. */
int npu_descriptor_guess(const struct npu_descriptor *descriptor);

/* Close the file if it is still ours, and leave none. */
void npu_descriptor_close(struct npu_descriptor *descriptor);

/* ioctl(), repeated after a signal. Gives a negative errno, which is @fd if that is negative. */
int npu_ioctl(int fd, unsigned long command, void *arg);

/* strerror() of a negative errno, with the cause of those that npu_descriptor_get() gives. */
const char *npu_descriptor_error(int err);

#endif /* NPU_DESCRIPTOR_H */
