// SPDX-License-Identifier: MIT
// The roofline plot: each layer's speed against its arithmetic intensity, under the device's limits.

const PLOT = { width: 440, height: 345, left: 64, right: 418, top: 12, bottom: 305 };

function addShape(parent, tag, attributes, text) {
	const node = document.createElementNS(parent.namespaceURI, tag);

	for (const [name, value] of Object.entries(attributes))
		node.setAttribute(name, value);
	node.textContent = text ?? "";
	return parent.appendChild(node);
}

// A logarithmic axis over whole decades.
function makeAxis(values, from, to) {
	const low = Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b))));
	const high = Math.ceil(Math.log10(values.reduce((a, b) => Math.max(a, b))));

	return {
		ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)),
		at: (value) => from + (Math.log10(value) - low) / (high - low) * (to - from),
	};
}

function drawAxes(svg, x, y) {
	for (const tick of x.ticks) {
		addShape(svg, "path", { class: "grid", d: `M${x.at(tick)} ${PLOT.top}V${PLOT.bottom}` });
		addShape(svg, "text", { x: x.at(tick), y: PLOT.bottom + 15, "text-anchor": "middle" }, format.short(tick));
	}
	for (const tick of y.ticks) {
		addShape(svg, "path", { class: "grid", d: `M${PLOT.left} ${y.at(tick)}H${PLOT.right}` });
		addShape(svg, "text", { x: PLOT.left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, format.short(tick));
	}
	addShape(svg, "text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.height - 7, "text-anchor": "middle" },
		"operations per DRAM byte");
	addShape(svg, "text", { transform: `translate(14 ${PLOT.bottom / 2}) rotate(-90)`, "text-anchor": "middle" },
		"operations per second");
}

// Each layer that is plotted gets its circle as "point". One with no DRAM traffic is at the right edge.
function drawRoofline(svg, target, layers) {
	const peak = 2e6 * target.mac_rows * target.mac_cols * target.clock_mhz;
	const bandwidth = 1e6 * target.dram_bytes_per_cycle * target.clock_mhz;
	const ridge = peak / bandwidth;
	const plotted = layers.filter((layer) => layer.macs && layer.busy_cycles);

	svg.setAttribute("viewBox", `0 0 ${PLOT.width} ${PLOT.height}`);
	svg.replaceChildren();
	$("legend").replaceChildren(...[...new Set(plotted.map((layer) => layer.op))].map((op) => withDot("op", op)));
	if (!peak || !bandwidth)
		return;
	const intensities = plotted.map((layer) => layer.intensity).filter(Number.isFinite);
	const x = makeAxis([ridge / 5, ridge * 5, ...intensities], PLOT.left, PLOT.right);
	const y = makeAxis([peak / 20, peak * 1.5, ...plotted.map((layer) => layer.speed)], PLOT.bottom, PLOT.top);
	const foot = Math.max(x.ticks[0], y.ticks[0] / bandwidth);

	drawAxes(svg, x, y);
	addShape(svg, "path", {
		class: "roof",
		d: `M${x.at(foot)} ${y.at(foot * bandwidth)}L${x.at(ridge)} ${y.at(peak)}H${PLOT.right}`,
	});
	addShape(svg, "text", { x: PLOT.right - 4, y: y.at(peak) - 12, "text-anchor": "end" },
		`${format.short(peak)}OPS, ${format.short(bandwidth)}B/s`);
	for (const layer of plotted.sort((a, b) => b.share - a.share)) {
		layer.point = addShape(svg, "circle", {
			cx: Math.min(PLOT.right, x.at(layer.intensity)),
			cy: y.at(layer.speed),
			r: 3 + 16 * Math.sqrt(layer.share),
			fill: colorOf("op", layer.op),
		});
		layer.point.addEventListener("pointermove", (event) => showTooltip(event, [
			layer.label,
			`layer ${layer.id}, ${layer.op}; ${format.share(layer.share)} of the cycles`,
			`${format.short(layer.speed)}OPS, ${format.share(layer.speed / peak)} of the peak`,
			layer.dram ? `${format.short(layer.intensity)} operations per byte` : "no DRAM traffic",
		]));
		layer.point.addEventListener("pointerleave", showTooltip);
	}
}
