# SPDX-License-Identifier: MIT
# The stock devices in the lab's QEMU for arm64. Our own are linked in afterwards.
CONFIG_ARM_VIRT=y
CONFIG_NVME_PCI=y
CONFIG_PCIE_PORT=y
CONFIG_VIRTIO_9P=y
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_SERIAL=y
