// SPDX-License-Identifier: GPL-2.0-only
#include "traffic.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define HAMMER_US    200
#define HAMMER_DEPTH 2

int traffic_open(struct traffic *traffic, unsigned int device, uint32_t us)
{
	int ret;

	*traffic = (struct traffic){ .fd = raw_open(device) };
	if (traffic->fd < 0)
		return traffic->fd;

	traffic->sum = mmap(NULL, sizeof(*traffic->sum), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	traffic->model = raw_model_copy(traffic->fd, TRAFFIC_BYTES, us);
	if (traffic->sum == MAP_FAILED || !traffic->model)
		return -errno;

	ret = raw_buffer_create(traffic->fd, TRAFFIC_BYTES, &traffic->input);
	if (!ret)
		ret = raw_buffer_create(traffic->fd, TRAFFIC_BYTES, &traffic->output);
	traffic->request = raw_copy_request(traffic->model, &traffic->input, &traffic->output,
					    traffic->slots);
	return ret;
}

void traffic_close(struct traffic *traffic)
{
	if (!traffic->sum)
		return;

	raw_buffer_destroy(traffic->fd, &traffic->input);
	raw_buffer_destroy(traffic->fd, &traffic->output);
	munmap(traffic->sum, sizeof(*traffic->sum));
	close(traffic->fd);
	traffic->sum = NULL;
}

int traffic_collect(struct traffic *traffic, uint64_t id)
{
	struct drm_npu_result result;
	int ret = raw_wait(traffic->fd, id, &result);

	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		__atomic_add_fetch(&traffic->sum->v[i], result.counters.v[i], __ATOMIC_RELAXED);
	return ret;
}

int traffic_run(struct traffic *traffic, unsigned int count)
{
	int ret = 0;

	while (count-- && !ret) {
		uint64_t id = raw_submit(traffic->fd, traffic->request);

		ret = id ? traffic_collect(traffic, id) : -errno;
	}
	return ret;
}

int traffic_run_in_child(struct traffic *traffic, unsigned int count, const char *cgroup)
{
	pid_t child = fork();
	int status;

	if (!child) {
		int ret = cgroup ? raw_write_file("0", "%s/cgroup.procs", cgroup) : 0;

		_exit(-(ret ?: traffic_run(traffic, count)));
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return -errno;
	return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

struct npu_counters counters_plus(struct npu_counters a, struct npu_counters b)
{
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		a.v[i] += b.v[i];
	return a;
}

/* Each byte on the socket starts or stops the work, and is sent back once it has. */
static int hammer_work(struct traffic *traffic, int socket)
{
	char byte;

	while (read(socket, &byte, 1) == 1) {
		if (traffic_run(traffic, 1) || write(socket, &byte, 1) != 1)
			return 1;
		for (int i = 0; i < HAMMER_DEPTH; i++)
			if (!raw_submit(traffic->fd, traffic->request))
				return 1;
		while (recv(socket, &byte, 1, MSG_DONTWAIT) < 0)
			if (traffic_collect(traffic, 0) ||
			    !raw_submit(traffic->fd, traffic->request))
				return 1;
		for (int i = 0; i < HAMMER_DEPTH; i++)
			if (traffic_collect(traffic, 0))
				return 1;
		if (write(socket, &byte, 1) != 1)
			return 1;
	}
	return 0;
}

int hammer_open(struct hammer *hammer, unsigned int device)
{
	int sockets[2], ret = traffic_open(&hammer->traffic, device, HAMMER_US);

	hammer->pid = 0;
	if (ret)
		return ret;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return -errno;

	hammer->pid = fork();
	if (!hammer->pid) {
		close(sockets[0]);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "hammer");
		_exit(hammer_work(&hammer->traffic, sockets[1]));
	}
	close(sockets[1]);
	hammer->socket = sockets[0];
	return hammer->pid < 0 ? -EAGAIN : 0;
}

void hammer_close(struct hammer *hammer)
{
	if (hammer->pid > 0) {
		kill(hammer->pid, SIGKILL);
		waitpid(hammer->pid, NULL, 0);
		close(hammer->socket);
	}
	hammer->pid = 0;
	traffic_close(&hammer->traffic);
}

static int hammer_toggle(struct hammer *hammer)
{
	char byte = 0;

	if (send(hammer->socket, &byte, 1, MSG_NOSIGNAL) != 1)
		return -errno;
	return read(hammer->socket, &byte, 1) == 1 ? 0 : -EPIPE;
}

int hammer_start(struct hammer *hammer)
{
	return hammer_toggle(hammer);
}

int hammer_stop(struct hammer *hammer)
{
	return hammer_toggle(hammer);
}

int pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set) ? -errno : 0;
}
