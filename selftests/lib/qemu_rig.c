// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/pci_regs.h>

#include "qemu_rig.h"

#define DEVFN	    (4 << 3)
#define MSIX_CAP    0x40
#define PM_CAP	    0x60
#define EXPRESS_CAP 0x80

#define ROM_SIZE       0x10000
#define X86_HLT	       0xf4
#define ANSWER_SECONDS 120

/* Intel VT-d, where the q35 machine has it. */
#define VTD		 0xfed90000U
#define VTD_CAP		 (VTD + 0x08)
#define VTD_ECAP	 (VTD + 0x10)
#define VTD_GCMD	 (VTD + 0x18)
#define VTD_GCMD_ENABLE	 (1U << 31)
#define VTD_GCMD_ROOT	 (1U << 30)
#define VTD_RTADDR	 (VTD + 0x20)
#define VTD_CCMD	 (VTD + 0x28)
#define VTD_CCMD_ALL	 (5ULL << 61)
#define VTD_FSTS	 (VTD + 0x34)
#define VTD_FSTS_FAULTS	 0x3
#define VTD_FECTL	 (VTD + 0x38)
#define VTD_FEDATA	 (VTD + 0x3c)
#define VTD_FEADDR	 (VTD + 0x40)
#define VTD_IOTLB_ALL	 (9ULL << 60)
#define VTD_RECORD_FAULT (1U << 31)
#define VTD_PRESENT	 0x1
#define VTD_PASS_THROUGH 0x8
#define VTD_THREE_LEVELS 0x1
#define VTD_READ_WRITE	 0x3
#define VTD_LARGE_PAGE	 0x80
#define VTD_LARGE_SHIFT	 21

#define FAULT_MESSAGE_ADDRESS 0xfee00000U
#define FAULT_VECTOR	      0x30

static void hung(int signal)
{
	static const char message[] = "QEMU or its device hangs\n";

	_exit(write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ? 2 : 1);
}

uint64_t qemu_command(struct qemu *qemu, const char *fmt, ...)
{
	char answer[256];
	va_list args;

	va_start(args, fmt);
	vfprintf(qemu->commands, fmt, args);
	va_end(args);
	fputc('\n', qemu->commands);
	fflush(qemu->commands);
	if (!fgets(answer, sizeof(answer), qemu->answers))
		errx(1, "QEMU died");
	if (strncmp(answer, "OK", 2) != 0)
		errx(1, "QEMU answered \"%s\" with %s", fmt, answer);
	return strtoull(answer + 2, NULL, 0);
}

/* Firmware that halts the CPU at once, and so leaves the devices alone. */
static int make_rom(void)
{
	static uint8_t rom[ROM_SIZE];
	int fd = memfd_create("rom", 0);

	memset(rom, X86_HLT, sizeof(rom));
	if (fd < 0 || write(fd, rom, sizeof(rom)) != sizeof(rom))
		err(1, "cannot make the firmware");
	return fd;
}

static __attribute__((noreturn)) void exec_qemu(const char *path, enum qemu_machine machine)
{
	static const char *const options[] = {
		[QEMU_STEPPED] = "-accel qtest",
		[QEMU_PLAIN] = "-accel tcg",
		[QEMU_IOMMU] = "-accel tcg -device intel-iommu",
		[QEMU_IOMMU_ICOUNT] = "-accel tcg -icount 0 -device intel-iommu",
	};
	char line[512], *argv[32] = { (char *)path };

	/* The NPU comes before the IOMMU, so that it cannot tell at once that it has one. */
	snprintf(line, sizeof(line),
		 "-nodefaults -display none -M q35 -m 16 -L /usr/share/qemu -bios /proc/self/fd/%d "
		 "-qtest stdio -qtest-log none -device npu,test-hooks=on,addr=4 %s",
		 make_rom(), options[machine]);
	for (int i = 1; (argv[i] = strtok(i == 1 ? line : NULL, " ")); i++)
		;
	execv(path, argv);
	err(1, "cannot run %s", path);
}

void qemu_start(struct qemu *qemu, const char *path, enum qemu_machine machine)
{
	int in[2], out[2];

	if (pipe(in) || pipe(out))
		err(1, "pipe");
	*qemu = (struct qemu){ .machine = machine, .pid = fork() };
	if (qemu->pid < 0)
		err(1, "fork");
	if (!qemu->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		exec_qemu(path, machine);
	}
	close(in[0]);
	close(out[1]);
	qemu->commands = fdopen(in[1], "w");
	qemu->answers = fdopen(out[0], "r");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGALRM, hung);
}

void qemu_stop(struct qemu *qemu)
{
	int status;

	kill(qemu->pid, SIGTERM);
	if (waitpid(qemu->pid, &status, 0) < 0 || status)
		errx(1, "QEMU did not exit cleanly");
	fclose(qemu->commands);
	fclose(qemu->answers);
}

uint32_t qemu_read32(struct qemu *qemu, uint64_t address)
{
	return qemu_command(qemu, "readl %" PRIu64, address);
}

static uint64_t read64(struct qemu *qemu, uint64_t address)
{
	return qemu_command(qemu, "readq %" PRIu64, address);
}

void qemu_write32(struct qemu *qemu, uint64_t address, uint32_t value)
{
	qemu_command(qemu, "writel %" PRIu64 " %u", address, value);
}

void qemu_write64(struct qemu *qemu, uint64_t address, uint64_t value)
{
	qemu_command(qemu, "writeq %" PRIu64 " %" PRIu64, address, value);
}

void qemu_write_config(struct qemu *qemu, uint32_t offset, uint32_t value)
{
	qemu_command(qemu, "outl 0xcf8 %u", 1U << 31 | DEVFN << 8 | offset);
	qemu_command(qemu, "outl 0xcfc %u", value);
}

void qemu_pass_time(struct qemu *qemu, uint32_t ns)
{
	if (qemu->machine == QEMU_STEPPED)
		qemu_command(qemu, "clock_step %u", ns);
	else
		usleep(ns / 1000);
}

bool qemu_iommu_flush(struct qemu *qemu)
{
	uint64_t iotlb = VTD + (read64(qemu, VTD_ECAP) >> 8 & 0x3ff) * 16 + 8;
	uint64_t record = VTD + (read64(qemu, VTD_CAP) >> 24 & 0x3ff) * 16;
	bool faulted = qemu_read32(qemu, VTD_FSTS) & VTD_FSTS_FAULTS;

	qemu_write64(qemu, VTD_CCMD, VTD_CCMD_ALL);
	qemu_write64(qemu, iotlb, VTD_IOTLB_ALL);
	qemu_write32(qemu, record + 12, VTD_RECORD_FAULT);
	qemu_write32(qemu, VTD_FSTS, VTD_FSTS_FAULTS);
	return faulted;
}

void qemu_iommu_attach(struct qemu *qemu, uint64_t table)
{
	uint64_t context = qemu_iommu_table(QEMU_IOMMU_CONTEXTS) + DEVFN * 16ULL;

	qemu_write64(qemu, context + 8, VTD_THREE_LEVELS);
	qemu_write64(qemu, context, (table ? table : VTD_PASS_THROUGH) | VTD_PRESENT);
	qemu_iommu_flush(qemu);
}

/* Map the large page around @address to itself, through the table for its gigabyte. */
static void map_large_page(struct qemu *qemu, enum qemu_iommu_table table, uint64_t address)
{
	uint64_t page = address >> VTD_LARGE_SHIFT;

	qemu_write64(qemu, qemu_iommu_table(QEMU_IOMMU_GIGABYTES) + page / 512 * 8,
		     qemu_iommu_table(table) | VTD_READ_WRITE);
	qemu_write64(qemu, qemu_iommu_table(table) + page % 512 * 8,
		     page << VTD_LARGE_SHIFT | VTD_LARGE_PAGE | VTD_READ_WRITE);
}

static void set_up_iommu(struct qemu *qemu)
{
	qemu_command(qemu, "memset %u %u 0", QEMU_IOMMU_TABLES,
		     QEMU_NR_IOMMU_TABLES * NPU_PAGE_SIZE);
	qemu_write64(qemu, qemu_iommu_table(QEMU_IOMMU_ROOT),
		     qemu_iommu_table(QEMU_IOMMU_CONTEXTS) | VTD_PRESENT);
	map_large_page(qemu, QEMU_IOMMU_FIRST_GIGABYTE, 0);
	map_large_page(qemu, QEMU_IOMMU_FOURTH_GIGABYTE, QEMU_REGS);
	map_large_page(qemu, QEMU_IOMMU_FOURTH_GIGABYTE, QEMU_ROM);

	qemu_write32(qemu, VTD_FEADDR, FAULT_MESSAGE_ADDRESS);
	qemu_write32(qemu, VTD_FEDATA, FAULT_VECTOR);
	qemu_write32(qemu, VTD_FECTL, 0);
	qemu_write64(qemu, VTD_RTADDR, qemu_iommu_table(QEMU_IOMMU_ROOT));
	qemu_write32(qemu, VTD_GCMD, VTD_GCMD_ROOT);
	qemu_write32(qemu, VTD_GCMD, VTD_GCMD_ENABLE);
	qemu_iommu_attach(qemu, qemu_iommu_table(QEMU_IOMMU_GIGABYTES));
}

static void copy_memory(struct qemu *qemu, const struct rig *rig)
{
	qemu_command(qemu, "memset 0 %zu 0", rig->ram_used);
	for (size_t page = 0; page < rig->ram_used; page += NPU_PAGE_SIZE) {
		size_t size = NPU_PAGE_SIZE;

		while (size && !rig->ram[page + size - 1])
			size--;
		if (!size)
			continue;
		fprintf(qemu->commands, "write %zu %zu 0x", page, size);
		for (size_t i = 0; i < size; i++)
			fprintf(qemu->commands, "%02x", rig->ram[page + i]);
		qemu_command(qemu, " ");
	}
}

void qemu_set_up(struct qemu *qemu, const struct rig *rig)
{
	alarm(ANSWER_SECONDS);
	qemu_write_config(qemu, EXPRESS_CAP + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_BCR_FLR);
	qemu_write_config(qemu, PM_CAP + PCI_PM_CTRL, 0);
	qemu_write_config(qemu, PCI_BASE_ADDRESS_0, QEMU_REGS);
	qemu_write_config(qemu, PCI_BASE_ADDRESS_1, 0);
	qemu_write_config(qemu, PCI_BASE_ADDRESS_2, QEMU_MSIX);
	qemu_write_config(qemu, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
	qemu_write_config(qemu, MSIX_CAP, (uint32_t)PCI_MSIX_FLAGS_ENABLE << 16);
	if (qemu_has_iommu(qemu))
		set_up_iommu(qemu);

	copy_memory(qemu, rig);
	for (int n = 0; n < NPU_NR_RINGS; n++) {
		qemu_write32(qemu, QEMU_REGS + NPU_REG_RING(n, NPU_RING_BASE_LO), rig->rings[n]);
		qemu_write32(qemu, QEMU_REGS + NPU_REG_RING(n, NPU_RING_SIZE), RIG_RING_ENTRIES);
	}
	qemu_write32(qemu, QEMU_REGS + NPU_REG_PROGRESS_LO, rig->progress);
}

void qemu_ring_doorbell(struct qemu *qemu, unsigned int ring)
{
	uint32_t tail = QEMU_REGS + NPU_REG_RING(ring, NPU_RING_TAIL);

	qemu_write32(qemu, tail, qemu_read32(qemu, tail) + 1);
}

bool qemu_wait(struct qemu *qemu, const struct rig *rig, enum npu_hw_status *status,
	       enum npu_fault *fault)
{
	uint64_t entry = rig->rings[NPU_RING_COMPLETION];

	while (!qemu_read32(qemu, entry + offsetof(struct npu_hw_completion, sequence))) {
		if (qemu_read32(qemu, QEMU_REGS + NPU_REG_STATUS) & NPU_STATUS_FATAL)
			return false;
		if (qemu->machine == QEMU_STEPPED)
			qemu_pass_time(qemu, 20000);
	}
	*status = qemu_command(qemu, "readw %" PRIu64,
			       entry + offsetof(struct npu_hw_completion, status));
	*fault = qemu_command(qemu, "readw %" PRIu64,
			      entry + offsetof(struct npu_hw_completion, fault));
	return true;
}
