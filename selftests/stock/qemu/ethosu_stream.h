/*
 * What a command stream of the Ethos-U65 fixture costs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef ETHOSU_STREAM_H
#define ETHOSU_STREAM_H

#include "../ethosu_fixture.h"

/* The driver gives SRAM the first port and DRAM the second. */
enum { ETHOSU_PORT_SRAM, ETHOSU_PORT_DRAM, ETHOSU_NR_PORTS };

/* One operation of a stream. */
typedef struct EthosuStep {
    uint32_t offset;
    uint64_t end_cycle; /* from the start of the job */
    uint64_t mac_cycles;
    uint64_t read_beats[ETHOSU_NR_PORTS];
    uint64_t write_beats[ETHOSU_NR_PORTS];
} EthosuStep;

typedef enum EthosuEnding {
    ETHOSU_END_STOP,
    ETHOSU_END_PARSE_ERROR,
    ETHOSU_END_BUS_ERROR,
    ETHOSU_END_NEVER,
} EthosuEnding;

typedef struct EthosuJob {
    GArray *steps;
    uint64_t cycles;
    uint32_t end_offset;
    EthosuEnding ending;
    int report_region; /* or -1 */
} EthosuJob;

/* Fills in @job, whose steps are empty, from @count little-endian words. */
void ethosu_stream_decode(EthosuJob *job, const uint32_t *words, size_t count,
                          uint32_t regioncfg);

#endif
