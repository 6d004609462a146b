// SPDX-License-Identifier: GPL-2.0-only
/*
 * The profile log as the account of a phase. One reader keeps up, and ticks off
 * every request. Another reads nothing until the end, and must be told what it lost.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <npu/log.h>

#include "raw.h"
#include "stress.h"

static struct npu_log *prompt; /* in the keeper */
static struct npu_log *tardy;
static pid_t keeper;

static void enter(const struct drm_npu_result *result)
{
	board_mark(result->id, MARK_LOGGED);
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		board->logged.v[i] += result->counters.v[i];
	if (result->status < DRM_NPU_NR_STATUSES)
		board->statuses[result->status]++;
	stress_expect(1, RAW_COUNTER(*result, REQUESTS), "a record", "requests");
	stress_expect(result->status != DRM_NPU_STATUS_OK, RAW_COUNTER(*result, ERRORS), "a record",
		      "errors");
}

static void keep_ledger(void)
{
	const struct drm_npu_record *record;

	stress_hurry();
	while (stress_must(npu_log_next(prompt, &record))) {
		if (record->type == DRM_NPU_RECORD_REQUEST)
			enter(&((const struct drm_npu_request_record *)record)->result);
		else if (record->type == DRM_NPU_RECORD_LOST)
			stress_fail("the ledger's reader fell behind");
	}
}

static void stop_prompt_reader(int signal)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is one ioctl. */
	npu_log_stop(prompt);
}

void ledger_open(void)
{
	NPU_OPTS(npu_log_opts, opts, .latency_ms = 100);

	stress_must(npu_log_open(NULL, &opts, &tardy));
	keeper = stress_fork();
	if (!keeper) {
		stress_must(npu_log_open(NULL, &opts, &prompt));
		signal(SIGUSR1, stop_prompt_reader);
		raise(SIGSTOP);
		keep_ledger();
		_exit(0);
	}
	if (waitpid(keeper, NULL, WUNTRACED) < 0 || kill(keeper, SIGCONT))
		stress_fail("the ledger's reader did not start");
}

static void check_tardy_reader(void)
{
	const struct drm_npu_record *record;
	uint64_t requests = 0;

	stress_must(npu_log_stop(tardy));
	while (stress_must(npu_log_next(tardy, &record))) {
		if (record->type == DRM_NPU_RECORD_REQUEST)
			requests++;
		else if (record->type == DRM_NPU_RECORD_LOST)
			requests += ((const struct drm_npu_lost_record *)record)->requests;
	}
	stress_expect(board->logged.v[NPU_COUNTER_REQUESTS], requests, "a slow reader",
		      "read plus lost");
}

/* A client may be killed between a call and its mark, so only these must hold. */
static void check_marks(void)
{
	for (uint32_t i = 0; i < STRESS_MAX_REQUESTS; i++) {
		if (board->marks[i] && !(board->marks[i] & MARK_LOGGED))
			stress_fail("request %" PRIu64 " never ended", board->first_id + i);
	}
}

static void check_statuses(void)
{
	for (int status = 0; status < DRM_NPU_NR_STATUSES; status++) {
		/* The clients check these themselves. */
		if (status == DRM_NPU_STATUS_OK || status == DRM_NPU_STATUS_CANCELLED ||
		    status == DRM_NPU_STATUS_DEADLINE)
			continue;
		if (status == DRM_NPU_STATUS_REMOVED && board->rough)
			continue;
		if (board->statuses[status] > board->armed[status])
			stress_fail("%" PRIu64 " requests ended as \"%s\", and %" PRIu64
				    " should have",
				    board->statuses[status], npu_status_name(status),
				    board->armed[status]);
	}
}

void ledger_close(void)
{
	int status;

	if (kill(keeper, SIGUSR1) || waitpid(keeper, &status, 0) < 0 || status)
		stress_fail("the ledger's reader failed");
	check_tardy_reader();
	check_marks();
	check_statuses();
	npu_log_close(tardy);
}
