// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "symbols.h"

struct symbol_file {
	__u64 id;
	char *path;
	int fd; /* until its symbols are loaded; else -1 */
	Dwfl *dwfl;
	Dwfl_Module *module;
};

static struct symbol_file *find_file(const struct symbols *symbols, __u64 id)
{
	for (size_t i = 0; i < symbols->count; i++)
		if (symbols->files[i].id == id)
			return &symbols->files[i];
	return NULL;
}

static char *join_names(const struct file_event *event)
{
	char *path = cli_nonnull(calloc(event->size + 1, 1));
	size_t length;

	for (size_t at = 0; at < event->size; at += length + 1) {
		char *to;

		length = strnlen(event->names + at, event->size - at - 1);
		to = path + event->size - at - length - 1;
		*to = '/';
		memcpy(to + 1, event->names + at, length);
	}
	return path;
}

/* The path is another user's, and may lead to anything by now: look before opening it. */
static int open_if_same(const char *path, __u64 inode)
{
	int fd = -1, handle = open(path, O_PATH | O_CLOEXEC);
	char again[64];
	struct stat st;

	if (handle < 0)
		return -1;
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) && st.st_ino == inode) {
		snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
		fd = open(again, O_RDONLY | O_CLOEXEC);
	}
	close(handle);
	return fd;
}

void symbols_add_file(struct symbols *symbols, const struct file_event *event)
{
	struct symbol_file file = { .id = event->file };
	char mapping[96];

	if (find_file(symbols, file.id))
		return;

	/* The mapping also reaches a file that is deleted, or in a container. */
	snprintf(mapping, sizeof(mapping), "/proc/%u/map_files/%llx-%llx", event->pid, event->start,
		 event->end);
	file.path = join_names(event);
	file.fd = open_if_same(mapping, event->inode);
	if (file.fd < 0)
		file.fd = open_if_same(file.path, event->inode);

	symbols->files =
		cli_nonnull(reallocarray(symbols->files, symbols->count + 1, sizeof(file)));
	symbols->files[symbols->count++] = file;
}

static void load_symbols(struct symbol_file *file)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};

	file->dwfl = cli_nonnull(dwfl_begin(&callbacks));
	file->module = dwfl_report_elf(file->dwfl, file->path, file->path, file->fd, 0, true);
	dwfl_report_end(file->dwfl, NULL, NULL);
	if (!file->module)
		close(file->fd);
	file->fd = -1;
}

static const char *function_at(Dwfl_Module *module, __u64 offset)
{
	GElf_Addr bias;
	Elf *elf = dwfl_module_getelf(module, &bias);
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		const char *name;
		GElf_Off into;
		GElf_Sym symbol;

		if (segment.p_type != PT_LOAD || offset - segment.p_offset >= segment.p_filesz)
			continue;
		name = dwfl_module_addrinfo(module,
					    offset - segment.p_offset + segment.p_vaddr + bias,
					    &into, &symbol, NULL, NULL, NULL);
		return name && into < symbol.st_size ? name : NULL;
	}
	return NULL;
}

/* Takes over @name. A system that runs C++ programs has the library that reads their names. */
static char *demangle(char *name)
{
	static char *(*cxa_demangle)(const char *, char *, size_t *, int *);
	char *plain;

	if (strncmp(name, "_Z", 2) != 0)
		return name;
	if (!cxa_demangle) {
		void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

		cxa_demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
	}

	plain = cxa_demangle ? cxa_demangle(name, NULL, NULL, NULL) : NULL;
	if (!plain)
		return name;
	free(name);
	return plain;
}

char *symbols_name(struct symbols *symbols, const struct frame *frame)
{
	struct symbol_file *file = find_file(symbols, frame->file);
	const char *function;

	if (file && file->fd >= 0)
		load_symbols(file);
	function = file && file->module ? function_at(file->module, frame->offset) : NULL;
	if (function)
		return demangle(cli_nonnull(strndup(function, strcspn(function, "@"))));
	return cli_asprintf("[%s]", file ? basename(file->path) : "unknown");
}

void symbols_free(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++) {
		if (symbols->files[i].fd >= 0)
			close(symbols->files[i].fd);
		dwfl_end(symbols->files[i].dwfl);
		free(symbols->files[i].path);
	}
	free(symbols->files);
}
