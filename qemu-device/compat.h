/*
 * All that differs between the releases of QEMU that the device and the test
 * fixtures build on. Headers are found by where they are, not by version.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef NPU_COMPAT_H
#define NPU_COMPAT_H

#if QEMU_VERSION_MAJOR < 10
#error "the npu device needs QEMU 10.0 or later"
#endif

#if __has_include("system/address-spaces.h")
#include "system/address-spaces.h"
#include "system/memory.h"
#else
#include "exec/address-spaces.h"
#include "exec/memory.h"
#endif

#if __has_include("hw/core/qdev-properties.h")
#include "hw/core/irq.h"
#include "hw/core/qdev-properties.h"
#include "hw/core/registerfields.h"
#else
#include "hw/irq.h"
#include "hw/qdev-properties.h"
#include "hw/registerfields.h"
#endif

#if __has_include("exec/icount.h")
#include "exec/icount.h"
#else
#include "system/cpu-timers.h"
#endif

/* The last argument of a class_init function. */
typedef typeof(((TypeInfo *)NULL)->class_data) NPUClassData;

#endif
