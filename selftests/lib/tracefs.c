// SPDX-License-Identifier: GPL-2.0-only
#include "tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perf.h"
#include "raw.h"

/* A line begins with the command in 16 columns, a dash and the thread. */
#define THREAD_COLUMN 17

static FILE *open_file(const struct tracefs *trace, const char *name, const char *mode)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/%s", trace->folder, name);
	return fopen(path, mode);
}

static int start(struct tracefs *trace, const char *events)
{
	FILE *file;

	trace->pipe = open_file(trace, "trace_pipe", "re");
	if (!trace->pipe || fcntl(fileno(trace->pipe), F_SETFL, O_NONBLOCK))
		return -errno;

	/* Each write takes one name, and stdio goes on with the rest. */
	file = open_file(trace, "set_event", "we");
	if (!file)
		return -errno;
	fprintf(file, "%s\n", events);
	return fclose(file) ? -errno : 0;
}

int tracefs_open(struct tracefs *trace, const char *events)
{
	int ret;

	memset(trace, 0, sizeof(*trace));
	snprintf(trace->folder, sizeof(trace->folder), TRACEFS_DIR "/instances/npu-XXXXXX");
	if (!mkdtemp(trace->folder))
		return -errno;

	ret = start(trace, events);
	if (ret)
		tracefs_close(trace);
	return ret;
}

void tracefs_close(struct tracefs *trace)
{
	if (!trace->folder[0])
		return;

	/* A child that shares the pipe keeps the instance, but must not keep its events on. */
	raw_write_file("0", "%s/events/npu/enable", trace->folder);
	if (trace->pipe)
		fclose(trace->pipe);
	rmdir(trace->folder);
	memset(trace, 0, sizeof(*trace));
}

const char *tracefs_next(struct tracefs *trace)
{
	clearerr(trace->pipe);
	while (fgets(trace->line, sizeof(trace->line), trace->pipe)) {
		trace->line[strcspn(trace->line, "\n")] = '\0';
		if (strncmp(trace->line, "CPU:", 4) != 0)
			return trace->line;
		trace->gaps++;
	}
	return NULL;
}

bool tracefs_is(const char *line, const char *event)
{
	return tracefs_has(line, "%s:", event);
}

bool tracefs_has(const char *line, const char *format, ...)
{
	char word[256] = " ";
	va_list args;
	size_t length;

	va_start(args, format);
	vsnprintf(word + 1, sizeof(word) - 1, format, args);
	va_end(args);

	length = strlen(word);
	for (; (line = strstr(line, word)); line++)
		if (line[length] == ' ' || !line[length])
			return true;
	return false;
}

uint64_t tracefs_number(const char *line, const char *key)
{
	char word[64];
	int length = snprintf(word, sizeof(word), " %s=", key);

	line = strstr(line, word);
	return line ? strtoull(line + length, NULL, 0) : TRACEFS_NO_FIELD;
}

int tracefs_thread(const char *line)
{
	return strlen(line) > THREAD_COLUMN ? (int)strtol(line + THREAD_COLUMN, NULL, 10) : -1;
}

void tracefs_add(const char *line, struct npu_counters *sum)
{
	for (int i = 0; i < NPU_NR_COUNTERS; i++) {
		uint64_t value = tracefs_number(line, perf_counter_names[i]);

		if (value != TRACEFS_NO_FIELD)
			sum->v[i] += value;
	}
}

void tracefs_sum_done(struct tracefs *trace, uint32_t pid, struct npu_counters *sum)
{
	const char *line;

	while ((line = tracefs_next(trace)))
		if (tracefs_is(line, "npu_request_done") &&
		    (!pid || tracefs_number(line, "pid") == pid))
			tracefs_add(line, sum);
}
