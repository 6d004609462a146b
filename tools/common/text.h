/* SPDX-License-Identifier: MIT */
/* Names come from users and may hold any bytes. These keep them text in every kind of output. */
#ifndef NPU_TEXT_H
#define NPU_TEXT_H

#include <stdint.h>
#include <stdio.h>

#include <npu/base.h>

/* Room for what the text_format_*() functions write. */
#define TEXT_NUMBER_SIZE 32

/* What text_next() gives for a byte that is not part of valid UTF-8. */
#define TEXT_INVALID UINT32_MAX

/* Decode the character at *@text, which is not at its NUL, and step over it. */
uint32_t text_next(const char **text);

/* For a terminal: a copy for free(), with controls and bad UTF-8 spelled as \n, \x1b or \u202e. */
char *text_escape(const char *text);

/* text_escape() for a frame of a folded stack, which must not look like two frames or like a count. */
char *text_escape_frame(const char *text);

/* Print text_escape(@text). */
void text_print(FILE *out, const char *text);

/* Print a label and a value, escaped, on a line. A long value wraps at spaces to fit the terminal. */
void text_print_fact(FILE *out, const char *label, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));

/* The columns that escaped text takes in a terminal. */
size_t text_width(const char *escaped);

/* Cut escaped text to @width columns, in place, with ".." for its middle. */
void text_fit(char *escaped, size_t width);

/* The same for a layer's name: the first of TensorFlow's joined names, less its outer scopes. */
void text_fit_layer(char *escaped, size_t width);

/* One CSV field. Text that a spreadsheet would take for a formula gets a leading apostrophe. */
void text_print_csv(FILE *out, const char *text);

/* A JSON string with its quotes, which is also safe inside an HTML script element. */
void text_print_json(FILE *out, const char *text);

/* $COLUMNS, else the width of the terminal on stdout, else 100. */
size_t text_terminal_width(void);

/* "32x32 MACs at 1000 MHz, 1024 KiB SRAM, 16 DRAM bytes a cycle", for free(). */
char *text_describe_target(const struct npu_target *target);

/* What this machine calls a user, or else the number. It lasts until the next call. */
const char *text_user_name(uint32_t uid);

/* "1,234,567", "1.2 MiB" and "1.23 ms". Each returns @buf. */
const char *text_format_count(char buf[TEXT_NUMBER_SIZE], uint64_t count);
const char *text_format_bytes(char buf[TEXT_NUMBER_SIZE], uint64_t bytes);
const char *text_format_ns(char buf[TEXT_NUMBER_SIZE], uint64_t ns);

/* The same in a buffer that lasts to the end of the enclosing block. */
#define TEXT_COUNT(count) text_format_count((char[TEXT_NUMBER_SIZE]){}, count)
#define TEXT_BYTES(bytes) text_format_bytes((char[TEXT_NUMBER_SIZE]){}, bytes)
#define TEXT_NS(ns)	  text_format_ns((char[TEXT_NUMBER_SIZE]){}, ns)

#endif /* NPU_TEXT_H */
