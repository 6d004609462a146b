/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_FILE_H
#define NPU_FILE_H

#include <linux/anon_inodes.h>
#include <linux/file.h>

/*
 * anon_inode_getfd(), but with an inode of its own, by which a library can tell
 * the file from whatever else has come to have its descriptor's number.
 */
static inline int npu_file_create(const char *name, const struct file_operations *fops, void *priv,
				  int flags)
{
	int fd = get_unused_fd_flags(flags);
	struct file *file;

	if (fd < 0)
		return fd;

	file = anon_inode_create_getfile(name, fops, priv, flags, NULL);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return fd;
}

#endif /* NPU_FILE_H */
