// SPDX-License-Identifier: MIT
/* npu top in a terminal. Every key and resize draws the whole screen again from the latest frame. */
#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "text.h"
#include "top.h"

#define KEY_ESCAPE	 27
#define ESCAPE_DELAY_MS	 50
#define FIRST_PERIOD_NS	 250000000ULL /* so that the screen is not blank for long */
#define LINES_PER_DEVICE 3
#define HISTORY_LABEL	 8
#define NR_LEVELS	 8

enum color {
	COLOR_UTILIZATION = 1,
	COLOR_BANDWIDTH,
	COLOR_NOTE,
};

/**
 * struct screen - What the user has chosen to look at.
 * @top: The frames.
 * @utf8: Whether the terminal takes UTF-8.
 * @has_frame: The first period has ended.
 * @selected: A place in the frame's rows.
 * @follows: The user has moved the selection, which now stays with its process or tenant.
 * @first: The row or layer at the top of the list.
 * @page: How many the list has room for.
 * @layers: Shown in the place of the rows, unless NULL.
 * @message: Why the last key did nothing, or "".
 * @quit: The user has had enough.
 */
struct screen {
	struct top *top;
	bool utf8;
	bool has_frame;
	long selected;
	bool follows;
	long first;
	long page;
	struct top_layers *layers;
	char message[256];
	bool quit;
};

/* Write a line of escaped text, cut or padded to the width of the screen. */
static void put(const struct screen *screen, int y, attr_t attributes, const char *text)
{
	size_t used = 0;

	if (move(y, 0) == ERR)
		return;
	attrset(attributes);
	while (*text) {
		const char *start = text;
		char character[8] = "";
		size_t width;

		text_next(&text);
		memcpy(character, start, text - start);
		width = text_width(character);
		if (used + width > COLS)
			break;
		used += width;
		if (screen->utf8 || text - start == 1)
			addstr(character);
		else
			addnstr("??", width);
	}
	for (; used < COLS; used++)
		addch(' ');
}

static void put_and_free(const struct screen *screen, int y, attr_t attributes, char *text)
{
	put(screen, y, attributes, text);
	free(text);
}

/* The newest frame is at the right. Any work at all shows as the lowest bar. */
static void draw_history(const struct screen *screen, int y, enum color color,
			 const struct top_device *device)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const ascii[] = { " ", "_", ".", ":", "-", "=", "+", "*", "#" };
	const float *history = color == COLOR_UTILIZATION ? device->utilizations :
							    device->bandwidths;
	long width = MIN(COLS - HISTORY_LABEL - 2, TOP_HISTORY);

	put(screen, y, A_NORMAL, color == COLOR_UTILIZATION ? "  util" : "  DRAM");
	if (width <= 0 || mvaddch(y, HISTORY_LABEL, '[') == ERR)
		return;
	attrset(COLOR_PAIR(color));
	for (long age = width; age > 0; age--) {
		float share = age > device->nr_frames ?
				      0 :
				      history[(device->nr_frames - age) % TOP_HISTORY];
		int level = share > 0 ? (int)ceilf(fminf(share, 1) * NR_LEVELS) : 0;

		addstr((screen->utf8 ? blocks : ascii)[level]);
	}
	attrset(A_NORMAL);
	addch(']');
}

/* Devices get half of the screen at most. Returns the line after them. */
static int draw_devices(const struct screen *screen, int y)
{
	const struct index *devices = &screen->top->devices;
	int room = MAX(LINES / 2, 2), end = y + room;
	bool histories = devices->count * LINES_PER_DEVICE <= room;

	for (size_t i = 0; i < devices->count; i++) {
		const struct top_device *device = devices->items[i];

		if (y == end - 1 && i + 1 < devices->count) {
			put_and_free(
				screen, y++, A_NORMAL,
				cli_asprintf(
					"and %zu more devices; enlarge the window, or use --device",
					devices->count - i));
			break;
		}
		put_and_free(screen, y++, A_BOLD, top_device_line(device));
		if (histories)
			draw_history(screen, y++, COLOR_UTILIZATION, device);
		if (histories && top_peak_bandwidth(device))
			draw_history(screen, y++, COLOR_BANDWIDTH, device);
	}
	return y;
}

static long clamp(long value, long least, long most)
{
	return MAX(MIN(value, most), least);
}

static char *describe_row(const struct top_row *row)
{
	char cap[TEXT_NUMBER_SIZE] = "";

	if (row->limit.cap && row->limit.cap < DRM_NPU_NO_CAP)
		snprintf(cap, sizeof(cap), "  capped at %g%%", cap_percent(row->limit.cap));
	if (row->kind == TOP_CGROUP)
		return cli_asprintf("%s%s", row->cgroup ?: "", cap);
	if (row->kind == TOP_USER)
		return row->has_uid ?
			       cli_asprintf("%s  UID %u", text_user_name(row->uid), row->uid) :
			       cli_asprintf("unknown");
	return cli_asprintf("%s  %s  %s  %s%s", row->comm, row->state ?: "", row->model,
			    row->cgroup ?: "", cap);
}

/* The last line has the selected row's names in full. */
static void draw_rows(struct screen *screen, int y, int end)
{
	enum top_view view = screen->top->view;
	size_t count;
	const struct top_row *rows = top_shown(screen->top, &count);
	char *names, *line;

	put_and_free(screen, y++, A_REVERSE, top_row_line(NULL, view, COLS));
	screen->page = MAX(end - y - 1, 1);
	screen->selected = clamp(screen->selected, 0, (long)count - 1);
	screen->first = clamp(screen->first, screen->selected - screen->page + 1, screen->selected);
	screen->first = clamp(screen->first, 0, (long)count - screen->page);
	if (!count) {
		put(screen, y, A_NORMAL, "No process is using a device.");
		return;
	}
	for (long i = screen->first; i < count && i < screen->first + screen->page; i++)
		put_and_free(screen, y++, i == screen->selected ? A_BOLD | A_UNDERLINE : A_NORMAL,
			     top_row_line(&rows[i], view, COLS));

	names = describe_row(&rows[screen->selected]);
	line = cli_asprintf("%ld/%zu: %s", screen->selected + 1, count, names);
	if (y < end)
		put_and_free(screen, end - 1, A_NORMAL, text_escape(line));
	free(line);
	free(names);
}

static void draw_layers(struct screen *screen, int y, int end)
{
	char *text = NULL, *rest;
	size_t size = 0;
	struct printer printer = { .out = cli_nonnull(open_memstream(&text, &size)) };
	long count = -1;

	top_layers_print(screen->layers, FORMAT_TEXT, &printer, SIZE_MAX);
	if (fclose(printer.out))
		cli_nonnull(NULL);
	for (rest = text; (rest = strchr(rest, '\n')); rest++)
		count++;

	rest = text;
	put_and_free(screen, y++, A_BOLD, top_layers_describe(screen->layers));
	put(screen, y++, A_REVERSE, strsep(&rest, "\n"));
	screen->page = MAX(end - y, 1);
	screen->first = clamp(screen->first, 0, count - screen->page);
	for (long i = 0; rest && y < end; i++) {
		const char *line = strsep(&rest, "\n");

		if (i >= screen->first)
			put(screen, y++, A_NORMAL, line);
	}
	free(text);
}

/* Notes wrap, since what to do comes at their end. Returns the first line that they take. */
static int draw_note(const struct screen *screen, int end, const char *note)
{
	char *text = text_escape(note);
	size_t length = strlen(text), width = MAX(COLS, 1);
	int y = end - howmany(length, width);

	for (int i = 0; y + i < end; i++)
		put(screen, y + i, COLOR_PAIR(COLOR_NOTE), text + i * width);
	free(text);
	return y;
}

static void draw(struct screen *screen)
{
	const struct top *top = screen->top;
	char time[WALL_TIME_SIZE];
	int y, end = LINES - 1;

	erase();
	put_and_free(screen, 0, A_NORMAL,
		     cli_asprintf("npu top - %s, every %s, by %s",
				  wall_local_time(time, top->time_ns, false),
				  TEXT_NS(top->period_ns), top_order_names[top->order]));
	for (size_t i = top->nr_notes; i--;)
		end = draw_note(screen, end, top->notes[i]);
	end = draw_note(screen, end, screen->message);
	if (screen->has_frame) {
		put_and_free(screen, 1, A_REVERSE, top_device_line(NULL));
		y = draw_devices(screen, 2);
		y += LINES >= 20;
		if (screen->layers)
			draw_layers(screen, y, end);
		else
			draw_rows(screen, y, end);
	}
	put(screen, LINES - 1, A_REVERSE,
	    screen->layers ? "Up/Down scroll  Esc back  q quit" :
			     "Up/Down select  Enter layers  s sort  g group  q quit");
	refresh();
}

static void close_layers(struct screen *screen)
{
	top_layers_close(screen->layers);
	screen->layers = NULL;
	screen->first = 0;
}

static void open_layers(struct screen *screen)
{
	size_t count;
	const struct top_row *row = top_shown(screen->top, &count);
	const char *why = NULL;

	if (!count)
		return;
	row += clamp(screen->selected, 0, (long)count - 1);
	if (screen->top->view != TOP_OF_PROCESSES)
		why = "layers are those of a process; press g for the processes";
	else if (!row->device->source ||
		 !(row->device->source->counter_mask & NPU_COUNTER_BIT(NPU_COUNTER_TASKS)))
		why = "this device's driver gives no layers";
	else if (!row->key.minor)
		why = "this row is not a process in your PID namespace";
	else if (top_layers_open(row->key.minor, row->key.major, &screen->layers))
		why = npu_last_error();
	snprintf(screen->message, sizeof(screen->message), "%s", why ?: "");
	screen->follows = true;
	screen->first = 0;
}

static void move_by(struct screen *screen, long rows)
{
	size_t count;

	if (screen->layers) {
		screen->first += rows;
		return;
	}
	top_shown(screen->top, &count);
	screen->selected = clamp(screen->selected + rows, 0, (long)count - 1);
	screen->follows = true;
}

static void rearrange(struct screen *screen)
{
	top_arrange(screen->top);
	screen->selected = 0;
	screen->follows = false;
}

static void handle_key(struct screen *screen, int key)
{
	screen->message[0] = '\0';
	switch (key) {
	case 'q':
		screen->quit = true;
		break;
	case KEY_UP:
	case 'k':
		move_by(screen, -1);
		break;
	case KEY_DOWN:
	case 'j':
		move_by(screen, 1);
		break;
	case KEY_PPAGE:
		move_by(screen, -screen->page);
		break;
	case KEY_NPAGE:
		move_by(screen, screen->page);
		break;
	case KEY_HOME:
		move_by(screen, -INT32_MAX);
		break;
	case KEY_END:
		move_by(screen, INT32_MAX);
		break;
	case '\n':
	case '\r':
	case KEY_ENTER:
		if (screen->layers)
			close_layers(screen);
		else
			open_layers(screen);
		break;
	case KEY_ESCAPE:
	case KEY_BACKSPACE:
		close_layers(screen);
		break;
	case 's':
		screen->top->order = (screen->top->order + 1) % TOP_NR_ORDERS;
		rearrange(screen);
		break;
	case 'g':
		screen->top->view = (screen->top->view + 1) % TOP_NR_VIEWS;
		rearrange(screen);
		break;
	case 'L' & 0x1f:
		clearok(curscr, TRUE);
		break;
	}
}

/* What tells a row from the others, from frame to frame. For free(). */
static char *identify(const struct top_row *row)
{
	return cli_asprintf("%" PRIu64 " %" PRIu64 " %u %s", row->key.major, row->key.minor,
			    row->kind == TOP_USER ? row->uid + 1 : 0,
			    row->kind == TOP_CGROUP && row->cgroup ? row->cgroup : "");
}

static char *next_frame(struct screen *screen)
{
	size_t count;
	const struct top_row *rows = top_shown(screen->top, &count);
	char *chosen = screen->follows && count ? identify(&rows[screen->selected]) : NULL;
	char *error = top_update(screen->top);

	if (!error && top_layers_drain(screen->layers))
		error = cli_asprintf("%s", npu_last_error());
	screen->has_frame = true;
	rows = top_shown(screen->top, &count);
	screen->selected = clamp(screen->selected, 0, (long)count - 1);
	for (size_t i = 0; chosen && i < count; i++) {
		char *identity = identify(&rows[i]);

		if (!strcmp(identity, chosen))
			screen->selected = (long)i;
		free(identity);
	}
	free(chosen);
	return error;
}

/* Wait for a key, a signal, the log or @due_ns. SIGWINCH comes back from getch() as a key. */
static char *handle_events(struct screen *screen, uint64_t due_ns)
{
	struct pollfd fds[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = top_log_fd(screen->top), .events = POLLIN },
		{ .fd = top_layers_fd(screen->layers), .events = POLLIN },
	};
	int key;

	poll(fds, ARRAY_SIZE(fds), period_timeout_ms(due_ns));
	if (top_drain(screen->top) || top_layers_drain(screen->layers))
		return cli_asprintf("%s", npu_last_error());
	screen->quit = fds[0].revents & (POLLHUP | POLLERR | POLLNVAL);
	while (!screen->quit && (key = getch()) != ERR)
		handle_key(screen, key);
	return NULL;
}

static SCREEN *open_terminal(struct screen *screen)
{
	SCREEN *terminal;

	setlocale(LC_CTYPE, "");
	screen->utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	/* These would pin the size, whatever the window does. */
	unsetenv("COLUMNS");
	unsetenv("LINES");
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return NULL;
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	if (has_colors() && !getenv("NO_COLOR") && start_color() == OK &&
	    use_default_colors() == OK) {
		init_pair(COLOR_UTILIZATION, COLOR_GREEN, -1);
		init_pair(COLOR_BANDWIDTH, COLOR_CYAN, -1);
		init_pair(COLOR_NOTE, COLOR_YELLOW, -1);
	}
	return terminal;
}

int top_screen_run(struct top *top, uint64_t count, struct top_layers *layers)
{
	uint64_t due_ns = top->time_ns + MIN(top->period_ns, FIRST_PERIOD_NS), shown = 0;
	struct screen screen = { .top = top, .layers = layers };
	SCREEN *terminal = open_terminal(&screen);
	char *error = NULL;
	int status;

	if (!terminal)
		error = cli_asprintf("cannot drive the terminal \"%s\"; set TERM, or use --batch",
				     getenv("TERM") ?: "");
	while (!error && !screen.quit && !cli_interrupted()) {
		draw(&screen);
		error = handle_events(&screen, due_ns);
		if (error || npu_now_ns() < due_ns)
			continue;
		if (count && shown++ == count)
			break;
		error = next_frame(&screen);
		due_ns = period_next_due(due_ns, top->period_ns);
	}
	if (terminal) {
		endwin();
		delscreen(terminal);
	}
	close_layers(&screen);
	status = error ? cli_error("%s", error) : 0;
	free(error);
	return status;
}
