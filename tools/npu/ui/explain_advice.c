// SPDX-License-Identifier: MIT
/* The end of a profile: its largest losses, and the targets that would cure them. */
#include <sys/param.h>

#include <npu/analysis.h>

#include "explain.h"
#include "text.h"

static const struct npu_layer *layer_of(const struct npu_profile *profile,
					const struct npu_loss *loss, uint32_t place)
{
	if (place >= MIN(loss->nr_layers, NPU_MAX_LOSS_LAYERS))
		return NULL;
	return npu_layer_map_row(npu_profile_layers(profile), loss->rows[place]);
}

static void print_loss(FILE *out, const struct npu_profile *profile, const struct npu_loss *loss)
{
	char names[NPU_MAX_LOSS_LAYERS * (NPU_MAX_LABEL_LENGTH + 2) + 1];
	const struct npu_layer *layer;
	int used = 0;

	for (uint32_t i = 0; (layer = layer_of(profile, loss, i)); i++)
		used += snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
				 layer->label);
	if (loss->nr_layers > NPU_MAX_LOSS_LAYERS)
		text_print_fact(out, "Loss",
				"%s, %s cycles (%.1f%%) in %u layers; %s of them in %s.",
				npu_cause_name(loss->cause), TEXT_COUNT(loss->cycles),
				100 * loss->share, loss->nr_layers, TEXT_COUNT(loss->rows_cycles),
				names);
	else
		text_print_fact(out, "Loss", "%s, %s cycles (%.1f%%) in %s.",
				npu_cause_name(loss->cause), TEXT_COUNT(loss->cycles),
				100 * loss->share, names);
	text_print_fact(out, "", "%s", loss->text);
}

static void put_loss(struct printer *printer, const struct npu_profile *profile,
		     const struct npu_loss *loss)
{
	const struct npu_layer *layer;

	json_begin_object(printer, NULL);
	json_put_string(printer, "cause", npu_cause_name(loss->cause));
	json_put_u64(printer, "cycles", loss->cycles);
	json_put_double(printer, "share", loss->share);
	json_begin_array(printer, "layers");
	for (uint32_t i = 0; (layer = layer_of(profile, loss, i)); i++)
		json_put_i64(printer, NULL, layer->id);
	json_end_array(printer);
	json_put_u64(printer, "layers_cycles", loss->rows_cycles);
	json_put_string(printer, "explanation", loss->text);
	json_end_object(printer);
}

static void put_cure(struct printer *printer, const struct npu_cure *cure)
{
	json_begin_object(printer, NULL);
	json_put_string(printer, "target", cure->setting);
	json_put_u64(printer, "busy_cycles", cure->cycles);
	json_put_u64(printer, "saved_cycles", cure->saved_cycles);
	json_end_object(printer);
}

void explain_advice(const struct npu_profile *profile, const struct explain_opts *opts,
		    struct printer *printer)
{
	struct npu_loss losses[NPU_MAX_LOSSES];
	struct npu_cure cures[NPU_MAX_CURES];
	int nr_losses = npu_profile_losses(profile, losses);
	int nr_cures = opts->model ? npu_profile_cures(profile, opts->model, opts->compile, cures) :
				     0;

	if (opts->format == FORMAT_JSON) {
		json_begin_array(printer, "losses");
		for (int i = 0; i < nr_losses; i++)
			put_loss(printer, profile, &losses[i]);
		json_end_array(printer);
		json_begin_array(printer, "cures");
		for (int i = 0; i < nr_cures; i++)
			put_cure(printer, &cures[i]);
		json_end_array(printer);
		return;
	}
	if (nr_losses)
		putc('\n', printer->out);
	for (int i = 0; i < nr_losses; i++)
		print_loss(printer->out, profile, &losses[i]);
	for (int i = 0; i < nr_cures; i++)
		text_print_fact(printer->out, "Cure",
				"With %s it would take %s cycles: %s fewer (%.1f%%).",
				cures[i].setting, TEXT_COUNT(cures[i].cycles),
				TEXT_COUNT(cures[i].saved_cycles), 100 * cures[i].saved_share);
}
