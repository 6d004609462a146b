// SPDX-License-Identifier: MIT
/* npu record: stream the profile log into a capture file. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <npu/capture.h>
#include <npu/cgroup.h>
#include <npu/output.h>
#include <npu/runtime.h>

#include "cli.h"
#include "device_choice.h"
#include "pace.h"
#include "progress.h"
#include "supervisor.h"
#include "text.h"

/* One wake-up serves many requests. The kernel wakes us sooner if its log is filling. */
#define LATENCY_MS 200

/* A recorder that is killed loses no more than this and the latency. */
#define FLUSH_NS 500000000ULL

/* How finely a capture tells when other processes had the devices. */
#define TOTALS_NS 100000000ULL

enum {
	KEY_CGROUP = CLI_KEY_FIRST,
	KEY_DEVICE,
	KEY_DELAY,
	KEY_DURATION,
	KEY_MAX_SIZE,
	KEY_LEVEL,
	KEY_NO_ANNOTATIONS,
};

struct options {
	const char *path;
	pid_t pid;
	const char *cgroup;
	bool all;
	int device; /* or NPU_DEVICE_ANY */
	uint64_t delay_ns;
	uint64_t duration_ns;
	uint64_t max_size;
	bool no_tasks;
	bool no_annotations;
	bool force;
	char **command;
};

struct recorder {
	const struct options *options;
	struct npu_log_opts filter;
	char *description;
	bool filtered; /* some processes are left out */
	struct npu_log *log;
	struct npu_output *output;
	struct npu_capture_writer *writer;
	uint64_t start_ns;
	bool described
		[NPU_MAX_DEVICES]; /* by index: the capture has the device, or cannot get it */
	bool without_totals;	   /* the module does not give them */
	struct pace pace;
	struct progress progress;
	struct supervisor supervisor;
};

static void check_options(struct argp_state *state, const struct options *options)
{
	if (!options->path)
		cli_usage_error(state, "name the capture file with -o");
	if (!!options->pid + !!options->cgroup + options->all > 1)
		cli_usage_error(state, "choose one of --pid, --cgroup and --all");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const levels[] = { "task", "request", NULL };
	struct options *options = state->input;

	switch (key) {
	case 'o':
		options->path = arg;
		break;
	case 'p':
		options->pid = (pid_t)cli_parse_u64(state, "--pid", arg, 1, INT32_MAX);
		break;
	case 'a':
		options->all = true;
		break;
	case 'f':
		options->force = true;
		break;
	case KEY_CGROUP:
		options->cgroup = arg;
		break;
	case KEY_DEVICE:
		options->device = cli_parse_device(state, arg);
		break;
	case KEY_DELAY:
		options->delay_ns = cli_parse_duration(state, "--delay", arg);
		break;
	case KEY_DURATION:
		options->duration_ns = cli_parse_duration(state, "--duration", arg);
		if (!options->duration_ns)
			cli_usage_error(state, "--duration must be above zero");
		break;
	case KEY_MAX_SIZE:
		options->max_size = cli_parse_size(state, "--max-size", arg);
		if (options->max_size < NPU_CAPTURE_MIN_SIZE)
			cli_usage_error(state, "--max-size must be at least %uK",
					NPU_CAPTURE_MIN_SIZE >> 10);
		break;
	case KEY_LEVEL:
		options->no_tasks = cli_parse_choice(state, "--level", arg, levels);
		break;
	case KEY_NO_ANNOTATIONS:
		options->no_annotations = true;
		break;
	case ARGP_KEY_ARG:
		options->command = &state->argv[state->next - 1];
		state->next = state->argc;
		break;
	case ARGP_KEY_END:
		check_options(state, options);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int choose_cgroup(struct recorder *recorder, const char *name)
{
	if (npu_cgroup_id(name, &recorder->filter.cgroup_id))
		return cli_lib_error();
	recorder->description = cli_asprintf("cgroup %s", name);
	return EXIT_SUCCESS;
}

static int choose_process(struct recorder *recorder, pid_t pid)
{
	if (supervisor_watch(&recorder->supervisor, pid))
		return EXIT_FAILURE;
	recorder->filter.pid = pid;
	recorder->filter.flags |= DRM_NPU_LOG_DESCENDANTS;
	recorder->description = cli_asprintf("process %d", pid);
	return EXIT_SUCCESS;
}

static void choose_command(struct recorder *recorder, char **command)
{
	recorder->filter.pid = getpid();
	recorder->filter.flags |= DRM_NPU_LOG_DESCENDANTS;
	recorder->description = cli_asprintf("%s", *command);
	while (*++command && strlen(recorder->description) < 256) {
		char *longer = cli_asprintf("%s %s", recorder->description, *command);

		free(recorder->description);
		recorder->description = longer;
	}
}

/* Find out now, before a file is made or a command run, whether we can record what was asked for. */
static int check_access(struct recorder *recorder, bool *sees_all)
{
	NPU_OPTS(npu_log_opts, opts, .flags = DRM_NPU_LOG_STOPPED);
	pid_t pid = recorder->options->pid;
	struct drm_npu_reader_status status;
	struct npu_log *log;
	char path[32];
	struct stat st;
	int err;

	if (npu_log_open(NULL, &opts, &log))
		return cli_lib_error();
	err = npu_log_status(log, &status);
	npu_log_close(log);
	if (err)
		return cli_lib_error();

	*sees_all = status.flags & DRM_NPU_READER_SEES_ALL;
	snprintf(path, sizeof(path), "/proc/%d", pid);
	if (pid && !*sees_all && !stat(path, &st) && st.st_uid != geteuid())
		return cli_error("process %d is another user's; recording it needs CAP_PERFMON",
				 pid);
	return EXIT_SUCCESS;
}

static int check_devices(struct recorder *recorder)
{
	int device = recorder->options->device, count;
	struct drm_npu_source *sources;
	bool found = false;

	count = npu_sources(0, &sources, sizeof(*sources));
	for (int i = 0; i < count; i++)
		found |= device_matches(device, sources[i].index);
	free(sources);

	recorder->without_totals = count < 0;
	if (count < 0)
		cli_warn("%s; the capture will lack the devices' names and totals",
			 npu_last_error());
	else if (!found && device != NPU_DEVICE_ANY)
		return cli_error("there is no device %d; \"npu info\" lists them", device);
	else if (!found)
		cli_warn("no device reports to the profiler yet; any that comes will be recorded");
	return EXIT_SUCCESS;
}

static int choose_scope(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	bool sees_all = false;

	recorder->filter = (struct npu_log_opts){
		.size = sizeof(recorder->filter),
		.flags = DRM_NPU_LOG_MODELS | DRM_NPU_LOG_NONBLOCK |
			 (options->no_tasks ? 0 : DRM_NPU_LOG_TASKS) |
			 (options->no_annotations ? 0 : DRM_NPU_LOG_ANNOTATIONS),
		.devices = device_filter(options->device),
		.latency_ms = LATENCY_MS,
	};
	if (check_access(recorder, &sees_all) || check_devices(recorder))
		return EXIT_FAILURE;
	recorder->filtered = !sees_all || options->pid || options->cgroup ||
			     (options->command && !options->all);
	if (options->pid)
		return choose_process(recorder, options->pid);
	if (options->cgroup && !sees_all)
		cli_warn("without CAP_PERFMON, only your own processes in the cgroup are recorded");
	if (options->cgroup)
		return choose_cgroup(recorder, options->cgroup);
	if (options->command && !options->all)
		choose_command(recorder, options->command);
	else if (sees_all)
		recorder->description = cli_asprintf("all processes");
	else
		recorder->description = cli_asprintf("the processes of user %u", geteuid());
	return EXIT_SUCCESS;
}

static const char *output_name(const struct options *options)
{
	return strcmp(options->path, "-") ? options->path : "standard output";
}

/* An old file of that name stays until the output is committed. */
static int create_file(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	NPU_OPTS(npu_capture_opts, opts, .max_size = options->max_size,
		 .start_ns = recorder->start_ns, .description = recorder->description,
		 .filtered = recorder->filtered, .no_cgroups = npu_cgroup_note() != NULL);
	int err = npu_output_open(options->path,
				  NPU_OUTPUT_PRIVATE | (options->force ? 0 : NPU_OUTPUT_NEW),
				  &recorder->output);

	if (err == -EEXIST)
		return cli_error("%s; choose another name, or replace it with --force",
				 npu_last_error());
	if (!err)
		err = npu_capture_create_fd(npu_output_fd(recorder->output), output_name(options),
					    &opts, &recorder->writer);
	return err ? cli_lib_error() : EXIT_SUCCESS;
}

/* A reading that cannot be had is skipped: the next covers its time too. */
static int write_totals(struct recorder *recorder)
{
	struct drm_npu_source *sources = NULL;
	int count = 0, err = 0;

	if (!recorder->without_totals)
		count = npu_sources(recorder->filter.devices, &sources, sizeof(*sources));
	for (int i = 0; i < count && !err; i++) {
		if (device_matches(recorder->options->device, sources[i].index))
			err = npu_capture_write_source(recorder->writer, &sources[i],
						       sizeof(*sources));
	}
	free(sources);
	return err;
}

static int open_log(struct recorder *recorder)
{
	return npu_log_open(NULL, &recorder->filter, &recorder->log) ?: write_totals(recorder);
}

static int copy_record(struct recorder *recorder, const struct drm_npu_record *record)
{
	uint32_t device;

	if (record->type != DRM_NPU_RECORD_REQUEST)
		return npu_capture_write(recorder->writer, record);
	device = ((const struct drm_npu_request_record *)record)->device;
	if (!device_matches(recorder->options->device, device))
		return 0;

	/* The device may have come since the last reading. */
	if (device < NPU_MAX_DEVICES && !recorder->described[device]) {
		recorder->described[device] = true;
		if (write_totals(recorder))
			return -EIO;
	}
	return npu_capture_write(recorder->writer, record);
}

/* Returns 1 if more records may be waiting, 0 if not, or a negative errno. */
static int copy_records(struct recorder *recorder)
{
	for (int i = 0; i < PACE_RECORDS; i++) {
		const struct drm_npu_record *record;
		int err = npu_log_next(recorder->log, &record);

		if (err <= 0) {
			pace_caught_up(&recorder->pace);
			return err == -EAGAIN ? 0 : err;
		}
		err = copy_record(recorder, record);
		if (err)
			return err;
	}
	return 1;
}

static void show_progress(struct recorder *recorder)
{
	const struct npu_capture_info *info = npu_capture_writer_info(recorder->writer);

	/* A command has the terminal to itself. */
	if (recorder->options->command || !isatty(STDERR_FILENO))
		return;
	progress_update(&recorder->progress, "%" PRIu64 " s, %s requests, %" PRIu64 " lost, %s",
			(npu_now_ns() - recorder->start_ns) / 1000000000,
			TEXT_COUNT(info->requests), info->lost_requests, TEXT_BYTES(info->bytes));
}

static int stream(struct recorder *recorder)
{
	uint64_t duration_ns = recorder->options->duration_ns, now = npu_now_ns();
	uint64_t end_ns = duration_ns ? now + duration_ns : UINT64_MAX, flush_ns = now + FLUSH_NS;
	uint64_t totals_ns = now + TOTALS_NS;
	int more = 0;

	for (;;) {
		supervisor_wait(&recorder->supervisor, more ? -1 : npu_log_fd(recorder->log),
				more ? npu_now_ns() + PACE_PAUSE_NS : MIN(end_ns, totals_ns));
		now = npu_now_ns();
		if (recorder->supervisor.done || now >= end_ns)
			break;
		more = copy_records(recorder);
		if (more < 0)
			return more;
		if (now < totals_ns)
			continue;
		if (write_totals(recorder))
			return -EIO;
		totals_ns = now + TOTALS_NS;
		if (now < flush_ns)
			continue;
		if (npu_capture_flush(recorder->writer))
			return -EIO;
		flush_ns = now + FLUSH_NS;
		show_progress(recorder);
	}

	for (more = npu_log_stop(recorder->log) ?: write_totals(recorder) ?: 1; more > 0;)
		more = copy_records(recorder);
	return more;
}

static void print_summary(struct recorder *recorder)
{
	const struct npu_capture_info *info = npu_capture_writer_info(recorder->writer);

	fprintf(stderr, "%s: captured %" PRIu64 " requests and lost %" PRIu64 "; %s in ",
		program_invocation_short_name, info->requests, info->lost_requests,
		TEXT_BYTES(info->bytes));
	text_print(stderr, output_name(recorder->options));
	fputc('\n', stderr);
	if (info->lost_requests || info->lost_annotations)
		cli_warn("%" PRIu64 " requests and %" PRIu64
			 " annotations were lost; try --level request, "
			 "or a larger /sys/module/npu/parameters/log_size_kib%s",
			 info->lost_requests, info->lost_annotations,
			 recorder->pace.may_hurry ? "" : "; on busy CPUs, CAP_SYS_NICE helps most");
}

static int record(struct recorder *recorder)
{
	int err = 0;

	while (!recorder->supervisor.done && npu_now_ns() < recorder->start_ns)
		supervisor_wait(&recorder->supervisor, -1, recorder->start_ns);
	if (recorder->supervisor.done)
		cli_warn("the recording ended within --delay");
	else if (!recorder->log)
		err = open_log(recorder);

	if (recorder->log && !recorder->options->command) {
		fprintf(stderr, "%s: recording ", program_invocation_short_name);
		text_print(stderr, recorder->description);
		fputs("; Ctrl-C stops\n", stderr);
	}
	if (recorder->log && !err) {
		pace_start(&recorder->pace, npu_log_fd(recorder->log));
		err = stream(recorder);
		pace_stop(&recorder->pace);
	}
	progress_clear(&recorder->progress);
	if (err || npu_capture_finish(recorder->writer, 0) || npu_output_commit(recorder->output))
		return cli_error("%s\nrecording has stopped; what was written before can be read",
				 npu_last_error());
	print_summary(recorder);
	return EXIT_SUCCESS;
}

static int run(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	uint64_t end_ns;
	int status;

	if (cli_check_binary_output(options->path) || choose_scope(recorder))
		return EXIT_FAILURE;
	cli_note_cgroups();
	recorder->start_ns = npu_now_ns() + options->delay_ns;
	if (create_file(recorder) || supervisor_take_signals(&recorder->supervisor))
		return EXIT_FAILURE;
	if (!options->delay_ns && open_log(recorder))
		return cli_lib_error();
	if (options->command &&
	    supervisor_run(&recorder->supervisor, options->command, cli_is_stdout(options->path)))
		return EXIT_FAILURE;

	status = npu_output_commit(recorder->output) ? cli_lib_error() : record(recorder);
	npu_log_close(recorder->log);
	recorder->log = NULL;

	/* A command runs on after a failure of ours, but not past --duration. */
	end_ns = options->duration_ns ? recorder->start_ns + options->duration_ns : UINT64_MAX;
	return supervisor_finish(&recorder->supervisor, end_ns) ?: status;
}

static const struct argp_option option_table[] = {
	{ "output", 'o', "FILE", 0, "Write the capture here; - is standard output" },
	{ "force", 'f', NULL, 0, "Replace FILE if it exists" },
	{ "max-size", KEY_MAX_SIZE, "N", 0, "Keep only the newest N bytes, such as 64M" },
	{ .doc = "Whom to record, in place of COMMAND:" },
	{ "pid", 'p', "PID", 0, "A running process and its descendants, until it exits" },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "A cgroup and those below it" },
	{ "all", 'a', NULL, 0, "All that you may see (the default without COMMAND)" },
	{ .doc = "When and what:" },
	{ "device", KEY_DEVICE, "N", 0, "Only this device, by its number in npu info" },
	{ "delay", KEY_DELAY, "S", 0, "Start after S seconds" },
	{ "duration", KEY_DURATION, "S", 0, "Stop after S seconds, and send COMMAND SIGTERM" },
	{ "level", KEY_LEVEL, "LEVEL", 0, "task (the default), or request, which has no layers" },
	{ "no-annotations", KEY_NO_ANNOTATIONS, NULL, 0, "Leave out ranges, points and steps" },
	{},
};

static const struct argp argp = {
	option_table,
	parse_option,
	"-o FILE [-- COMMAND...]",
	"Record the requests and annotations of all devices in one file.\v"
	"Recording ends with COMMAND, after --duration, or at Ctrl-C. No submitter waits for it: "
	"what the recorder misses, it counts. Other users' processes need CAP_PERFMON.\n\n"
	"Examples:\n"
	"  npu record -o run.cap -- npu run model.tflite --repeat 100\n"
	"  npu record -o app.cap -p 4711 --duration 10\n"
	"  npu record -o pod.cap --cgroup system.slice/camera.service\n"
	"  npu record -o last.cap --max-size 64M",
};

static int cmd_record(int argc, char **argv)
{
	struct options options = { .device = NPU_DEVICE_ANY };
	struct recorder recorder = { .options = &options, .supervisor = SUPERVISOR_INIT };
	int status;

	cli_parse(&argp, argc, argv, &options);
	status = run(&recorder);
	npu_log_close(recorder.log);
	npu_capture_writer_free(recorder.writer);
	npu_output_close(recorder.output);
	free(recorder.description);
	return status;
}

COMMAND(record, COMMAND_RECORD, cmd_record, "Record requests and annotations in a capture file");
