// SPDX-License-Identifier: MIT
// One model's layers: their table, their causes and their roofline.

const CAUSE_COLORS = [2, 1, 4, 7, 5, 0, 3, 9].map((i) => PALETTE[i]);

function layersOf(model) {
	const { layers, with_layers: requests, target } = model;
	const cycles = layers.reduce((sum, layer) => sum + layer.busy_cycles, 0);

	return layers.filter((layer) => layer.id >= 0 || layer.tasks).map((layer) => {
		const dram = layer.dram_read_bytes + layer.dram_write_bytes;

		return {
			...layer,
			model,
			kind: layer.op + (layer.status === "executed" ? "" : ", " + layer.status.replace("_", " ")),
			cycles: layer.busy_cycles / requests,
			share: layer.busy_cycles / cycles,
			dram: dram / requests,
			use: layer.macs / (layer.mac_cycles * target.mac_rows * target.mac_cols),
			intensity: 2 * layer.macs / dram,
			speed: 2e6 * layer.macs / layer.busy_cycles * target.clock_mhz,
		};
	});
}

const describeLayer = (layer) => [
	layer.label,
	`layer ${layer.id}, ${layer.kind}; ${format.share(layer.share)} of the model's cycles`,
	layer.output && `${layer.input} \u2192 ${layer.output}`,
	layer.name !== layer.label && layer.name,
];

function showCauses(title, layers, requests) {
	const causes = Object.entries(data.cause_descriptions).map(([name, description], i) => ({
		name, description, color: CAUSE_COLORS[i],
		cycles: layers.reduce((sum, layer) => sum + layer.causes[name], 0) / requests,
	})).filter((cause) => cause.cycles);
	const total = causes.reduce((sum, cause) => sum + cause.cycles, 0);
	const colored = (className, cause) => {
		const node = element("span", className);

		node.style.background = cause.color;
		node.style.flexGrow = cause.cycles;
		return node;
	};

	$("causes").replaceChildren(
		element("b", "", `${title}: ${total ? format.count(total) : "no"} cycles`),
		element("div", "stack", ...causes.map((cause) => colored("", cause))),
		element("ul", "", ...causes.map((cause) => element("li", "", colored("dot", cause),
			element("b", "", cause.name), ` ${format.count(cause.cycles)}, ${format.share(cause.cycles / total)}: `,
			element("span", "hint", cause.description)))));
}

class LayerView {
	constructor() {
		this.models = data.models.filter((model) => model.target).sort((a, b) => b.total.busy_cycles - a.total.busy_cycles);
		$("model-pair").hidden = !this.models.length;
		if (!this.models.length)
			return;
		this.table = new Table($("layers"), [
			["ID", "id", "id"], ["Layer", "label", "text"],
			["Operator", "kind", "text", (layer) => withDot("op", layer.op, layer.kind)],
			["Cycles", "cycles", "count"], ["Share of model", "share", "share"],
			["DRAM", "dram", "bytes"], ["MAC use", "use", "share"], ["Bound", "bound", "text"],
		], "cycles", { activate: (layer) => selection.set("layer", layer), describe: describeLayer });

		for (const model of this.models) {
			const ambiguous = this.models.some((other) => other !== model && other.name === model.name);

			Object.assign(model, { key: modelKey(model.name, model.hash), rows: layersOf(model) });
			$("model-choice").append(element("option", "", model.name + (ambiguous ? ` (${model.hash.slice(0, 8)})` : "")));
		}
		$("model-choice").addEventListener("change", () => {
			this.filter();
			selection.set("layer", null);
		});
		$("layer-filter").addEventListener("input", () => this.filter());
		selection.listeners.layer.push((layer) => this.reveal(layer));
		this.filter();
	}

	get model() {
		return this.models[$("model-choice").selectedIndex];
	}

	find(key, id) {
		return this.models.find((model) => model.key === key)?.rows.find((layer) => layer.id === id);
	}

	filter() {
		const word = $("layer-filter").value.trim().toLowerCase();
		const isShown = (text) => visible(text ?? "").toLowerCase().includes(word);
		const { rows, target } = this.model;

		this.shown = rows.filter((layer) => [layer.id, layer.label, layer.kind, layer.bound].some(isShown));
		$("target").textContent = describeTarget(target);
		this.table.show(this.shown);
		drawRoofline($("roofline"), target, rows, this.shown);
		this.mark(this.shown.includes(selection.layer) ? selection.layer : null);
	}

	// The timeline may choose a layer of another model, or one that the filter hides.
	reveal(layer) {
		if (layer && !this.shown.includes(layer)) {
			$("model-choice").selectedIndex = this.models.indexOf(layer.model);
			$("layer-filter").value = "";
			this.filter();
		}
		this.mark(layer);
	}

	mark(layer) {
		const { name, rows, with_layers: requests } = this.model;

		this.table.mark(layer);
		markPoint($("roofline"), layer);
		showCauses(layer ? `Layer ${layer.id}, ${layer.label}` : `All of ${name}`, layer ? [layer] : rows, requests);
	}
}
