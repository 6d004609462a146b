// SPDX-License-Identifier: GPL-2.0-only
/* Any user's names reach root's terminal through tracepoints, whose readers print them raw. */

#include <linux/bitops.h>
#include <linux/string.h>

#include "npu_text.h"

/* The length of the UTF-8 character at @text, or 0 if it is malformed or a control. */
static unsigned int npu_printable_length(const u8 *text)
{
	static const u32 least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	unsigned int i, length = 8 - fls(*text ^ 0xff);
	u32 code = *text & (0x7f >> length);

	if (!length)
		return code >= ' ' && code != 0x7f;
	if (length == 1 || length > 4)
		return 0;

	for (i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

/* strscpy_pad(), with a question mark for each byte that is not part of printable UTF-8. */
void npu_text_copy_printable(char *to, const char *from, size_t size)
{
	unsigned int length;

	strscpy_pad(to, from, size);
	for (; *to; to += length ?: 1) {
		length = npu_printable_length((const u8 *)to);
		if (!length)
			*to = '?';
	}
}
