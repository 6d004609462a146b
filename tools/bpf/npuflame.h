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

/* Layer IDs for a cost that is no layer's. The first is the tracepoint's own. */
#define LAYER_UNKNOWN (-1) /* the model does not say which layer it is for */
#define LAYER_NONE    (-2) /* it is only known for a request as a whole */

/* Only a request without a model goes by its device: @device is -1 for any other. */
struct cost_key {
	__u64 stack;
	__u64 model_hash;
	__s32 layer_id;
	__s32 device;
	char comm[COMM_SIZE];
	char model[MODEL_SIZE];
};

struct cost {
	__u64 value;
	char label[LABEL_SIZE];
};

struct flame_drops {
	__u64 requests;	 /* too many were in flight */
	__u64 cost;	 /* the table of costs was full */
	__u64 time_ns;	 /* the table of times was full */
	__u64 uncounted; /* requests whose device lacks the counter */
	__u64 stacks;	 /* requests whose stack is missing, or a part of it */
};

#endif /* NPUFLAME_H */
