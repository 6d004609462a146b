/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#ifndef NPUFLAME_H
#define NPUFLAME_H

#include "common.h"

#define MAX_FRAMES     127
#define FILE_NAME_SIZE 256
#define FILE_PATH_SIZE 4096

/* An address as a place in a file, which means the same after the process has gone. */
struct frame {
	__u64 file; /* 0 if no file is mapped there */
	__u64 offset;
};

/* The innermost frame comes first. */
struct stack {
	__u64 depth;
	struct frame frames[MAX_FRAMES];
};

/* Sent as a file first shows up in a stack. */
struct file_event {
	__u64 file;
	__u64 inode;
	__u64 start; /* of its mapping in process @pid */
	__u64 end;
	__u32 pid;
	__u32 size; /* of @names */
	/* Its name, its folder's and so on up, each with a NUL. */
	char names[FILE_PATH_SIZE + FILE_NAME_SIZE];
};

/* A request has the slot of its ID, until the tool has read its record and set @id to 0. */
#define NR_SUBMISSIONS (1U << 20)

struct submission {
	__u64 id;
	__u64 stack;
};

#endif /* NPUFLAME_H */
