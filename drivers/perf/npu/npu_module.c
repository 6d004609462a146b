// SPDX-License-Identifier: GPL-2.0-only
/* Brings up the core, and then the sources that come with it. */

#include <linux/module.h>
#include <linux/tracepoint.h>

#include "npu_account.h"
#include "npu_annotate.h"
#include "npu_builtin.h"
#include "npu_follow.h"
#include "npu_hook.h"
#include "npu_limit.h"
#include "npu_log_store.h"
#include "npu_pmu.h"
#include "npu_profile_dev.h"

/* A module has no other way to hear that a cgroup has gone. */
static void npu_on_cgroup_rmdir(void *unused, struct cgroup *cgrp, const char *path)
{
	if (cgrp->root != &cgrp_dfl_root)
		return;

	npu_limits_note_removal(cgroup_id(cgrp));
	npu_accounts_note_removal(cgroup_id(cgrp));
}

static struct npu_hook npu_cgroup_hooks[] = {
	{ { "cgroup_rmdir" }, npu_on_cgroup_rmdir },
	{ }
};

static void npu_tenants_exit(void)
{
	npu_hooks_detach(npu_cgroup_hooks);
	tracepoint_synchronize_unregister();
	npu_limits_exit();
	npu_accounts_exit();
}

static int __init npu_init(void)
{
	int ret;

	ret = npu_owners_init();
	if (ret)
		return ret;

	ret = npu_hooks_attach(npu_cgroup_hooks);
	if (ret)
		goto err_owners_exit;

	ret = npu_pmu_init();
	if (ret)
		goto err_tenants_exit;

	ret = npu_driver_init();
	if (ret)
		goto err_pmu_exit;

	ret = misc_register(&npu_profile_dev);
	if (ret)
		goto err_driver_exit;

	npu_follow_init(npu_profile_dev.this_device);
	return 0;

err_driver_exit:
	npu_driver_exit();
err_pmu_exit:
	npu_pmu_exit();
	npu_annotate_exit();
	npu_log_exit();
err_tenants_exit:
	npu_tenants_exit();
err_owners_exit:
	npu_owners_exit();
	return ret;
}
module_init(npu_init);

static void __exit npu_exit(void)
{
	npu_follow_exit();
	misc_deregister(&npu_profile_dev);
	npu_driver_exit();
	npu_pmu_exit();
	npu_annotate_exit();
	npu_log_exit();
	npu_tenants_exit();
	npu_owners_exit();
}
module_exit(npu_exit);

MODULE_DESCRIPTION("Profiler for neural processing units, and the driver of an emulated one");
MODULE_LICENSE("GPL");
