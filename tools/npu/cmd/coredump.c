// SPDX-License-Identifier: MIT
/* npu coredump: what the driver saved before it reset a device. */
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include <npu/runtime.h>

#include "npu_coredump.h"
#include "table.h"
#include "text.h"

#define DUMPS		  "/sys/class/devcoredump/devcd*/data"
#define MAX_DUMP_SIZE	  (64U << 10)
#define HW_STATUS_FATAL	  (1U << 0)
#define HW_STATUS_RUNNING (1U << 1)

struct coredump_args {
	const char *path;
	const char *output;
	bool dismiss;
	enum format format;
};

/* Later minor versions are longer, and are saved whole. */
struct dump_file {
	union {
		struct drm_npu_coredump dump;
		char bytes[MAX_DUMP_SIZE];
	};
	size_t size;
};

#define CAUSE(name, NAME, description) [DRM_NPU_RESET_##NAME] = { #name, description },

static const struct cause {
	const char *name;
	const char *description;
} causes[] = { { "unknown", "a cause that this npu does not know" }, DRM_NPU_RESET_CAUSES(CAUSE) };

static const struct column summary_columns[] = { { "device", NULL, COLUMN_ID, 0 },
						 { "cause", NULL, COLUMN_WORD, 0 },
						 { "realtime_ns", NULL, COLUMN_ID, 0 },
						 { "resets", NULL, COLUMN_ID, 0 },
						 { "hw_status", NULL, COLUMN_ID, 0 },
						 { "active_requests", NULL, COLUMN_ID, 0 },
						 { "id", NULL, COLUMN_ID, 0 },
						 { "pid", NULL, COLUMN_ID, 0 },
						 { "comm", NULL, COLUMN_NAME, 0 },
						 { "model", NULL, COLUMN_NAME, 0 },
						 { "model_hash", NULL, COLUMN_HASH, 0 },
						 { "priority", NULL, COLUMN_WORD, 0 },
						 { "status", NULL, COLUMN_WORD, 0 },
						 { "program_tasks", NULL, COLUMN_ID, 0 },
						 TABLE_COUNTER_COLUMNS };

static const struct cause *cause_of(const struct drm_npu_coredump *dump)
{
	return &causes[dump->cause < ARRAY_SIZE(causes) ? dump->cause : 0];
}

static void print_rings(enum format format, struct printer *printer,
			const struct drm_npu_coredump *dump)
{
	static const struct column columns[] = {
		{ "ring", "RING", COLUMN_WORD, COLUMN_KEY },
		{ "head", "HEAD", COLUMN_ID, 0 },
		{ "tail", "TAIL", COLUMN_ID, 0 },
		{ "halted", "HALTED", COLUMN_WORD, 0 },
	};
	struct table *table = table_begin(format, printer, "rings", columns, ARRAY_SIZE(columns));

	for (int i = 0; i < DRM_NPU_COREDUMP_RINGS; i++) {
		table_string(table,
			     i < DRM_NPU_NR_PRIORITIES ? npu_priority_name(i) : "completion");
		table_u64(table, dump->rings[i].head);
		table_u64(table, dump->rings[i].tail);
		table_bool(table, dump->rings[i].halted);
	}
	table_end(table);
}

static void print_tasks(enum format format, struct printer *printer,
			const struct drm_npu_coredump_request *request)
{
	static const struct column columns[] = {
		{ "index", "NEXT TASK", COLUMN_ID, COLUMN_KEY },
		{ "opcode", "OPCODE", COLUMN_WORD, 0 },
		{ "flags", "FLAGS", COLUMN_ID, 0 },
		{ "after", "WAITS FOR", COLUMN_WORD, 0 },
	};
	struct table *table = table_begin(format, printer, "next_tasks", columns,
					  ARRAY_SIZE(columns));

	for (uint32_t i = 0; i < MIN(request->nr_tasks, DRM_NPU_COREDUMP_TASKS); i++) {
		const struct npu_task *task = &request->tasks[i];
		int32_t after[NPU_TASK_DEPS];
		size_t count = 0;

		for (int k = 0; k < NPU_TASK_DEPS; k++) {
			if (task->after[k])
				after[count++] = (int32_t)(task->after[k] - 1);
		}
		table_u64(table, (uint64_t)request->first_task + i);
		table_string(table, npu_opcode_name(task->opcode));
		table_u64(table, task->flags);
		table_ids(table, after, count);
	}
	table_end(table);
}

static void print_request_facts(const struct drm_npu_coredump_request *request)
{
	text_print_fact(stdout, "Request", "%llu, %s priority: %s", request->id,
			npu_priority_name(request->priority), npu_status_name(request->status));
	text_print_fact(stdout, "Process", "%s, PID %u, client %llu", request->comm, request->pid,
			request->client_id);
	text_print_fact(stdout, "Model", "%s, ID %llu, program hash %016llx", request->model,
			request->model_id, request->model_hash);
	text_print_fact(stdout, "Progress", "%s of %s tasks, %s cycles",
			TEXT_COUNT(request->first_task), TEXT_COUNT(request->program_tasks),
			TEXT_COUNT(request->counters.v[NPU_COUNTER_BUSY_CYCLES]));
}

static void print_text(struct printer *printer, const struct drm_npu_coredump *dump)
{
	time_t seconds = (time_t)(dump->realtime_ns / 1000000000);
	char *target = text_describe_target(&dump->target), date[64] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(date, sizeof(date), "%F %T %Z", &local);
	text_print_fact(stdout, "Reset", "number %llu of accel%u, at %s", dump->resets, dump->index,
			date);
	text_print_fact(stdout, "Cause", "%s: %s", cause_of(dump)->name,
			cause_of(dump)->description);
	text_print_fact(stdout, "Device", "version %u.%u, %s%s, %u active requests",
			dump->hw_version >> 16, dump->hw_version & 0xffff,
			dump->hw_status & HW_STATUS_RUNNING ? "running" : "not running",
			dump->hw_status & HW_STATUS_FATAL ? ", fatal error" : "", dump->nr_active);
	text_print_fact(stdout, "Target", "%s", target);
	free(target);
	if (dump->request.id)
		print_request_facts(&dump->request);
	else
		text_print_fact(stdout, "Request", "none was running");
	putchar('\n');
	print_rings(FORMAT_TEXT, printer, dump);
	if (dump->request.nr_tasks) {
		putchar('\n');
		print_tasks(FORMAT_TEXT, printer, &dump->request);
	}
}

static void print_dump(enum format format, const struct drm_npu_coredump *dump)
{
	const struct drm_npu_coredump_request *request = &dump->request;
	struct printer printer = { .out = stdout };
	struct table *table;

	if (format == FORMAT_TEXT) {
		print_text(&printer, dump);
		return;
	}
	table = table_begin_summary(format, &printer, summary_columns, ARRAY_SIZE(summary_columns));
	table_u64(table, dump->index);
	table_string(table, cause_of(dump)->name);
	table_u64(table, dump->realtime_ns);
	table_u64(table, dump->resets);
	table_u64(table, dump->hw_status);
	table_u64(table, dump->nr_active);
	table_u64(table, request->id);
	table_u64(table, request->pid);
	table_string(table, request->comm);
	table_string(table, request->model);
	table_u64(table, request->model_hash);
	table_string(table, request->id ? npu_priority_name(request->priority) : NULL);
	table_string(table, request->id ? npu_status_name(request->status) : NULL);
	table_u64(table, request->program_tasks);
	table_end_summary(table, &request->counters, NPU_ALL_COUNTER_MASK);
	if (format != FORMAT_JSON)
		return;
	json_put_target(&printer, "target", &dump->target);
	print_rings(format, &printer, dump);
	print_tasks(format, &printer, request);
	json_end_object(&printer);
}

/* Gives a negative errno: -ENOEXEC if it is no dump of ours. */
static int read_dump(const char *path, struct dump_file *file)
{
	FILE *in = fopen(path, "rbe");
	int err;

	memset(file, 0, sizeof(*file));
	if (!in)
		return -errno;
	file->size = fread(file->bytes, 1, sizeof(file->bytes), in);
	err = ferror(in) ? -errno : 0;
	fclose(in);
	if (err)
		return err;
	return memcmp(file->dump.magic, DRM_NPU_COREDUMP_MAGIC, sizeof(file->dump.magic)) ?
		       -ENOEXEC :
		       0;
}

static int check_dump(const char *path, struct dump_file *file)
{
	struct drm_npu_coredump *dump = &file->dump;

	if (dump->major > DRM_NPU_COREDUMP_MAJOR)
		return cli_error(
			"%s has version %u.%u, which is newer than the %d.x that this npu reads; upgrade npu",
			path, dump->major, dump->minor, DRM_NPU_COREDUMP_MAJOR);
	if (file->size < MAX(sizeof(*dump), dump->size))
		return cli_error("%s is truncated: it has %zu of %zu bytes", path, file->size,
				 MAX(sizeof(*dump), dump->size));
	if (!dump->major || !memchr(dump->request.comm, 0, sizeof(dump->request.comm)) ||
	    !memchr(dump->request.model, 0, sizeof(dump->request.model)))
		return cli_error("%s is damaged", path);
	return 0;
}

/* The newest dump of ours among all drivers', for free(). NULL after the message. */
static char *find_dump(struct dump_file *file)
{
	uint64_t newest = 0;
	bool denied = false;
	char *path = NULL;
	glob_t found = {};
	size_t count = 0;

	glob(DUMPS, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int err = read_dump(found.gl_pathv[i], file);

		denied |= err == -EACCES;
		count += !err;
		if (err || file->dump.time_ns < newest)
			continue;
		newest = file->dump.time_ns;
		free(path);
		path = cli_nonnull(strdup(found.gl_pathv[i]));
	}
	globfree(&found);

	if (count > 1)
		cli_warn("%zu devices have a dump; this is the newest, %s", count, path);
	if (!path && denied)
		cli_error("no permission to read " DUMPS "; run this as root");
	else if (!path)
		cli_error(
			"no NPU has a dump; the driver leaves one when it resets a device, and the kernel keeps it for five minutes");
	return path;
}

static int show(const struct coredump_args *args, const char *path, struct dump_file *file)
{
	int err = read_dump(path, file);

	if (err == -ENOEXEC)
		return cli_error("%s is not a dump of the npu driver", path);
	if (err)
		return cli_error("cannot read %s: %s", path, strerror(-err));
	if (args->output && npu_file_write(args->output, file->bytes, file->size))
		return cli_lib_error();
	if (check_dump(path, file))
		return EXIT_FAILURE;
	print_dump(args->format, &file->dump);
	return 0;
}

static int dismiss(const char *path)
{
	FILE *out = fopen(path, "r+e");

	if (out)
		putc('1', out);
	return !out || fclose(out) ? cli_error("cannot dismiss %s: %m", path) : 0;
}

enum {
	KEY_DISMISS = CLI_KEY_FIRST
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct coredump_args *args = state->input;

	if (key == 'o')
		args->output = arg;
	else if (key == KEY_DISMISS)
		args->dismiss = true;
	else if (key == CLI_KEY_FORMAT)
		args->format = cli_parse_format(state, arg);
	else if (key == ARGP_KEY_ARG && !state->arg_num)
		args->path = arg;
	else if (key == ARGP_KEY_END && args->path && args->dismiss)
		cli_usage_error(state, "--dismiss acts on the kernel's dump, and takes no FILE");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0, "Also save the dump here", 0 },
	{ "dismiss", KEY_DISMISS, NULL, 0, "Then free it, so that the next reset can leave one",
	  0 },
	CLI_FORMAT_OPTION,
	{},
};

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[FILE]",
	.doc = "Show why the driver reset a device, and which request was running. Without FILE this "
	       "reads the newest dump that the kernel holds, which needs root.\v"
	       "Examples:\n"
	       "  npu coredump\n"
	       "  npu coredump -o hang.dump --dismiss\n"
	       "  npu coredump hang.dump --format json",
};

static int cmd_coredump(int argc, char **argv)
{
	static struct dump_file file;
	struct coredump_args args = {};
	char *path;
	int status;

	cli_parse(&argp, argc, argv, &args);
	if (args.path)
		return show(&args, args.path, &file);
	path = find_dump(&file);
	status = path ? show(&args, path, &file) : EXIT_FAILURE;
	if (!status && args.dismiss)
		status = dismiss(path);
	free(path);
	return status;
}

COMMAND(coredump, COMMAND_MONITOR, cmd_coredump, "Show why a device was reset");
