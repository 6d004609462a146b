// SPDX-License-Identifier: MIT
/* npu record: stream the profile log into a capture file. */
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <npu/capture.h>
#include <npu/runtime.h>

#include "cli.h"
#include "progress.h"
#include "text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* One wake-up serves many requests. The kernel wakes us sooner if its log is filling. */
#define LATENCY_MS 200

/* A recorder that is killed loses no more than this and the latency. */
#define FLUSH_NS 500000000ULL

/*
 * After this many records, signals and the clock get a turn, and so does a submitter that the
 * scheduler has left waiting behind us until its next tick.
 */
#define RECORDS_PER_TURN 256
#define PAUSE_NS	 10000

/* The longest slice that the scheduler grants, and a third of a submitter's weight. */
#define TIME_SLICE_NS 100000000
#define NICENESS      5

enum {
	KEY_CGROUP = CLI_KEY_FIRST,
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
	struct npu_log *log;
	struct npu_capture_writer *writer;
	uint64_t start_ns;
	struct progress progress;

	int signal_fd;
	int pid_fd;  /* of --pid, or -1 */
	pid_t child; /* 0 once it has ended */
	int child_status;
	bool child_signalled; /* by us or by the terminal, so its death is no failure */
	bool done;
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

static uint64_t cgroup_id_at(const char *path)
{
	struct statfs fs;
	struct stat st;

	if (statfs(path, &fs) || fs.f_type != CGROUP2_SUPER_MAGIC || stat(path, &st))
		return 0;
	return S_ISDIR(st.st_mode) ? st.st_ino : 0;
}

static int choose_cgroup(struct recorder *recorder, const char *name)
{
	char *below_root = cli_asprintf(CGROUP_ROOT "/%s", name);

	recorder->filter.cgroup_id = cgroup_id_at(name) ?: cgroup_id_at(below_root);
	free(below_root);
	if (!recorder->filter.cgroup_id)
		return cli_error(
			"%s is not a cgroup; name a directory of cgroup v2, such as one in " CGROUP_ROOT,
			name);
	recorder->description = cli_asprintf("cgroup %s", name);
	return EXIT_SUCCESS;
}

static int choose_process(struct recorder *recorder, pid_t pid)
{
	recorder->pid_fd = pidfd_open(pid, 0);
	if (recorder->pid_fd < 0)
		return cli_error("there is no process %d", pid);
	recorder->filter.pid = pid;
	recorder->filter.flags |= DRM_NPU_LOG_DESCENDANTS;
	recorder->description = cli_asprintf("process %d", pid);
	return EXIT_SUCCESS;
}

/* The command's orphans come to us, and so remain our descendants. */
static void choose_command(struct recorder *recorder, char **command)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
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

static int choose_scope(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	bool sees_all = false;

	recorder->filter = (struct npu_log_opts){
		.size = sizeof(recorder->filter),
		.flags = DRM_NPU_LOG_MODELS | DRM_NPU_LOG_NONBLOCK |
			 (options->no_tasks ? 0 : DRM_NPU_LOG_TASKS) |
			 (options->no_annotations ? 0 : DRM_NPU_LOG_ANNOTATIONS),
		.latency_ms = LATENCY_MS,
	};
	if (check_access(recorder, &sees_all))
		return EXIT_FAILURE;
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

static int create_file(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	NPU_OPTS(npu_capture_opts, opts, .max_size = options->max_size,
		 .start_ns = recorder->start_ns, .description = recorder->description,
		 .overwrite = options->force);
	int err = npu_capture_create(options->path, &opts, &recorder->writer);

	if (err == -EEXIST)
		return cli_error("%s; choose another name, or replace it with --force",
				 npu_last_error());
	return err ? cli_lib_error() : EXIT_SUCCESS;
}

/* A full disk or a closed pipe is to fail a write, not to kill us. @old is for the command. */
static int take_signals(struct recorder *recorder, sigset_t *old)
{
	sigset_t set;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	if (signal(SIGHUP, SIG_DFL) == SIG_IGN)
		signal(SIGHUP, SIG_IGN);
	else
		sigaddset(&set, SIGHUP);
	recorder->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (recorder->signal_fd < 0)
		return cli_error("cannot catch signals: %m");
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, old);
	return EXIT_SUCCESS;
}

static int start_command(struct recorder *recorder, const sigset_t *mask)
{
	char **command = recorder->options->command;
	posix_spawnattr_t attributes;
	struct stat st;
	int err;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	err = posix_spawnp(&recorder->child, command[0], NULL, &attributes, command, environ);
	posix_spawnattr_destroy(&attributes);
	if (!err)
		return EXIT_SUCCESS;

	/* An empty capture would be in the way of the next attempt. */
	recorder->child = 0;
	if (!lstat(recorder->options->path, &st) && S_ISREG(st.st_mode))
		unlink(recorder->options->path);
	return cli_error("cannot run %s: %s", command[0], strerror(err));
}

/*
 * Let a submitter that wakes up take the CPU from us at once, so that we work while it waits for the
 * device. It does so if it has the shorter time slice and is not past its share. SCHED_IDLE would
 * do the same, but starve us on a busy machine.
 */
static void give_way(void)
{
	struct sched_attr attr;

	if (sched_getattr(0, &attr, sizeof(attr), 0) || attr.sched_policy != SCHED_OTHER)
		return;
	attr.sched_policy = SCHED_BATCH;
	/* Whoever gave us a priority meant it. */
	attr.sched_nice = attr.sched_nice ? attr.sched_nice : NICENESS;
	attr.sched_runtime = TIME_SLICE_NS;
	sched_setattr(0, &attr, 0);
}

static void reap_children(struct recorder *recorder)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid != recorder->child)
			continue;
		recorder->child = 0;
		recorder->child_status = status;
		recorder->done = true;
	}
}

/* The first signal is the command's, so that its last requests are recorded too. */
static void handle_signals(struct recorder *recorder)
{
	struct signalfd_siginfo info;

	while (read(recorder->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD) {
			reap_children(recorder);
		} else if (!recorder->child || recorder->child_signalled) {
			recorder->done = true;
		} else {
			recorder->child_signalled = true;
			if (info.ssi_code != SI_KERNEL)
				kill(recorder->child, (int)info.ssi_signo);
		}
	}
}

/* Wait for records, a signal, the end of the process, or @deadline_ns. */
static void wait_until(struct recorder *recorder, uint64_t deadline_ns, bool for_records)
{
	uint64_t now = npu_now_ns(), left = deadline_ns - MIN(deadline_ns, now);
	struct timespec timeout = { (time_t)(left / 1000000000), (long)(left % 1000000000) };
	struct pollfd fds[] = {
		{ recorder->signal_fd, POLLIN },
		{ recorder->pid_fd, POLLIN },
		{ for_records ? npu_log_fd(recorder->log) : -1, POLLIN },
	};

	if (ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) <= 0)
		return;
	if (fds[0].revents)
		handle_signals(recorder);
	if (fds[1].revents)
		recorder->done = true;
}

/* Returns 1 if more records may be waiting, 0 if not, or a negative errno. */
static int copy_records(struct recorder *recorder)
{
	for (int i = 0; i < RECORDS_PER_TURN; i++) {
		const struct drm_npu_record *record;
		int err = npu_log_next(recorder->log, &record);

		if (err <= 0)
			return err == -EAGAIN ? 0 : err;
		err = npu_capture_write(recorder->writer, record);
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
	int more = 0;

	for (;;) {
		wait_until(recorder, more ? npu_now_ns() + PAUSE_NS : MIN(end_ns, flush_ns), !more);
		now = npu_now_ns();
		if (recorder->done || now >= end_ns)
			break;
		more = copy_records(recorder);
		if (more < 0)
			return more;
		if (now < flush_ns)
			continue;
		if (npu_capture_flush(recorder->writer))
			return -EIO;
		flush_ns = now + FLUSH_NS;
		show_progress(recorder);
	}

	for (more = npu_log_stop(recorder->log) ?: 1; more > 0;)
		more = copy_records(recorder);
	return more;
}

static void print_summary(struct recorder *recorder)
{
	const struct npu_capture_info *info = npu_capture_writer_info(recorder->writer);

	fprintf(stderr, "%s: captured %" PRIu64 " requests and lost %" PRIu64 "; %s in ",
		program_invocation_short_name, info->requests, info->lost_requests,
		TEXT_BYTES(info->bytes));
	text_print(stderr, recorder->options->path);
	fputc('\n', stderr);
	if (info->lost_requests || info->lost_annotations)
		cli_warn("%" PRIu64 " requests and %" PRIu64
			 " annotations were lost; try --level request, "
			 "or a larger /sys/module/npu/parameters/log_size_kib",
			 info->lost_requests, info->lost_annotations);
}

static int record(struct recorder *recorder)
{
	int err = 0;

	while (!recorder->done && npu_now_ns() < recorder->start_ns)
		wait_until(recorder, recorder->start_ns, false);
	if (recorder->done)
		cli_warn("the recording ended within --delay");
	else if (!recorder->log)
		err = npu_log_open(NULL, &recorder->filter, &recorder->log);

	if (recorder->log && !recorder->options->command) {
		fprintf(stderr, "%s: recording ", program_invocation_short_name);
		text_print(stderr, recorder->description);
		fputs("; Ctrl-C stops\n", stderr);
	}
	if (recorder->log)
		err = stream(recorder);
	progress_clear(&recorder->progress);
	if (err || npu_capture_finish(recorder->writer, 0))
		return cli_error("%s\nrecording has stopped; what was written before can be read",
				 npu_last_error());
	print_summary(recorder);
	return EXIT_SUCCESS;
}

/* A command runs on after a failure of ours, but not past --duration. */
static int finish_command(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	uint64_t end_ns = options->duration_ns ? recorder->start_ns + options->duration_ns :
						 UINT64_MAX;
	int status;

	while (recorder->child && !recorder->done && npu_now_ns() < end_ns)
		wait_until(recorder, end_ns, false);
	if (recorder->child) {
		recorder->child_signalled = true;
		kill(recorder->child, SIGTERM);
		if (recorder->pid_fd >= 0)
			close(recorder->pid_fd);
		recorder->pid_fd = -1;
		for (recorder->done = false; !recorder->done;)
			wait_until(recorder, UINT64_MAX, false);
	}

	status = recorder->child_status;
	if (!status || recorder->child_signalled)
		return EXIT_SUCCESS;
	if (WIFSIGNALED(status))
		return cli_error("%s was killed: %s", options->command[0],
				 strsignal(WTERMSIG(status)));
	return cli_error("%s exited with status %d", options->command[0], WEXITSTATUS(status));
}

static int run(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	sigset_t mask;
	int status;

	if (choose_scope(recorder))
		return EXIT_FAILURE;
	recorder->start_ns = npu_now_ns() + options->delay_ns;
	if (!options->delay_ns && npu_log_open(NULL, &recorder->filter, &recorder->log))
		return cli_lib_error();
	if (create_file(recorder) || take_signals(recorder, &mask))
		return EXIT_FAILURE;
	if (options->command && start_command(recorder, &mask))
		return EXIT_FAILURE;

	give_way();
	status = record(recorder);
	npu_log_close(recorder->log);
	recorder->log = NULL;
	return finish_command(recorder) ?: status;
}

static const struct argp_option option_table[] = {
	{ "output", 'o', "FILE", 0, "Write the capture here" },
	{ "force", 'f', NULL, 0, "Replace FILE if it exists" },
	{ "max-size", KEY_MAX_SIZE, "N", 0, "Keep only the newest N bytes, such as 64M" },
	{ .doc = "Whom to record, in place of COMMAND:" },
	{ "pid", 'p', "PID", 0, "A running process and its descendants, until it exits" },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "A cgroup and those below it" },
	{ "all", 'a', NULL, 0, "All that you may see (the default without COMMAND)" },
	{ .doc = "When and what:" },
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
	"Recording ends with COMMAND, after --duration, or at Ctrl-C. It never slows a submitter: "
	"what the recorder misses, it counts. Other users' processes need CAP_PERFMON.\n\n"
	"Examples:\n"
	"  npu record -o run.cap -- npu run model.tflite --repeat 100\n"
	"  npu record -o app.cap -p 4711 --duration 10\n"
	"  npu record -o pod.cap --cgroup system.slice/camera.service\n"
	"  npu record -o last.cap --max-size 64M",
};

static int cmd_record(int argc, char **argv)
{
	struct options options = {};
	struct recorder recorder = { .options = &options, .signal_fd = -1, .pid_fd = -1 };
	int status;

	cli_parse(&argp, argc, argv, &options);
	status = run(&recorder);
	npu_log_close(recorder.log);
	npu_capture_writer_free(recorder.writer);
	free(recorder.description);
	return status;
}

COMMAND(record, COMMAND_RECORD, cmd_record, "Record requests and annotations in a capture file");
