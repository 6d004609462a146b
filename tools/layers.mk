# SPDX-License-Identifier: MIT
# Which folder may include which. A source sees uapi/, its own folder and those named here.

L := tools/lib
C := $(L)/compiler
N := tools/npu

uses.$(L)/util := $(L)/include
uses.$(L)/annotate := $(L)/include $(L)/util
uses.$(L)/log := $(L)/include $(L)/util
uses.$(L)/model := $(L)/include $(L)/util
uses.$(L)/profile := $(uses.$(L)/log) $(L)/log $(L)/model
uses.$(L)/capture := $(uses.$(L)/profile) $(L)/profile
uses.$(L)/analysis := $(uses.$(L)/capture) $(L)/capture
uses.$(L)/runtime := $(L)/include $(L)/util $(L)/model $(L)/annotate
uses.$(L)/metrics := $(uses.$(L)/runtime) $(L)/runtime $(L)/log

uses.$(C)/graph := $(L)/include $(L)/util $(L)/model $(L)/annotate
uses.$(C)/tflite := $(uses.$(C)/graph) $(C)/graph
uses.$(C)/backend := $(uses.$(C)/graph) $(C)/graph
uses.$(C) := $(uses.$(C)/tflite) $(C)/tflite $(C)/backend

uses.tools/common := $(L)/include
# Of util/, the programs link index.c and distribution.c alone.
uses.$(N)/ui := $(L)/include $(L)/util tools/common
uses.$(N)/top := $(uses.$(N)/ui) $(N)/ui
uses.$(N)/export := $(uses.$(N)/ui) $(N)/ui
uses.$(N)/exporter := $(uses.$(N)/top) $(N)/top
uses.$(N)/cmd := $(uses.$(N)/exporter) $(N)/exporter $(N)/export
uses.$(N) := $(uses.$(N)/cmd) $(N)/cmd

uses.tools/bpf := $(L)/include $(L)/util tools/common
uses.tools/delegate := $(L)/include
uses.tools/papi := $(L)/include
uses.tools/package/examples := $(L)/include

uses.qemu-device/core/kernels :=
uses.qemu-device/core := drivers/accel/npu qemu-device/core/kernels
uses.qemu-device := $(uses.qemu-device/core) qemu-device/core

LIB_DIRS := $(addprefix $(L)/,util annotate log model profile capture analysis runtime metrics) \
	$(C) $(addprefix $(C)/,graph tflite backend)

# Tests and benchmarks may look inside everything.
TEST_USES := $(L)/include $(LIB_DIRS) $(uses.qemu-device) tools tools/common selftests selftests/lib
