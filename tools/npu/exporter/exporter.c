// SPDX-License-Identifier: MIT
/* The exporter's start, its periods and its end. */
#include <poll.h>
#include <signal.h>

#include <npu/tenant.h>

#include "cli.h"
#include "clock.h"
#include "device.h"
#include "exporter.h"

static bool has_device(const struct exporter *exporter)
{
	const struct drm_npu_source *source;

	for (size_t i = 0; (source = npu_monitor_source(exporter->current, i)); i++) {
		if (device_is_chosen(exporter->device, source->index))
			return true;
	}
	return false;
}

/* A server may start before its devices do. */
static int start(struct exporter *exporter, const struct exporter_opts *opts)
{
	NPU_OPTS(npu_monitor_opts, watched, .devices = device_mask(opts->device));
	int flags = npu_monitor_open(&watched, &exporter->periodic)	   ?:
			    npu_monitor_open(&watched, &exporter->current) ?:
									     npu_limits(NULL, NULL);

	if (flags < 0)
		return cli_lib_error();
	if (!has_device(exporter) && (!opts->listen || opts->device != NPU_DEVICE_ANY))
		return device_fail_none(opts->device, 0);
	if (!(flags & DRM_NPU_LISTING_SEES_ALL))
		cli_warn(
			"the cgroups' series have only your own requests; run as root or grant CAP_PERFMON for all users'");
	cli_note_cgroups();
	return 0;
}

static void serve_until(struct listener *listener, uint64_t due_ns)
{
	struct pollfd events = { .fd = listener_fd(listener), .events = POLLIN };

	while (!cli_interrupted() && npu_now_ns() < due_ns) {
		poll(&events, 1, listener_timeout_ms(listener, period_timeout_ms(due_ns)));
		listener_serve(listener);
	}
}

static int export(struct exporter *exporter, const struct exporter_opts *opts,
		  struct listener *listener)
{
	struct textfile file = { .path = opts->path, .known_ns = npu_now_ns() };
	enum textfile_turn turn = TEXTFILE_GOING_ON;
	int err = textfile_write(&file, exporter, turn);
	uint64_t due_ns = file.known_ns, done = 0;

	while (!err && turn == TEXTFILE_GOING_ON) {
		due_ns = period_next_due(due_ns, opts->period_ns);
		serve_until(listener, due_ns);
		if (cli_interrupted())
			turn = TEXTFILE_STOPPED;
		else if (++done == opts->count)
			turn = TEXTFILE_LAST;
		err = npu_monitor_update(exporter->periodic) ?:
							       textfile_write(&file, exporter, turn);
	}
	if (!err)
		return 0;
	textfile_withdraw(&file);
	return cli_lib_error();
}

int exporter_run(const struct exporter_opts *opts)
{
	struct exporter exporter = { .device = opts->device };
	struct listener *listener = NULL;
	struct sigaction action;
	int status;

	/* A hang-up must take the gauges out of the file too, unless nohup says otherwise. */
	cli_catch_interrupts();
	if (!sigaction(SIGHUP, NULL, &action) && action.sa_handler != SIG_IGN &&
	    !sigaction(SIGTERM, NULL, &action))
		sigaction(SIGHUP, &action, NULL);

	status = start(&exporter, opts);
	if (!status && opts->listen && !(listener = listener_open(opts->listen, &exporter)))
		status = EXIT_FAILURE;
	status = status ?: export(&exporter, opts, listener);
	listener_close(listener);
	npu_monitor_close(exporter.current);
	npu_monitor_close(exporter.periodic);
	return status;
}
