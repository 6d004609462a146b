// SPDX-License-Identifier: GPL-2.0-only
/* Attaches probes to tracepoints that are not exported, in the kernel or in a module. */

#include <linux/module.h>
#include <linux/notifier.h>
#include <linux/string.h>
#include <linux/tracepoint.h>

#include "npu_hook.h"

struct npu_hook_search {
	struct notifier_block notifier;
	struct npu_hook *hooks;
};

static void npu_hook_try(struct tracepoint *tracepoint, void *hooks)
{
	struct npu_hook *hook;

	for (hook = hooks; hook->probe; hook++)
		if (!hook->tracepoint &&
		    match_string(hook->names, ARRAY_SIZE(hook->names), tracepoint->name) >= 0 &&
		    !tracepoint_probe_register(tracepoint, hook->probe, NULL))
			hook->tracepoint = tracepoint;
}

static int npu_hook_try_module(struct notifier_block *notifier, unsigned long state, void *data)
{
	struct npu_hook_search *search = container_of(notifier, typeof(*search), notifier);
	struct module *module = ((struct tp_module *)data)->mod;
	unsigned int i;

	for (i = 0; state == MODULE_STATE_COMING && i < module->num_tracepoints; i++)
		npu_hook_try(tracepoint_ptr_deref(&module->tracepoints_ptrs[i]), search->hooks);
	return NOTIFY_OK;
}

/*
 * Attach all of @hooks, which end in an empty one, or none. They must be detached
 * before the tracepoints' module goes; a driver that uses it holds it until then.
 */
int npu_hooks_attach(struct npu_hook *hooks)
{
	struct npu_hook_search search = {
		.notifier.notifier_call = npu_hook_try_module,
		.hooks = hooks,
	};
	struct npu_hook *hook;

	for_each_kernel_tracepoint(npu_hook_try, hooks);
	/* A new notifier is told of every module that is there. */
	if (!register_tracepoint_module_notifier(&search.notifier))
		unregister_tracepoint_module_notifier(&search.notifier);

	for (hook = hooks; hook->probe; hook++) {
		if (!hook->tracepoint) {
			npu_hooks_detach(hooks);
			return -ENOENT;
		}
	}
	return 0;
}

/* Probes may run until tracepoint_synchronize_unregister() has returned. */
void npu_hooks_detach(struct npu_hook *hooks)
{
	struct npu_hook *hook;

	for (hook = hooks; hook->probe; hook++) {
		if (hook->tracepoint)
			tracepoint_probe_unregister(hook->tracepoint, hook->probe, NULL);
		hook->tracepoint = NULL;
	}
}
