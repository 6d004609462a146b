// SPDX-License-Identifier: MIT
/* Knowing whether a descriptor is still ours. */
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor.h"
#include "util.h"

#define BLOCK_SIZE 1024

/*
 * Two opens of a device node share an inode, so the latest serial of each number is kept too. The
 * list only grows, so it needs no lock, which a child of fork() might find held.
 */
struct block {
	atomic_uint serials[BLOCK_SIZE];
	struct block *_Atomic next;
};

static struct block first_block;

/* NULL for lack of memory, and never once it has succeeded for @number. */
static atomic_uint *serial_of(int number)
{
	struct block *block = &first_block;

	for (; number >= BLOCK_SIZE; number -= BLOCK_SIZE, block = block->next) {
		struct block *added, *none = NULL;

		if (block->next)
			continue;
		added = calloc(1, sizeof(*added));
		if (!added)
			return NULL;
		if (!atomic_compare_exchange_strong(&block->next, &none, added))
			free(added);
	}
	return &block->serials[number];
}

int npu_descriptor_adopt(struct npu_descriptor *descriptor, int number)
{
	atomic_uint *serial = serial_of(number);
	struct stat status;

	*descriptor = (struct npu_descriptor){};
	if (!serial || fstat(number, &status)) {
		int err = -errno;

		close(number);
		return err;
	}
	descriptor->number = number;
	descriptor->device = status.st_dev;
	descriptor->inode = status.st_ino;
	do
		descriptor->serial = ++*serial;
	while (!descriptor->serial);
	return 0;
}

int npu_descriptor_peek(const struct npu_descriptor *descriptor)
{
	if (!descriptor->serial || *serial_of(descriptor->number) != descriptor->serial)
		return -1;
	return descriptor->number;
}

int npu_descriptor_get(const struct npu_descriptor *descriptor)
{
	int number = npu_descriptor_peek(descriptor);
	struct stat status;

	if (number < 0 || fstat(number, &status) || status.st_dev != descriptor->device ||
	    status.st_ino != descriptor->inode)
		return -1;
	return number;
}

void npu_descriptor_close(struct npu_descriptor *descriptor)
{
	int number = npu_descriptor_get(descriptor);

	if (number >= 0)
		close(number);
	*descriptor = (struct npu_descriptor){};
}

int npu_ioctl(int fd, unsigned long command, void *arg)
{
	while (ioctl(fd, command, arg) < 0) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

const char *npu_descriptor_error(int err)
{
	return err == -EBADF ? "the application has closed libnpu's descriptor" : strerror(-err);
}
