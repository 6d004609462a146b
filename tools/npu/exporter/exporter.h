/* SPDX-License-Identifier: MIT */
/*
 * The parts of the exporter for Prometheus.
 *
 * The module keeps all totals, so the exporter has none to lose. exporter.c keeps the time,
 * exposition.c spells the figures out, textfile.c and listener.c deliver them, and cgroup_names.c
 * reads what a cgroup's path says.
 */
#ifndef NPU_EXPORTER_H
#define NPU_EXPORTER_H

#include <sys/socket.h>

#include <npu/monitor.h>

/**
 * struct exporter_opts - What the command line asks for: a file, a listener or both.
 * @path: The file, or NULL.
 * @listen: The address as the user gave it, or NULL.
 * @device: The device to export, or NPU_DEVICE_ANY for all.
 * @period_ns: What the devices' gauges cover, and how often the file is written.
 * @count: Stop after so many periods; 0 for never.
 */
struct exporter_opts {
	const char *path;
	const char *listen;
	int device;
	uint64_t period_ns;
	uint64_t count;
};

/* Returns the exit status. */
int exporter_run(const struct exporter_opts *opts);

/**
 * struct exporter - Where the figures come from.
 * @device: As in the options.
 * @periodic: Updated each period, for the gauges.
 * @current: Updated for each exposition.
 * @failed_writes: Of the file.
 */
struct exporter {
	int device;
	struct npu_monitor *periodic;
	struct npu_monitor *current;
	uint64_t failed_writes;
};

/**
 * struct exposition - The figures in Prometheus's text format. Set the first two fields.
 * @known_ns: The reader has seen the series that began before this. Later ones are given as zero,
 *	since rate() takes a series to start at the value at which it is first seen.
 * @counters_only: Leave out all that stops being true once nobody renews it.
 * @text: For free().
 * @size: Its length.
 * @time_ns: The next @known_ns, once the reader has this.
 */
struct exposition {
	uint64_t known_ns;
	bool counters_only;
	char *text;
	size_t size;
	uint64_t time_ns;
};

/* Errors are libnpu's. */
int exposition_make(struct exposition *exposition, struct exporter *exporter);

/* Set @path and zero the rest. */
struct textfile {
	const char *path;
	uint64_t known_ns;
	uint64_t failing_ns; /* since when writes have failed; 0 if the last did not */
	bool written;
};

enum textfile_turn {
	TEXTFILE_GOING_ON,
	TEXTFILE_LAST, /* of --count */
	TEXTFILE_STOPPED,
};

/* Gives an error, which is libnpu's, only if there is no point in trying again. */
int textfile_write(struct textfile *file, struct exporter *exporter, enum textfile_turn turn);
void textfile_withdraw(struct textfile *file);

/* "PORT", "HOST:PORT" or "[IPV6]:PORT". Gives NULL, or what is wrong with it. */
const char *listener_parse(const char *text, struct sockaddr_storage *address);

/* Opening gives NULL after a message. The others take NULL too. */
struct listener *listener_open(const char *text, struct exporter *exporter);
void listener_close(struct listener *listener);
int listener_fd(const struct listener *listener);
int listener_timeout_ms(struct listener *listener, int most_ms);
void listener_serve(struct listener *listener);

/* Each is for free(), or NULL if the path does not tell. */
struct cgroup_names {
	char *unit;
	char *container;
	char *pod;
};

struct cgroup_names cgroup_names_of(const char *path);
void cgroup_names_free(struct cgroup_names *names);

#endif /* NPU_EXPORTER_H */
