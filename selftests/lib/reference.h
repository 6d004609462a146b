/* SPDX-License-Identifier: GPL-2.0-only */
/* The models that have results from TensorFlow Lite's reference kernels. */
#ifndef SELFTESTS_REFERENCE_H
#define SELFTESTS_REFERENCE_H

#include <npu/profile.h>

/* Each entry is X(name, MACs). The samples are in the tree, and the others in $NPU_TEST_MODELS. */
#define REFERENCE_MODELS(X)        \
	X(sample_resnet, 8831296)  \
	X(sample_dscnn, 1266576)   \
	X(ic_resnet8, 12501632)    \
	X(kws_dscnn, 2656768)      \
	X(vww_mobilenet, 7489664)  \
	X(ad_autoencoder, 264192)  \
	X(person_detect, 7157888)  \
	X(mobilenet_v2, 300775552) \
	X(ssd_slim_face, 19267072)

#define REFERENCE_PATH_SIZE 2048

/* Write the path of @file in a model's folder. False if the model is not there to test. */
bool reference_path(const char *name, const char *file, char path[REFERENCE_PATH_SIZE]);

/* The content of that file, for free(), if it has @size bytes; else NULL. */
void *reference_read(const char *name, const char *file, size_t size);

/* The same for the tensor of a numbered case: @kind is "input" or "output". */
void *reference_read_case(const char *name, const char *kind, int number, size_t size);

/*
 * Check the outputs, end to end, that a model compiled with keep_tensors gave for input0.bin against
 * the hashes in layers0.tsv. Gives 0 or a negative errno, and says why in npu_last_error().
 */
int reference_check_layers(const char *name, const struct npu_model *model, const void *outputs);

/* The same with any table that has a heading, and then a row with the SHA-256 of each output. */
int reference_check_hashes(const char *path, const struct npu_model *model, const void *outputs);

/* Check each layer of a profile against layers0.tsv: ID, operator, name, shape and MACs. */
int reference_check_profile(const char *name, const struct npu_profile *profile);

#endif /* SELFTESTS_REFERENCE_H */
