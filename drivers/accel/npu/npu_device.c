// SPDX-License-Identifier: GPL-2.0-only
/* The PCI device: probe, removal and power management. */

#include <linux/dma-mapping.h>
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/pm_runtime.h>

#include <drm/drm_file.h>
#include <drm/drm_managed.h>

#include "npu_client.h"
#include "npu_device.h"
#include "npu_drv.h"
#include "npu_gem.h"

#define NPU_AUTOSUSPEND_MS	1000

#define NPU_TARGET_IN_RANGE(field, name, fallback, least, most) \
	in_range(target->field, least, (most) - (least) + 1) &&

static int npu_device_identify(struct npu_device *ndev, void __iomem *regs)
{
	struct npu_observed_device *id = &ndev->observed;
	struct npu_target *target = &id->target;

	id->hw_version = readl(regs + NPU_REG_VERSION);
	id->isa_version = readl(regs + NPU_REG_ISA_VERSION);
	if (id->hw_version >> 16 != NPU_HW_VERSION_MAJOR)
		return dev_err_probe(ndev->drm.dev, -ENODEV, "unsupported version %#x\n",
				     id->hw_version);

	target->mac_rows = readl(regs + NPU_REG_MAC_ROWS);
	target->mac_cols = readl(regs + NPU_REG_MAC_COLS);
	target->clock_mhz = readl(regs + NPU_REG_CLOCK_MHZ);
	target->sram_kib = readl(regs + NPU_REG_SRAM_KIB);
	target->dram_bytes_per_cycle = readl(regs + NPU_REG_DRAM_BYTES_PER_CYCLE);
	if (!(NPU_TARGET_PROPERTIES(NPU_TARGET_IN_RANGE) true))
		return dev_err_probe(ndev->drm.dev, -ENODEV, "a property is out of range\n");

	return 0;
}

static void npu_device_sync(struct npu_pmu_device *pmu)
{
	npu_rings_sync(&container_of(pmu, struct npu_device, observed.pmu)->rings);
}

static irqreturn_t npu_device_irq(int irq, void *data)
{
	npu_sched_interrupt(data);
	return IRQ_HANDLED;
}

static void npu_device_release(struct drm_device *drm, void *data)
{
	xa_destroy(&to_npu_device(drm)->bos.xa);
	destroy_workqueue(to_npu_device(drm)->wq);
}

static int npu_device_init_software(struct npu_device *ndev)
{
	int ret;

	ndev->observed.pmu.index = ndev->drm.accel->index;
	ndev->observed.pmu.sync = npu_device_sync;
	INIT_LIST_HEAD(&ndev->clients.list);
	xa_init_flags(&ndev->bos.xa, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	npu_sched_init(&ndev->sched);

	ret = drmm_mutex_init(&ndev->drm, &ndev->clients.lock);
	if (ret)
		return ret;

	ret = drmm_mutex_init(&ndev->drm, &ndev->bos.lock);
	if (ret)
		return ret;

	ret = npu_recovery_init(ndev);
	if (ret)
		return ret;

	ndev->wq = alloc_workqueue("npu%u", WQ_UNBOUND | WQ_HIGHPRI, 0, npu_device_index(ndev));
	if (!ndev->wq)
		return -ENOMEM;

	return drmm_add_action_or_reset(&ndev->drm, npu_device_release, NULL);
}

static int npu_device_init_hardware(struct npu_device *ndev, struct pci_dev *pdev)
{
	void __iomem *regs;
	int ret;

	ret = pcim_enable_device(pdev);
	if (ret)
		return ret;

	if (pci_resource_len(pdev, NPU_REGS_BAR) < NPU_REGS_SIZE)
		return -ENODEV;

	regs = pcim_iomap_region(pdev, NPU_REGS_BAR, KBUILD_MODNAME);
	if (IS_ERR(regs))
		return PTR_ERR(regs);

	ret = npu_device_identify(ndev, regs);
	if (ret)
		return ret;

	ret = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (ret)
		return ret;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);

	ret = npu_rings_init(&ndev->rings, &pdev->dev, regs);
	if (ret)
		return ret;
	pci_set_master(pdev);

	ret = pci_alloc_irq_vectors(pdev, NPU_MSIX_VECTORS, NPU_MSIX_VECTORS, PCI_IRQ_MSIX);
	if (ret < 0)
		return ret;

	return devm_request_irq(&pdev->dev, pci_irq_vector(pdev, 0), npu_device_irq, 0,
				KBUILD_MODNAME, &ndev->sched);
}

/* Open files may live on, but nothing of theirs is left mapped for the device. */
static void npu_device_fini(struct npu_device *ndev)
{
	npu_recovery_fini(ndev);
	npu_clients_shut_down(ndev);
	npu_gem_unmap_all(ndev);
	npu_observe_device_remove(&ndev->observed);
}

static int npu_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct device *dev = &pdev->dev;
	struct npu_device *ndev;
	int ret;

	ndev = devm_drm_dev_alloc(dev, &npu_drm_driver, struct npu_device, drm);
	if (IS_ERR(ndev))
		return PTR_ERR(ndev);
	pci_set_drvdata(pdev, ndev);

	ret = npu_device_init_software(ndev);
	if (ret)
		return ret;

	ret = npu_device_init_hardware(ndev, pdev);
	if (ret)
		return ret;

	npu_observe_device_add(&ndev->observed);
	ret = npu_recovery_resume(ndev) ?: drm_dev_register(&ndev->drm, 0);
	if (ret) {
		npu_device_fini(ndev);
		return ret;
	}

	pm_runtime_set_autosuspend_delay(dev, NPU_AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_allow(dev);
	pm_runtime_mark_last_busy(dev);
	pm_runtime_put_autosuspend(dev);
	return 0;
}

static void npu_pci_remove(struct pci_dev *pdev)
{
	struct npu_device *ndev = pci_get_drvdata(pdev);

	pm_runtime_get_noresume(&pdev->dev);
	pm_runtime_forbid(&pdev->dev);
	pm_runtime_dont_use_autosuspend(&pdev->dev);

	drm_dev_unplug(&ndev->drm);
	npu_device_fini(ndev);
}

static int npu_pm_suspend(struct device *dev)
{
	npu_recovery_suspend(dev_get_drvdata(dev));
	return 0;
}

static int npu_pm_resume(struct device *dev)
{
	return npu_recovery_resume(dev_get_drvdata(dev));
}

static void npu_pci_suspend(struct pci_dev *pdev)
{
	npu_pm_suspend(&pdev->dev);
}

static void npu_pci_reset_prepare(struct pci_dev *pdev)
{
	pm_runtime_get_sync(&pdev->dev);
	npu_pci_suspend(pdev);
}

static void npu_pci_reset_done(struct pci_dev *pdev)
{
	npu_pm_resume(&pdev->dev);
	pm_runtime_mark_last_busy(&pdev->dev);
	pm_runtime_put_autosuspend(&pdev->dev);
}

static const struct dev_pm_ops npu_pm_ops = {
	SYSTEM_SLEEP_PM_OPS(npu_pm_suspend, npu_pm_resume)
	RUNTIME_PM_OPS(npu_pm_suspend, npu_pm_resume, NULL)
};

static const struct pci_error_handlers npu_pci_error_handlers = {
	.reset_prepare = npu_pci_reset_prepare,
	.reset_done = npu_pci_reset_done,
};

static const struct pci_device_id npu_pci_ids[] = {
	{ PCI_DEVICE(NPU_PCI_VENDOR_ID, NPU_PCI_DEVICE_ID) },
	{ }
};
MODULE_DEVICE_TABLE(pci, npu_pci_ids);

struct pci_driver npu_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = npu_pci_ids,
	.probe = npu_pci_probe,
	.remove = npu_pci_remove,
	.shutdown = npu_pci_suspend,
	.err_handler = &npu_pci_error_handlers,
	.driver.pm = pm_ptr(&npu_pm_ops),
};
