// SPDX-License-Identifier: GPL-2.0-only
#include "perf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "raw.h"

#define COUNTER_NAME(name, NAME, unit, description) #name,

const char *const perf_counter_names[NPU_NR_COUNTERS] = { NPU_COUNTERS(COUNTER_NAME) };

int perf_attr_init(struct perf_event_attr *attr, const char *counter)
{
	static const char term[] = "event=";
	char type[32], event[32];
	int ret;

	*attr = (struct perf_event_attr){ .size = sizeof(*attr), .exclude_kernel = 1 };
	ret = raw_read_file(type, sizeof(type), PERF_PMU_DIR "/type");
	if (!ret)
		ret = raw_read_file(event, sizeof(event), PERF_PMU_DIR "/events/%s", counter);
	if (ret)
		return ret;
	if (strncmp(event, term, strlen(term)) != 0)
		return -EBADMSG;

	attr->type = strtoul(type, NULL, 10);
	attr->config = strtoull(event + strlen(term), NULL, 0);
	return 0;
}

int perf_open_fd(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
		 unsigned long flags)
{
	int fd = syscall(SYS_perf_event_open, attr, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int add_fd(struct perf_set *set, int fd)
{
	if (fd < 0)
		return fd;
	set->fds[set->nr++] = fd;
	return 0;
}

static int open_on_each_cpu(struct perf_set *set, const struct perf_event_attr *attr, pid_t pid,
			    unsigned long flags)
{
	int nr_cpus = get_nprocs_conf();

	if (nr_cpus > PERF_MAX_CPUS)
		return -E2BIG;

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		int ret = add_fd(set, perf_open_fd(attr, pid, cpu, -1, flags));

		/* The CPU may be offline. */
		if (ret && ret != -ENODEV) {
			perf_close(set);
			return ret;
		}
	}
	return set->nr ? 0 : -ENODEV;
}

int perf_open_attr(struct perf_set *set, const struct perf_event_attr *attr,
		   struct perf_target target)
{
	struct perf_event_attr inherited = *attr;
	int ret, folder;

	set->nr = 0;
	if (target.cgroup) {
		folder = open(target.cgroup, O_RDONLY | O_CLOEXEC);
		if (folder < 0)
			return -errno;
		ret = open_on_each_cpu(set, attr, folder, PERF_FLAG_PID_CGROUP);
		close(folder);
		return ret;
	}

	inherited.inherit = target.pid != -1;
	if (target.pid == -1 || attr->sample_period)
		return open_on_each_cpu(set, &inherited, target.pid, 0);
	return add_fd(set, perf_open_fd(&inherited, target.pid, -1, -1, 0));
}

int perf_open(struct perf_set *set, const char *counter, struct perf_target target)
{
	struct perf_event_attr attr;

	set->nr = 0;
	return perf_attr_init(&attr, counter) ?: perf_open_attr(set, &attr, target);
}

void perf_close(struct perf_set *set)
{
	while (set->nr)
		close(set->fds[--set->nr]);
}

uint64_t perf_read(const struct perf_set *set)
{
	uint64_t sum = 0, values[8];

	for (int i = 0; i < set->nr; i++) {
		if (read(set->fds[i], values, sizeof(values)) <= 0)
			return PERF_BAD_COUNT;
		sum += values[0];
	}
	return set->nr ? sum : PERF_BAD_COUNT;
}

int perf_control(const struct perf_set *set, unsigned long request)
{
	for (int i = 0; i < set->nr; i++)
		if (ioctl(set->fds[i], request, 0))
			return -errno;
	return 0;
}

int perf_counters_open(struct perf_counters *all, struct perf_target target)
{
	int ret = 0;

	memset(all, 0, sizeof(*all));
	for (int i = 0; i < NPU_NR_COUNTERS && !ret; i++)
		ret = perf_open(&all->sets[i], perf_counter_names[i], target);
	if (ret)
		perf_counters_close(all);
	return ret;
}

struct npu_counters perf_counters_read(const struct perf_counters *all)
{
	struct npu_counters counts = {};

	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		counts.v[i] = perf_read(&all->sets[i]);
	return counts;
}

void perf_counters_close(struct perf_counters *all)
{
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		perf_close(&all->sets[i]);
}
