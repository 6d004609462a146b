// SPDX-License-Identifier: MIT
/* A file for node_exporter's textfile collector, which serves it for as long as it is there. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "exporter.h"

/* A file that cannot be renewed stays for this long, so that a short outage leaves no gap. */
#define STALE_NS (60 * 1000000000ULL)

/* Remove the file, if it is one that we wrote. */
void textfile_withdraw(struct textfile *file)
{
	char *target = file->written && !cli_is_stdout(file->path) ? realpath(file->path, NULL) :
								     NULL;
	struct stat st;

	if (target && !stat(target, &st) && S_ISREG(st.st_mode))
		unlink(target);
	file->written = false;
	free(target);
}

static void note_failure(struct textfile *file, struct exporter *exporter)
{
	if (!file->failing_ns) {
		cli_warn("%s; trying again each period", npu_last_error());
		file->failing_ns = npu_now_ns();
	}
	exporter->failed_writes++;
	if (npu_now_ns() - file->failing_ns > STALE_NS)
		textfile_withdraw(file);
}

int textfile_write(struct textfile *file, struct exporter *exporter, enum textfile_turn turn)
{
	/* After the last, no other would have the counts of a series that this gave as zero. */
	struct exposition exposition = {
		.known_ns = turn == TEXTFILE_GOING_ON ? file->known_ns : UINT64_MAX,
		.counters_only = turn == TEXTFILE_STOPPED,
	};
	bool has_run = file->written || exporter->failed_writes;
	int err = file->path ? exposition_make(&exposition, exporter) : 0;

	if (err || !file->path)
		return err;
	err = npu_file_write(file->path, exposition.text, exposition.size);
	free(exposition.text);
	if (!err) {
		*file = (struct textfile){ file->path, exposition.time_ns, .written = true };
		return 0;
	}
	if (turn != TEXTFILE_GOING_ON || (!has_run && err != -ENOSPC && err != -EDQUOT))
		return err;
	note_failure(file, exporter);
	return 0;
}
