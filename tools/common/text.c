// SPDX-License-Identifier: MIT
/* Users' text and large numbers, as terminals, CSV and JSON need them. */
#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <pwd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "cli.h"
#include "text.h"

#define DEFAULT_TERMINAL_WIDTH 100
#define MAX_SPELLING	       8 /* "\u202e" and its NUL */
#define LABEL_WIDTH	       11
#define ELLIPSIS	       ".."
#define ELLIPSIS_WIDTH	       (sizeof(ELLIPSIS) - 1)

uint32_t text_next(const char **text)
{
	static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)(*text)++;
	unsigned int more = (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t c = bytes[0] & (0x3f >> more);

	if (bytes[0] < 0x80)
		return bytes[0];
	if (!more || bytes[0] > 0xf4)
		return TEXT_INVALID;
	for (unsigned int i = 1; i <= more; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return TEXT_INVALID;
		c = c << 6 | (bytes[i] & 0x3f);
	}
	if (c < least[more] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff))
		return TEXT_INVALID;
	*text += more;
	return c;
}

/* Controls, line separators and whatever changes the direction of the text that follows. */
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Step over a character, and write its harmless form to @out. Returns the length of that. */
static size_t spell_next(const char **text, char out[MAX_SPELLING])
{
	const char *start = *text;
	uint32_t c = text_next(text);

	if (c == '\n' || c == '\r' || c == '\t')
		return snprintf(out, MAX_SPELLING, "\\%c", c == '\n' ? 'n' : c == '\r' ? 'r' : 't');
	if (c == TEXT_INVALID || (c < 0x80 && is_control(c)))
		return snprintf(out, MAX_SPELLING, "\\x%02x", (unsigned char)*start);
	if (is_control(c))
		return snprintf(out, MAX_SPELLING, "\\u%04x", (uint16_t)c);
	memcpy(out, start, *text - start);
	return *text - start;
}

char *text_escape(const char *text)
{
	char *escaped = cli_nonnull(malloc(4 * strlen(text) + MAX_SPELLING));
	size_t length = 0;

	while (*text)
		length += spell_next(&text, escaped + length);
	escaped[length] = '\0';
	return escaped;
}

/* flamegraph.pl takes a number that follows a frame's last space for a second count. */
char *text_escape_frame(const char *text)
{
	char *frame = text_escape(text), *space = strrchr(frame, ' ');

	if (space && isdigit((unsigned char)space[1]) &&
	    !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	for (char *semicolon = frame; (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	return frame;
}

void text_print(FILE *out, const char *text)
{
	char *escaped = text_escape(text);

	fputs(escaped, out);
	free(escaped);
}

/* Output is UTF-8 whatever the user's locale is, so the widths are those of C.UTF-8. */
static size_t char_width(uint32_t c)
{
	static locale_t utf8;
	locale_t previous;
	int width;

	if (c < 0x80)
		return 1;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	previous = uselocale(utf8);
	width = wcwidth((wchar_t)c);
	uselocale(previous);
	return width < 0 ? 1 : width;
}

size_t text_width(const char *escaped)
{
	size_t width = 0;

	while (*escaped)
		width += char_width(text_next(&escaped));
	return width;
}

/* The length of the longest start of @text that is at most @width wide. */
static size_t head_length(const char *text, size_t width)
{
	const char *end = text, *next = text;
	size_t used = 0;

	while (*next && (used += char_width(text_next(&next))) <= width)
		end = next;
	return end - text;
}

/* Keep @head columns from the start, and from the end as many as fit in @width. */
static void cut(char *text, size_t head, size_t width)
{
	size_t kept = head_length(text, head), left = text_width(text + kept);
	const char *tail = text + kept;

	while (*tail && left + head + ELLIPSIS_WIDTH > width)
		left -= char_width(text_next(&tail));
	memmove(text + kept + ELLIPSIS_WIDTH, tail, strlen(tail) + 1);
	memcpy(text + kept, ELLIPSIS, ELLIPSIS_WIDTH);
}

void text_fit(char *escaped, size_t width)
{
	if (text_width(escaped) <= width)
		return;
	if (width <= ELLIPSIS_WIDTH)
		escaped[head_length(escaped, width)] = '\0';
	else
		cut(escaped, (width - ELLIPSIS_WIDTH + 1) / 2, width);
}

/*
 * The converter names a fused operator "model/block_1/relu/Relu6;model/block_1/bn/FusedBatchNorm".
 * The first name is the output's. Its outer scopes are the same in every layer and its last part
 * repeats the operator, so the part before the last tells most.
 */
void text_fit_layer(char *escaped, size_t width)
{
	char *start = escaped, *slash;

	if (escaped[0] != ';')
		escaped[strcspn(escaped, ";")] = '\0';
	while (text_width(start) > width && (slash = strchr(start, '/')) && slash[1]) {
		if (strchr(slash + 1, '/') || slash == start)
			start = slash + 1;
		else
			*slash = '\0';
	}
	memmove(escaped, start, strlen(start) + 1);
	text_fit(escaped, width);
}

/* The space at which to end a line of @width columns: after a comma or semicolon if there is one. */
static char *find_break(char *text, size_t width)
{
	size_t length = head_length(text, width);

	if (!text[length])
		return NULL;
	for (size_t i = length; i > length / 2; i--) {
		if (text[i] == ' ' && (text[i - 1] == ',' || text[i - 1] == ';'))
			return text + i;
	}
	return memrchr(text, ' ', length + 1) ?: strchr(text, ' ');
}

void text_print_fact(FILE *out, const char *label, const char *fmt, ...)
{
	size_t width = text_terminal_width();
	char *value, *escaped, *rest;
	va_list args;

	va_start(args, fmt);
	if (vasprintf(&value, fmt, args) < 0)
		value = NULL;
	va_end(args);
	escaped = text_escape(cli_nonnull(value));
	width = width > LABEL_WIDTH ? width - LABEL_WIDTH : 1;

	for (rest = escaped; rest; label = "") {
		char *space = find_break(rest, width);

		if (space)
			*space = '\0';
		fprintf(out, "%-*s %s\n", LABEL_WIDTH - 1, label, rest);
		rest = space ? space + 1 : NULL;
	}
	free(escaped);
	free(value);
}

char *text_describe_target(const struct npu_target *target)
{
	return cli_asprintf("%ux%u MACs at %u MHz, %u KiB SRAM, %u DRAM bytes a cycle",
			    target->mac_rows, target->mac_cols, target->clock_mhz, target->sram_kib,
			    target->dram_bytes_per_cycle);
}

void text_print_csv(FILE *out, const char *text)
{
	bool quoted = strpbrk(text, "\",\n");
	char spelling[MAX_SPELLING];

	if (quoted)
		putc_unlocked('"', out);
	if (text[0] && strchr("=+-@", text[strspn(text, " \n")] ?: ' '))
		putc_unlocked('\'', out);
	while (*text) {
		if (*text == '"')
			putc_unlocked('"', out);
		if (*text == '\n')
			putc_unlocked(*text++, out);
		else
			fwrite_unlocked(spelling, 1, spell_next(&text, spelling), out);
	}
	if (quoted)
		putc_unlocked('"', out);
}

void text_print_json(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		const char *start = text;
		uint32_t c = text_next(&text);

		if (c == TEXT_INVALID)
			fputs_unlocked("\\ufffd", out);
		else if (c == '"' || c == '\\')
			fprintf(out, "\\%c", (char)c);
		else if (c == '<' || is_control(c))
			fprintf(out, "\\u%04x", c);
		else
			while (start < text)
				putc_unlocked(*start++, out);
	}
	putc_unlocked('"', out);
}

size_t text_terminal_width(void)
{
	const char *columns = getenv("COLUMNS");
	long width = columns ? strtol(columns, NULL, 10) : 0;
	struct winsize size;

	if (width > 0)
		return width;
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col)
		return size.ws_col;
	return DEFAULT_TERMINAL_WIDTH;
}

const char *text_format_count(char buf[TEXT_NUMBER_SIZE], uint64_t count)
{
	char digits[TEXT_NUMBER_SIZE], *next = buf;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	*next = '\0';
	return buf;
}

const char *text_format_bytes(char buf[TEXT_NUMBER_SIZE], uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1023.5; unit++)
		value /= 1024;
	snprintf(buf, TEXT_NUMBER_SIZE, "%.*f %s", unit && value < 99.95, value, units[unit]);
	return buf;
}

const char *text_format_ns(char buf[TEXT_NUMBER_SIZE], uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	snprintf(buf, TEXT_NUMBER_SIZE, "%.*f %s", unit ? (value < 9.995) + (value < 99.95) : 0,
		 value, units[unit]);
	return buf;
}

const char *text_user_name(uint32_t uid)
{
	static char number[TEXT_NUMBER_SIZE];
	const struct passwd *user = getpwuid(uid);

	snprintf(number, sizeof(number), "%u", uid);
	return user ? user->pw_name : number;
}
