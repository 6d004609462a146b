// SPDX-License-Identifier: GPL-2.0-only
/* Builds the example for two_layers_test.sh. */
#include "package/examples/two_layers.c" // NOLINT(bugprone-suspicious-include)
