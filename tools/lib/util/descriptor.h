/* SPDX-License-Identifier: MIT */
/*
 * Descriptors that libnpu keeps from one call to the next.
 *
 * An application may close them behind our back, as a daemon does with closefrom(), and its next
 * files then take their numbers. So a number is never trusted: it is kept with the identity of its
 * file, and is good only while the two agree.
 */
#ifndef NPU_DESCRIPTOR_H
#define NPU_DESCRIPTOR_H

#include <stdbool.h>
#include <stdint.h>

/**
 * struct npu_descriptor - A file that libnpu has opened. All zeroes is none.
 * @number: The descriptor. Use npu_descriptor_get().
 * @serial: Tells it from any later file to which libnpu gives the same number; 0 for none.
 * @device: The file system of its inode.
 * @inode: Its inode.
 */
struct npu_descriptor {
	int number;
	unsigned int serial;
	uint64_t device;
	uint64_t inode;
};

/* Take @number over. Gives a negative errno, having closed it, and sets no message. */
int npu_descriptor_adopt(struct npu_descriptor *descriptor, int number);

/* The number, or -1 if it is no longer ours, which any system call refuses with EBADF. */
int npu_descriptor_get(const struct npu_descriptor *descriptor);

/*
 * The same without a system call, for an ioctl that the files of others refuse. It notices only
 * that libnpu itself has used the number again.
 */
int npu_descriptor_peek(const struct npu_descriptor *descriptor);

/* Close the file if it is still ours, and leave none. */
void npu_descriptor_close(struct npu_descriptor *descriptor);

/* ioctl(), repeated after a signal. Gives a negative errno and sets no message. */
int npu_ioctl(int fd, unsigned long command, void *arg);

/* strerror() of a negative errno, but for EBADF it says who closed the file. */
const char *npu_descriptor_error(int err);

#endif /* NPU_DESCRIPTOR_H */
