/* SPDX-License-Identifier: MIT */
/* Helpers private to libnpu. */
#ifndef NPU_UTIL_H
#define NPU_UTIL_H

#include <errno.h>
#include <stdlib.h>

#include <npu/base.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

/* The message may quote npu_last_error(), to put it in context. */
void npu_set_error(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* Set the message for npu_last_error() and give @err, a negative errno. */
#define npu_fail(err, ...)                  \
	({                                  \
		int npu_fail_err = (err);   \
		npu_set_error(__VA_ARGS__); \
		npu_fail_err;               \
	})

#define npu_fail_nomem() npu_fail(-ENOMEM, "out of memory")

/*
 * Copy a caller's options, which may be NULL, older or newer, into @ours.
 * Options that this version does not know must be zero.
 */
int npu_opts_copy(void *ours, size_t our_size, const void *theirs);

/*
 * Read a whole file or pipe of at most @limit bytes into a buffer for free().
 * @what names the kind of file in messages, such as "model".
 */
int npu_file_read(const char *path, const char *what, size_t limit, void **data, size_t *size);

/* Write all of @data. Gives a negative errno and sets no message. */
int npu_write_all(int fd, const void *data, size_t size);

#endif /* NPU_UTIL_H */
