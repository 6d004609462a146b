// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "npu_annotate.h"
#include "npu_file.h"
#include "npu_log_store.h"
#include "npu_trace.h"

/**
 * DOC: Annotations
 *
 * Applications test a word in a read-only page before each annotation, so that
 * they make no system call while nobody listens. Each user has a page of its own,
 * its switch: one user's recorder costs the others nothing and tells them nothing.
 * A listener that may see everybody, such as the tracepoint, turns all of them on.
 */

#define NPU_ANNOTATION_NS	(NSEC_PER_SEC / DRM_NPU_ANNOTATION_RATE)

/**
 * struct npu_switch - The switch of one user.
 * @node: In npu_switches.
 * @uid: The user.
 * @files: Its open annotation files. Under npu_switches_lock.
 * @listeners: Its own readers that want annotations. Under npu_switches_lock.
 * @page: What its processes map. Written under npu_switches_lock.
 * @wait: Woken as @page changes.
 * @paid_until: When its annotations so far will have been earned, at the allowed rate.
 */
struct npu_switch {
	struct list_head node;
	kuid_t uid;
	unsigned int files;
	unsigned int listeners;
	struct drm_npu_switch *page;
	wait_queue_head_t wait;
	atomic64_t paid_until;
};

/**
 * struct npu_annotator - An open annotation file.
 * @sw: The switch of the user who opened it.
 * @generation: Of the switch, when it was last read.
 */
struct npu_annotator {
	struct npu_switch *sw;
	u32 generation;
};

static DEFINE_MUTEX(npu_switches_lock);
static LIST_HEAD(npu_switches);

/* Stands for all the switches. Only its count of listeners is used. */
static struct npu_switch npu_all_switches;

/* A switch stays until its rate is paid off, so that opening it anew gains nothing. */
static void npu_switches_prune(s64 now)
{
	struct npu_switch *sw, *next;

	lockdep_assert_held(&npu_switches_lock);

	list_for_each_entry_safe(sw, next, &npu_switches, node) {
		if (sw->files || sw->listeners || atomic64_read(&sw->paid_until) > now)
			continue;
		list_del(&sw->node);
		free_page((unsigned long)sw->page);
		kfree(sw);
	}
}

static struct npu_switch *npu_switch_find_or_create(kuid_t uid)
{
	struct npu_switch *sw;

	npu_switches_prune(ktime_get_ns());
	list_for_each_entry(sw, &npu_switches, node)
		if (uid_eq(sw->uid, uid))
			return sw;

	sw = kzalloc(sizeof(*sw), GFP_KERNEL_ACCOUNT);
	if (!sw)
		return NULL;
	sw->page = (void *)get_zeroed_page(GFP_KERNEL);
	if (!sw->page) {
		kfree(sw);
		return NULL;
	}

	sw->uid = uid;
	sw->page->on = !!npu_all_switches.listeners;
	init_waitqueue_head(&sw->wait);
	list_add(&sw->node, &npu_switches);
	return sw;
}

static void npu_switch_update(struct npu_switch *which, int listeners)
{
	struct npu_switch *sw;

	lockdep_assert_held(&npu_switches_lock);

	which->listeners += listeners;
	list_for_each_entry(sw, &npu_switches, node) {
		if (which != sw && which != &npu_all_switches)
			continue;
		WRITE_ONCE(sw->page->on, sw->listeners || npu_all_switches.listeners);
		/* Whoever sees the new generation sees the state that goes with it. */
		smp_store_release(&sw->page->generation, sw->page->generation + 1);
		wake_up_interruptible_poll(&sw->wait, EPOLLIN | EPOLLRDNORM);
	}
}

/* Turn on the annotations that @viewer may see. Returns NULL without memory. */
struct npu_switch *npu_switch_listen(const struct npu_viewer *viewer)
{
	struct npu_switch *sw = &npu_all_switches;

	guard(mutex)(&npu_switches_lock);
	if (!viewer->sees_all)
		sw = npu_switch_find_or_create(viewer->cred->euid);
	if (sw)
		npu_switch_update(sw, 1);
	return sw;
}

void npu_switch_unlisten(struct npu_switch *sw)
{
	guard(mutex)(&npu_switches_lock);
	npu_switch_update(sw, -1);
	npu_switches_prune(ktime_get_ns());
}

/* A listener has lost annotations, and names may have been among them. */
void npu_switch_ask_for_names(struct npu_switch *sw)
{
	guard(mutex)(&npu_switches_lock);
	npu_switch_update(sw, 0);
}

int npu_annotate_trace_register(void)
{
	guard(mutex)(&npu_switches_lock);
	npu_switch_update(&npu_all_switches, 1);
	return 0;
}

void npu_annotate_trace_unregister(void)
{
	npu_switch_unlisten(&npu_all_switches);
}

void npu_annotate_exit(void)
{
	guard(mutex)(&npu_switches_lock);
	npu_switches_prune(S64_MAX);
}

static bool npu_switch_admit(struct npu_switch *sw, unsigned int count)
{
	s64 old = atomic64_read(&sw->paid_until), now, new;

	do {
		/* Read after @old, which others push far past any earlier time. */
		now = ktime_get_ns();
		new = max(old, now) + count * NPU_ANNOTATION_NS;
		if (new - now > DRM_NPU_ANNOTATION_BURST * NPU_ANNOTATION_NS)
			return false;
	} while (!atomic64_try_cmpxchg(&sw->paid_until, &old, new));
	return true;
}

static int npu_annotation_check(const struct drm_npu_annotation *annotation, size_t room)
{
	const char *text = (const char *)(annotation + 1);
	size_t text_size, length;

	if (room < sizeof(*annotation) || annotation->size < sizeof(*annotation) ||
	    annotation->size > room || annotation->size % 8 || annotation->reserved ||
	    !annotation->kind || annotation->kind > DRM_NPU_ANNOTATION_RANGE)
		return -EINVAL;

	text_size = annotation->size - sizeof(*annotation);
	if (!text_size)
		return 0;
	if (text_size > DRM_NPU_MAX_ANNOTATION_TEXT)
		return -E2BIG;

	length = strnlen(text, text_size);
	if (length == text_size || memchr_inv(text + length, 0, text_size - length))
		return -EINVAL;
	return 0;
}

/* Copy in, check, count and stamp what @all has room for. */
static int npu_annotations_fill(struct npu_log_annotations *all, const void __user *from, u64 now)
{
	struct drm_npu_annotation *one;
	u32 offset;
	int ret;

	if (copy_from_user(all->data, from, all->size))
		return -EFAULT;

	all->count = 0;
	for (offset = 0; offset < all->size; offset += one->size) {
		one = (void *)&all->data[offset];
		ret = npu_annotation_check(one, all->size - offset);
		if (ret)
			return ret;
		if (!one->time_ns || one->time_ns > now)
			one->time_ns = now;
		all->count++;
	}
	return 0;
}

static void npu_annotations_trace(const struct npu_log_annotations *all)
{
	const struct drm_npu_annotation *one;
	u32 offset;

	for (offset = 0; offset < all->size; offset += one->size) {
		one = (const void *)&all->data[offset];
		trace_npu_annotation(all->entry.owner, one);
	}
}

static int npu_annotations_publish(struct npu_switch *sw, struct npu_log_annotations *all)
{
	if (!READ_ONCE(sw->page->on))
		return 0;

	if (!npu_switch_admit(sw, all->count)) {
		npu_log_lose_annotations(all->entry.owner, all->count);
		return -EAGAIN;
	}
	if (trace_npu_annotation_enabled())
		npu_annotations_trace(all);
	npu_log_append_annotations(all);
	return 0;
}

/* Count a write's annotations without the memory to copy it. */
static unsigned int npu_annotations_count_user(const void __user *from, size_t size)
{
	const struct drm_npu_annotation __user *one;
	unsigned int count = 0;
	size_t offset;
	u16 step;

	for (offset = 0; offset + sizeof(*one) <= size; offset += step, count++) {
		one = from + offset;
		if (get_user(step, &one->size) || step < sizeof(*one))
			break;
	}
	return count;
}

static ssize_t npu_annotator_write(struct file *file, const char __user *from, size_t size,
				   loff_t *pos)
{
	struct npu_annotator *annotator = file->private_data;
	struct npu_log_annotations *all;
	struct npu_owner *owner;
	u64 now = ktime_get_ns();
	int ret = -ENOMEM;

	if (size > DRM_NPU_MAX_ANNOTATION_WRITE)
		return -E2BIG;
	if (!size)
		return 0;

	owner = npu_owner_get_current(GFP_KERNEL);
	if (!owner)
		return -ENOMEM;

	all = kmalloc(struct_size(all, data, size), GFP_KERNEL | __GFP_NOWARN);
	if (all) {
		npu_log_entry_init(&all->entry, DRM_NPU_RECORD_ANNOTATION,
				   struct_size(all, data, size), owner);
		all->size = size;
		ret = npu_annotations_fill(all, from, now) ?:
		      npu_annotations_publish(annotator->sw, all);
		npu_log_entry_put(&all->entry);
	} else {
		npu_log_lose_annotations(owner, npu_annotations_count_user(from, size));
	}
	npu_owner_put(owner);
	return ret ?: size;
}

static bool npu_annotator_has_news(struct npu_annotator *annotator)
{
	return READ_ONCE(annotator->sw->page->generation) != READ_ONCE(annotator->generation);
}

static ssize_t npu_annotator_read(struct file *file, char __user *to, size_t size, loff_t *pos)
{
	struct npu_annotator *annotator = file->private_data;
	struct drm_npu_switch state;

	if (size < sizeof(state))
		return -EINVAL;
	if (file->f_flags & O_NONBLOCK && !npu_annotator_has_news(annotator))
		return -EAGAIN;
	if (wait_event_interruptible(annotator->sw->wait, npu_annotator_has_news(annotator)))
		return -ERESTARTSYS;

	scoped_guard(mutex, &npu_switches_lock)
		state = *annotator->sw->page;
	if (copy_to_user(to, &state, sizeof(state)))
		return -EFAULT;
	WRITE_ONCE(annotator->generation, state.generation);
	return sizeof(state);
}

static __poll_t npu_annotator_poll(struct file *file, poll_table *wait)
{
	struct npu_annotator *annotator = file->private_data;

	poll_wait(file, &annotator->sw->wait, wait);
	return npu_annotator_has_news(annotator) ? EPOLLIN | EPOLLRDNORM : 0;
}

static long npu_annotator_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct npu_switch *sw = ((struct npu_annotator *)file->private_data)->sw;
	struct drm_npu_annotate_write write;
	struct drm_npu_annotate_wait wait;

	switch (command) {
	case NPU_ANNOTATE_IOCTL_WRITE:
		if (copy_from_user(&write, (void __user *)arg, sizeof(write)))
			return -EFAULT;
		if (write.flags)
			return -EINVAL;
		return min_t(ssize_t, 0, npu_annotator_write(file, u64_to_user_ptr(write.data),
							     write.size, NULL));
	case NPU_ANNOTATE_IOCTL_WAIT:
		if (copy_from_user(&wait, (void __user *)arg, sizeof(wait)))
			return -EFAULT;
		if (wait.flags)
			return -EINVAL;
		return wait_event_interruptible(sw->wait,
						READ_ONCE(sw->page->generation) != wait.generation);
	default:
		return -ENOTTY;
	}
}

static int npu_annotator_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct npu_annotator *annotator = file->private_data;

	if (vma->vm_pgoff || vma_pages(vma) != 1)
		return -EINVAL;
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EACCES;

	vm_flags_mod(vma, VM_DONTEXPAND, VM_MAYWRITE | VM_MAYEXEC);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(annotator->sw->page));
}

static void npu_annotator_destroy(struct npu_annotator *annotator)
{
	scoped_guard(mutex, &npu_switches_lock) {
		annotator->sw->files--;
		npu_switches_prune(ktime_get_ns());
	}
	kfree(annotator);
}

static int npu_annotator_release(struct inode *inode, struct file *file)
{
	npu_annotator_destroy(file->private_data);
	return 0;
}

static const struct file_operations npu_annotator_fops = {
	.owner = THIS_MODULE,
	.read = npu_annotator_read,
	.write = npu_annotator_write,
	.poll = npu_annotator_poll,
	.unlocked_ioctl = npu_annotator_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = npu_annotator_mmap,
	.release = npu_annotator_release,
};

static struct npu_annotator *npu_annotator_create(void)
{
	struct npu_annotator *annotator = kzalloc(sizeof(*annotator), GFP_KERNEL_ACCOUNT);

	if (!annotator)
		return NULL;

	guard(mutex)(&npu_switches_lock);
	annotator->sw = npu_switch_find_or_create(current_euid());
	if (!annotator->sw) {
		kfree(annotator);
		return NULL;
	}
	annotator->sw->files++;
	annotator->generation = annotator->sw->page->generation;
	return annotator;
}

int npu_annotator_open(struct drm_npu_annotate_open *args)
{
	struct npu_annotator *annotator;
	int fd;

	if (args->flags)
		return -EINVAL;

	annotator = npu_annotator_create();
	if (!annotator)
		return -ENOMEM;

	fd = npu_file_create("[npu_annotate]", &npu_annotator_fops, annotator,
			     O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0) {
		npu_annotator_destroy(annotator);
		return fd;
	}
	args->fd = fd;
	return 0;
}
