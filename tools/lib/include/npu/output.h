/* SPDX-License-Identifier: MIT */
/*
 * Output files that lose nothing: a file that is there stays as it was until npu_output_commit().
 *
 * The path "-" is standard output. That, a pipe and a device are written to and never replaced. A
 * symbolic link stays, and the file that it points to is replaced.
 */
#ifndef NPU_OUTPUT_H
#define NPU_OUTPUT_H

#include <npu/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only the owner may read the file. Otherwise it has the permissions of the one that it replaces. */
#define NPU_OUTPUT_PRIVATE (1U << 0)

/* Replace no file: give -EEXIST instead. */
#define NPU_OUTPUT_NEW (1U << 1)

struct npu_output;

NPU_API int npu_output_open(const char *path, unsigned int flags, struct npu_output **output);

/* Where to write, both before and after npu_output_commit(). npu_output_close() closes it. */
NPU_API int npu_output_fd(const struct npu_output *output);

/* Whether it is a file of our own making, which starts empty and allows seeking. */
NPU_API bool npu_output_is_file(const struct npu_output *output);

/* Put the file in its place. A second call only reports the errors of writes since the first. */
NPU_API int npu_output_commit(struct npu_output *output);

/* Remove the file unless it has been committed. A signal handler may call this. */
NPU_API void npu_output_discard(struct npu_output *output);

/* Discard, close and free. @output may be NULL. */
NPU_API void npu_output_close(struct npu_output *output);

#ifdef __cplusplus
}
#endif

#endif /* NPU_OUTPUT_H */
