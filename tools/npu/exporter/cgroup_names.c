// SPDX-License-Identifier: MIT
/*
 * The systemd unit, container and Kubernetes pod that a cgroup's path names. Runtimes name a cgroup
 * in one of two styles, such as "docker/ID" and, under systemd, "docker-ID.scope". The outermost
 * name counts, since a tenant can call the cgroups below its own whatever it likes.
 */
#include <regex.h>
#include <string.h>

#include "cli.h"
#include "exporter.h"

#define HEX(count) "[0-9a-f]{" #count "}"
#define POD_UID	   HEX(8) "([-_]?" HEX(4) "){3}[-_]?" HEX(12)

enum pattern {
	UNIT,
	USER_UNIT,
	CONTAINER,
	MACHINE,
	POD,
	NR_PATTERNS
};

/* The name is the second group. */
static const char *const patterns[NR_PATTERNS] = {
	[UNIT] = "(/)([^/]+\\.(service|scope))(/|$)",
	[USER_UNIT] = "^/user.slice/user-[0-9]+.slice/user@[0-9]+.service(/[^/]+\\.slice)*"
		      "/([^/]+\\.(service|scope))(/|$)",
	[CONTAINER] = "([-/:])(" HEX(64) ")(\\.scope)?(/|$)",
	[MACHINE] = "/(lxc\\.payload\\.|systemd-nspawn@)([^/.]+)",
	[POD] = "([-/])pod(" POD_UID ")(\\.slice)?([/:]|$)",
};

static char *find(enum pattern pattern, const char *path)
{
	static regex_t compiled[NR_PATTERNS];
	static bool is_compiled[NR_PATTERNS];
	regmatch_t groups[3];

	if (!is_compiled[pattern] && regcomp(&compiled[pattern], patterns[pattern], REG_EXTENDED))
		cli_nonnull(NULL);
	is_compiled[pattern] = true;
	if (regexec(&compiled[pattern], path, ARRAY_SIZE(groups), groups, 0))
		return NULL;
	return cli_nonnull(strndup(path + groups[2].rm_so, groups[2].rm_eo - groups[2].rm_so));
}

struct cgroup_names cgroup_names_of(const char *path)
{
	struct cgroup_names names = {
		.unit = find(USER_UNIT, path) ?: find(UNIT, path),
		.container = find(CONTAINER, path) ?: find(MACHINE, path),
		.pod = find(POD, path),
	};

	/* A dash in a slice's name would stand for a level, so systemd's style has underscores. */
	for (char *at = names.pod; at && (at = strchr(at, '_'));)
		*at = '-';
	return names;
}

void cgroup_names_free(struct cgroup_names *names)
{
	free(names->unit);
	free(names->container);
	free(names->pod);
}
