// SPDX-License-Identifier: GPL-2.0-only
/* The clients: processes that open a device, run a model for a while, and start over. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "raw.h"
#include "stress.h"

#define MAX_DEPTH	8
#define MAX_SESSION	1000 /* requests */
#define MAX_DEADLINE_US 20000

struct slot {
	struct npu_request *request;
	unsigned int run;
	bool in_flight, cancelled, has_deadline;
};

struct session {
	const struct workload *workload;
	struct npu_device *device;
	struct npu_program *program;
	struct slot slots[MAX_DEPTH];
	unsigned int depth, in_flight;
	uint64_t busy_cycles;
	bool removed;
};

static struct {
	pid_t pid;
	bool killed;
} clients[STRESS_CLIENTS];

/* Only a device that has gone, in a rough phase, may refuse a call. */
static bool succeeded(struct session *session, int ret)
{
	if (ret >= 0)
		return true;
	if (ret != -ENODEV || !board->rough)
		stress_fail("a client got error %d: %s", ret, npu_last_error());
	session->removed = true;
	return false;
}

static enum npu_priority pick_priority(void)
{
	return one_in(8) ? NPU_PRIORITY_HIGH : one_in(3) ? NPU_PRIORITY_LOW : NPU_PRIORITY_NORMAL;
}

static void submit(struct session *session, struct slot *slot)
{
	slot->run = pick(session->workload->nr_runs);
	workload_prepare(session->workload, slot->run, slot->request);
	slot->cancelled = false;
	slot->has_deadline = one_in(100);
	if (slot->has_deadline)
		npu_request_set_deadline(slot->request, raw_now() + pick(MAX_DEADLINE_US) * RAW_US);
	if (one_in(50))
		npu_request_set_priority(slot->request, pick_priority());
	if (!succeeded(session, npu_request_submit(slot->request)))
		return;
	board_mark(npu_request_id(slot->request), MARK_ACCEPTED);
	slot->in_flight = true;
	session->in_flight++;
}

static void cancel(struct session *session)
{
	struct slot *slot = &session->slots[pick(session->depth)];

	if (one_in(4)) {
		for (unsigned int i = 0; i < session->depth; i++)
			session->slots[i].cancelled = true;
		succeeded(session, npu_device_cancel(session->device));
	} else if (slot->in_flight) {
		slot->cancelled = true;
		succeeded(session, npu_request_cancel(slot->request));
	}
}

static void finish(struct session *session, struct slot *slot)
{
	const struct drm_npu_result *result = npu_request_result(slot->request);

	board_mark(result->id, MARK_COLLECTED);
	slot->in_flight = false;
	session->in_flight--;
	session->busy_cycles += RAW_COUNTER(*result, BUSY_CYCLES);

	if (result->status == DRM_NPU_STATUS_OK)
		workload_check(session->workload, slot->run, slot->request);
	else if ((result->status == DRM_NPU_STATUS_CANCELLED && !slot->cancelled) ||
		 (result->status == DRM_NPU_STATUS_DEADLINE && !slot->has_deadline))
		stress_fail("request %llu ended as \"%s\" unasked", result->id,
			    npu_status_name(result->status));
}

static bool collect(struct session *session)
{
	struct npu_request *ended[MAX_DEPTH];
	int count = npu_device_collect(session->device, ended, MAX_DEPTH, STRESS_PATIENCE_NS);

	for (int i = 0; i < count; i++)
		finish(session, npu_request_user_data(ended[i]));
	return succeeded(session, count);
}

static bool open_session(struct session *session)
{
	enum npu_priority priority = pick_priority();

	if (!succeeded(session, npu_program_load(session->device, session->workload->model,
						 &session->program)))
		return false;
	for (unsigned int i = 0; i < session->depth; i++) {
		struct slot *slot = &session->slots[i];

		if (!succeeded(session, npu_request_create(session->program, &slot->request)))
			return false;
		npu_request_set_user_data(slot->request, slot);
		npu_request_set_priority(slot->request, priority);
	}
	return true;
}

static void run_session(struct session *session)
{
	int left = 1 + pick(MAX_SESSION);

	while (left > 0 && !board->stop && !session->removed) {
		for (unsigned int i = 0; i < session->depth && !session->removed; i++) {
			if (!session->slots[i].in_flight) {
				submit(session, &session->slots[i]);
				left--;
			}
		}
		if (one_in(50))
			cancel(session);
		if (session->in_flight)
			collect(session);
	}
	while (session->in_flight && collect(session))
		;
	if (!board->rough)
		stress_expect(session->busy_cycles,
			      raw_fdinfo(npu_device_fd(session->device), "drm-cycles-npu"),
			      "fdinfo", "busy_cycles");
}

static void run_client(void)
{
	while (!board->stop && !board->failures) {
		struct session session = {
			.workload = workload_pick(),
			.device = stress_open(pick(STRESS_DEVICES)),
			.depth = 1 + pick(MAX_DEPTH),
		};

		if (!session.device) {
			if (!board->rough)
				stress_fail("%s", npu_last_error());
			raw_sleep(50 * RAW_MS);
			continue;
		}
		if (open_session(&session))
			run_session(&session);
		for (unsigned int i = 0; i < session.depth; i++)
			npu_request_destroy(session.slots[i].request);
		npu_program_unload(session.program);
		npu_device_close(session.device);
	}
}

unsigned int clients_tend(void)
{
	unsigned int running = 0;

	for (int i = 0; i < STRESS_CLIENTS; i++) {
		int status;

		if (clients[i].pid && waitpid(clients[i].pid, &status, WNOHANG) > 0) {
			if (status && !(clients[i].killed && WTERMSIG(status) == SIGKILL))
				stress_fail("a client ended with wait status %#x", status);
			clients[i].pid = 0;
		}
		if (!clients[i].pid && !board->stop) {
			clients[i].killed = false;
			clients[i].pid = stress_fork();
			if (!clients[i].pid) {
				run_client();
				_exit(0);
			}
		}
		running += !!clients[i].pid;
	}
	return running;
}

void clients_kill_one(void)
{
	unsigned int i = pick(STRESS_CLIENTS);

	if (clients[i].pid) {
		clients[i].killed = true;
		kill(clients[i].pid, SIGKILL);
	}
}

pid_t clients_pick(void)
{
	return clients[pick(STRESS_CLIENTS)].pid;
}
