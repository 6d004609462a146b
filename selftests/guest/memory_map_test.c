// SPDX-License-Identifier: GPL-2.0-only
/*
 * A register must stay where it is while another CPU changes the machine's memory map, as an NPU
 * does whenever it suspends. QEMU 10.0 needs tools/lab/qemu-mmio.patch for that.
 *
 * lab: --no-module --only stable
 */
#include <fcntl.h>
#include <glob.h>
#include <linux/pci_regs.h>
#include <stdint.h>
#include <sys/mman.h>

#include <kselftest_harness.h>

#include "npu_regs.h"

#define CHANGES 300
#define VERSION (NPU_HW_VERSION_MAJOR << 16 | NPU_HW_VERSION_MINOR)

/* Opens a sysfs file of the NPU that is number @index on the bus. */
static int open_npu(int index, const char *name)
{
	char path[256];
	glob_t found;
	int fd = -1;

	glob("/sys/bus/pci/devices/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && fd < 0; i++) {
		uint32_t id = 0;
		int config;

		snprintf(path, sizeof(path), "%s/config", found.gl_pathv[i]);
		config = open(path, O_RDONLY);
		snprintf(path, sizeof(path), "%s/%s", found.gl_pathv[i], name);
		if (pread(config, &id, sizeof(id), PCI_VENDOR_ID) > 0 &&
		    id == (NPU_PCI_DEVICE_ID << 16 | NPU_PCI_VENDOR_ID) && !index--)
			fd = open(path, O_RDWR);
		close(config);
	}
	globfree(&found);
	return fd;
}

static bool set_decoding(int config, bool on)
{
	uint16_t command = on ? PCI_COMMAND_MEMORY : 0;

	return pwrite(config, &command, sizeof(command), PCI_COMMAND) == sizeof(command);
}

/* Sections are numbered by address, so each of the two takes a turn at being the higher one. */
TEST(a_register_stays_while_the_map_changes)
{
	for (int reader = 0; reader < 2; reader++) {
		int other = open_npu(!reader, "config"), status;
		long reads = 0, wrong = 0;
		volatile uint32_t *regs;
		pid_t child;

		ASSERT_TRUE(set_decoding(open_npu(reader, "config"), true));
		regs = mmap(NULL, NPU_REGS_SIZE, PROT_READ, MAP_SHARED,
			    open_npu(reader, "resource0"), 0);
		ASSERT_NE(MAP_FAILED, regs);

		child = fork();
		ASSERT_LE(0, child);
		if (!child) {
			for (int i = 0; i < CHANGES; i++)
				if (!set_decoding(other, i % 2))
					_exit(1);
			_exit(0);
		}
		for (; reads % 1024 || !waitpid(child, &status, WNOHANG); reads++)
			wrong += regs[NPU_REG_VERSION / 4] != VERSION;

		EXPECT_EQ(0, status);
		EXPECT_LT(CHANGES, reads);
		EXPECT_EQ(0, wrong);
	}
}

TEST_HARNESS_MAIN
