// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Remembers each request's user stack as it is submitted. The tool finds its cost in the log. */
#include "common.bpf.h"
#include "npuflame.h"

#define PAGE_SHIFT     12
#define MAX_FILES      4096
#define MAX_PATH_STEPS 128
#define EBUSY	       16

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Set by the tool, since detaching takes long enough for many more requests to come and go. */
bool stopped;

__u64 incomplete_stacks;
__u64 overwritten_requests;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, NR_SUBMISSIONS);
	__type(key, __u32);
	__type(value, struct submission);
} submissions SEC(".maps");

/* By their hash. The tool sets the size of this map. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, struct stack);
} stacks SEC(".maps");

/* Those that the tool has been told of. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_FILES);
	__type(key, __u64);
	__type(value, bool);
} files SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} events SEC(".maps");

/* What is too large for the BPF stack. Tracepoint programs do not nest. */
struct scratch {
	__u64 addresses[MAX_FRAMES];
	__u64 hash;
	__u64 first_offset; /* of the mapping in @file */
	struct dentry *dentry;
	struct vfsmount *vfsmount;
	struct mount *mount;
	bool incomplete;
	struct stack stack;
	struct file_event file;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline struct scratch *get_scratch(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&scratches, &first);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* Take one step towards the root of the mount namespace. */
static long climb_path(__u64 step, void *unused)
{
	struct scratch *s = get_scratch();
	struct dentry *dentry;
	struct mount *mount;
	__u32 size;
	long length;

	if (!s)
		return 1;

	dentry = s->dentry;
	mount = s->mount;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		s->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		s->mount = BPF_CORE_READ(mount, mnt_parent);
		return s->mount == mount;
	}

	size = s->file.size;
	if (size >= FILE_PATH_SIZE)
		return 1;
	length = bpf_probe_read_kernel_str(&s->file.names[size], FILE_NAME_SIZE,
					   BPF_CORE_READ(dentry, d_name.name));
	if (length <= 0)
		return 1;
	s->file.size += length;
	s->dentry = BPF_CORE_READ(dentry, d_parent);
	return s->dentry == dentry;
}

/* A global function, which the verifier checks once and not for each way of reaching it. */
__noinline int announce_file(void)
{
	struct scratch *s = get_scratch();
	bool known = true;

	if (!s || bpf_map_lookup_elem(&files, &s->file.file))
		return 0;

	s->file.pid = bpf_get_current_pid_tgid() >> 32;
	s->file.size = 0;
	s->mount = (void *)s->vfsmount - bpf_core_field_offset(struct mount, mnt);
	bpf_loop(MAX_PATH_STEPS, climb_path, NULL, 0);
	if (!bpf_ringbuf_output(&events, &s->file, sizeof(s->file), 0))
		bpf_map_update_elem(&files, &s->file.file, &known, BPF_ANY);
	return 0;
}

static long note_mapping(struct task_struct *task, struct vm_area_struct *vma, void *unused)
{
	struct file *file = vma->vm_file;
	struct scratch *s = get_scratch();
	struct inode *inode;
	__u64 id;

	if (!s)
		return 0;

	s->file.start = vma->vm_start;
	s->file.end = vma->vm_end;
	s->file.file = 0;
	if (!file)
		return 0;

	/* A program that is rebuilt may get the old one's inode number. */
	inode = file->f_inode;
	s->file.inode = inode->i_ino;
	id = mix(mix(1, inode->i_sb->s_dev), s->file.inode);
	id = mix(mix(id, inode->i_generation), inode->i_size);
	s->file.file = id | 1;
	s->first_offset = vma->vm_pgoff << PAGE_SHIFT;
	s->dentry = file->f_path.dentry;
	s->vfsmount = file->f_path.mnt;
	return 0;
}

/* Returns 1 at an address that is not mapped, where the chain of frames has gone astray. */
__noinline int add_frame(__u64 index)
{
	struct scratch *s = get_scratch();
	struct frame frame = {};
	__u64 address;
	long ret;

	if (!s || index >= MAX_FRAMES)
		return 1;

	/* A return address may be the first byte of the next function. */
	address = s->addresses[index] - 1;
	if (address < s->file.start || address >= s->file.end) {
		ret = bpf_find_vma(bpf_get_current_task_btf(), address, note_mapping, NULL, 0);
		if (ret) {
			s->incomplete = ret == -EBUSY;
			return 1;
		}
		if (s->file.file)
			announce_file();
	}

	if (s->file.file)
		frame = (struct frame){ s->file.file, address - s->file.start + s->first_offset };
	s->stack.frames[index] = frame;
	s->stack.depth = index + 1;
	s->hash = mix(mix(s->hash, frame.file), frame.offset);
	return 0;
}

static long add_frame_step(__u64 index, void *unused)
{
	long stop = add_frame(index);

	/* The verifier must see that a callback returns 0 or 1. */
	barrier_var(stop);
	return stop & 1;
}

static __always_inline __u64 save_stack(void *context, struct scratch *s)
{
	long size = bpf_get_stack(context, s->addresses, sizeof(s->addresses), BPF_F_USER_STACK);

	s->hash = 1;
	s->stack.depth = 0;
	s->file.start = s->file.end = 0;
	s->incomplete = size <= 0;
	if (size > 0)
		bpf_loop((__u64)size / sizeof(*s->addresses), add_frame_step, NULL, 0);

	if (!bpf_map_lookup_elem(&stacks, &s->hash) &&
	    bpf_map_update_elem(&stacks, &s->hash, &s->stack, BPF_ANY))
		s->incomplete = true;
	if (s->incomplete)
		__sync_fetch_and_add(&incomplete_stacks, 1);
	return s->hash;
}

SEC("tracepoint/npu/npu_request_submit")
int on_submit(struct request_event *event)
{
	__u32 slot = event->id % NR_SUBMISSIONS;
	struct submission *submission = bpf_map_lookup_elem(&submissions, &slot);
	struct scratch *s = get_scratch();

	if (!s || !submission || stopped || !current_passes_filter())
		return 0;

	if (__sync_lock_test_and_set(&submission->id, event->id))
		__sync_fetch_and_add(&overwritten_requests, 1);
	submission->stack = save_stack(event, s);
	return 0;
}
