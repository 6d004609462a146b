// SPDX-License-Identifier: MIT
// Zooms a flame graph: the frame that is clicked takes the full width.
"use strict";

const PADDING = 4;
const CHARACTER_WIDTH = 7.3;
const MIN_COLUMNS = 5;
const EPSILON = 1e-8;

const svg = document.documentElement;
const margin = Number(svg.dataset.margin);
const fullWidth = svg.viewBox.baseVal.width - 2 * margin;
const frames = Array.from(document.querySelectorAll(".frame"), (node) => ({
	node,
	name: Array.from(node.dataset.name),
	start: Number(node.dataset.start),
	share: Number(node.dataset.share),
	depth: Number(node.dataset.depth),
}));

function contains(outer, inner) {
	return outer.depth <= inner.depth && outer.start <= inner.start + EPSILON &&
		inner.start + inner.share <= outer.start + outer.share + EPSILON;
}

function place(frame, start, share) {
	const x = margin + start * fullWidth;
	const columns = Math.floor((share * fullWidth - 2 * PADDING) / CHARACTER_WIDTH);
	const [, rect, text] = frame.node.children;

	rect.setAttribute("x", x);
	rect.setAttribute("width", share * fullWidth);
	text.setAttribute("x", x + PADDING);
	if (frame.name.length <= columns)
		text.textContent = frame.name.join("");
	else
		text.textContent = columns < MIN_COLUMNS ? "" : ".." + frame.name.slice(2 - columns).join("");
}

function zoom(target) {
	for (const frame of frames) {
		const inside = contains(target, frame);

		frame.node.style.display = inside || contains(frame, target) ? "" : "none";
		frame.node.style.opacity = inside ? "" : "0.55";
		if (inside)
			place(frame, (frame.start - target.start) / target.share, frame.share / target.share);
		else
			place(frame, 0, 1);
	}
}

for (const frame of frames)
	frame.node.addEventListener("click", () => zoom(frame));
