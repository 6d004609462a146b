// SPDX-License-Identifier: MIT
/* Progress on stderr. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <npu/runtime.h>

#include "progress.h"

#define QUIET_NS	   1000000000ULL
#define TERMINAL_PERIOD_NS 200000000ULL
#define LOG_PERIOD_NS	   5000000000ULL
#define CLEAR_LINE	   "\r\033[K"

void progress_update(struct progress *progress, const char *fmt, ...)
{
	uint64_t now = npu_now_ns();
	char message[128];
	va_list args;

	if (!progress->next_ns)
		progress->next_ns = now + QUIET_NS;
	if (now < progress->next_ns)
		return;

	va_start(args, fmt);
	vsnprintf(message, sizeof(message), fmt, args);
	va_end(args);
	progress->on_screen = isatty(STDERR_FILENO);
	progress->next_ns = now + (progress->on_screen ? TERMINAL_PERIOD_NS : LOG_PERIOD_NS);
	fprintf(stderr, progress->on_screen ? CLEAR_LINE "%s: %s" : "%s: %s\n",
		program_invocation_short_name, message);
}

void progress_clear(struct progress *progress)
{
	if (progress->on_screen)
		fputs(CLEAR_LINE, stderr);
	progress->on_screen = false;
}
