// SPDX-License-Identifier: MIT
// The roofline plot: each layer's speed against its arithmetic intensity, under the device's limits.

const PLOT = { width: 440, height: 345, left: 64, right: 418, top: 12, bottom: 305 };
const MOST_POINTS_SPREAD = 400;

function addShape(parent, tag, attributes = {}, text = "") {
	const node = document.createElementNS(parent.namespaceURI, tag);

	for (const [name, value] of Object.entries(attributes))
		node.setAttribute(name, value);
	node.textContent = text;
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

// The nearest place, on a spiral, at which a circle hides the centre of none of those under it.
function findRoom(wanted, placed) {
	for (let step = 0; step < 200 && placed.length < MOST_POINTS_SPREAD; step++) {
		const cx = wanted.cx + 2.5 * Math.sqrt(step) * Math.cos(2.4 * step);
		const cy = wanted.cy + 2.5 * Math.sqrt(step) * Math.sin(2.4 * step);

		if (placed.every((other) => Math.hypot(other.cx - cx, other.cy - cy) > wanted.r + 2))
			return { ...wanted, cx, cy };
	}
	return wanted;
}

function markPoint(svg, layer) {
	for (const point of svg.querySelectorAll("circle"))
		point.classList.toggle("chosen", point === layer?.point);
	svg.classList.toggle("has-choice", Boolean(svg.querySelector(".chosen")));
}

// The axes hold all layers. Each that is shown gets its circle as "point". One with no DRAM traffic is at the right edge.
function drawRoofline(svg, target, layers, shown) {
	const peak = 2e6 * target.mac_rows * target.mac_cols * target.clock_mhz;
	const bandwidth = 1e6 * target.dram_bytes_per_cycle * target.clock_mhz;
	const ridge = peak / bandwidth;
	const isPlotted = (layer) => layer.macs && layer.busy_cycles;
	const plotted = layers.filter(isPlotted);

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
	const leaders = addShape(svg, "g", { class: "leaders" });
	const points = addShape(svg, "g");
	const placed = [];

	for (const layer of shown.filter(isPlotted).sort((a, b) => b.share - a.share)) {
		const wanted = { cx: Math.min(PLOT.right, x.at(layer.intensity)), cy: y.at(layer.speed), r: 3 + 12 * Math.sqrt(layer.share) };
		const place = findRoom(wanted, placed);

		placed.push(place);
		addShape(leaders, "path", { d: `M${wanted.cx} ${wanted.cy}L${place.cx} ${place.cy}` });
		layer.point = addShape(points, "circle", { ...place, fill: colorOf("op", layer.op), role: "button", "aria-label": visible(layer.label) });
		makeItem(layer.point, () => selection.set("layer", layer), () => [
			...describeLayer(layer).slice(0, 2),
			`${format.short(layer.speed)}OPS, ${format.share(layer.speed / peak)} of the peak`,
			layer.dram ? `${format.short(layer.intensity)} operations per byte` : "no DRAM traffic",
		]);
	}
	points.firstChild?.setAttribute("tabindex", 0);
}
