// SPDX-License-Identifier: MIT
/* Builds the sources of the HTML report and the flame graph into the command. */
#include "export.h"

#define TEXT_OF(file) ".incbin \"" file "\"\n"

#define EMBED(name, text) \
	__asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n" text ".byte 0\n.popsection")

EMBED(flamegraph_script, TEXT_OF("flamegraph.js"));
EMBED(report_page, TEXT_OF("report.html"));
EMBED(report_style, TEXT_OF("report.css"));
/* clang-format off */
EMBED(report_script,
      TEXT_OF("report_common.js") TEXT_OF("report_table.js") TEXT_OF("report_summary.js")
      TEXT_OF("report_tables.js") TEXT_OF("report_roofline.js") TEXT_OF("report_layers.js")
      TEXT_OF("report_lanes.js") TEXT_OF("report_paint.js") TEXT_OF("report_timeline.js")
      TEXT_OF("report.js"));
/* clang-format on */
