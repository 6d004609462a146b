// SPDX-License-Identifier: MIT
/* Knowing whether a descriptor is still ours. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor.h"
#include "util.h"

#define BLOCK_SIZE 1024

/*
 * Two of our own files may look alike, so the latest serial of each number is kept too. The list
 * only grows, so it needs no lock, which a child of fork() might find held.
 */
struct block {
	atomic_uint serials[BLOCK_SIZE];
	struct block *_Atomic next;
};

static struct block first_block;
static unsigned int fork_generation;

static void count_fork(void)
{
	fork_generation++;
}

static void __attribute__((constructor(NPU_INIT_DESCRIPTORS))) descriptors_init(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

unsigned int npu_fork_generation(void)
{
	return fork_generation;
}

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

/*
 * All eventfds and epolls have one inode, and so have all opens of a node. Naming SIGIO as a file's
 * signal changes nothing, since that is the default, and it is a mark that no stranger of these
 * kinds has: they send no signals. Returns the file's signal.
 */
static int mark(int number)
{
	int chosen = fcntl(number, F_GETSIG);

	return chosen || fcntl(number, F_SETSIG, SIGIO) ? chosen : SIGIO;
}

/* A program that runs with a standard stream closed would print into our file. */
static int move_above_streams(int number)
{
	int moved = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (moved < 0)
		return number;
	close(number);
	return moved;
}

int npu_descriptor_adopt(struct npu_descriptor *descriptor, int number)
{
	atomic_uint *serial;
	struct stat status;

	*descriptor = (struct npu_descriptor){};
	if (number < 0)
		return -errno;
	if (number <= STDERR_FILENO)
		number = move_above_streams(number);
	serial = serial_of(number);
	if (!serial || fstat(number, &status)) {
		int err = -errno;

		close(number);
		return err;
	}
	descriptor->number = number;
	descriptor->generation = fork_generation;
	descriptor->mark = mark(number);
	descriptor->device = status.st_dev;
	descriptor->inode = status.st_ino;
	do
		descriptor->serial = ++*serial;
	while (!descriptor->serial);
	return 0;
}

static bool has_serial_and_mark(const struct npu_descriptor *descriptor)
{
	return descriptor->serial && *serial_of(descriptor->number) == descriptor->serial &&
	       fcntl(descriptor->number, F_GETSIG) == descriptor->mark;
}

static bool is_inherited(const struct npu_descriptor *descriptor)
{
	return descriptor->serial && descriptor->generation != fork_generation;
}

int npu_descriptor_get_shared(const struct npu_descriptor *descriptor)
{
	struct stat status;

	if (!has_serial_and_mark(descriptor) || fstat(descriptor->number, &status) ||
	    status.st_dev != descriptor->device || status.st_ino != descriptor->inode)
		return -EBADF;
	return descriptor->number;
}

int npu_descriptor_get(const struct npu_descriptor *descriptor)
{
	return is_inherited(descriptor) ? -ECHILD : npu_descriptor_get_shared(descriptor);
}

int npu_descriptor_guess(const struct npu_descriptor *descriptor)
{
	return descriptor->serial && !is_inherited(descriptor) ? descriptor->number : -EBADF;
}

void npu_descriptor_close(struct npu_descriptor *descriptor)
{
	int number = npu_descriptor_get_shared(descriptor);

	if (number >= 0)
		close(number);
	*descriptor = (struct npu_descriptor){};
}

int npu_ioctl(int fd, unsigned long command, void *arg)
{
	if (fd < 0)
		return fd;
	while (ioctl(fd, command, arg) < 0) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

const char *npu_descriptor_error(int err)
{
	if (err == -ECHILD)
		return "it is the parent's; open another after fork()";
	return err == -EBADF ? "the application has closed libnpu's descriptor" : strerror(-err);
}
