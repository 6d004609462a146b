// SPDX-License-Identifier: MIT
// Zooms and searches a flame graph, by pointer or by key.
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
	name: node.dataset.name,
	start: Number(node.dataset.start),
	share: Number(node.dataset.share),
	depth: Number(node.dataset.depth),
	children: [],
}));
const statusLine = document.getElementById("status");
const help = statusLine.textContent;
const search = document.createElementNS("http://www.w3.org/1999/xhtml", "input");

function contains(outer, inner) {
	return outer.depth <= inner.depth && outer.start <= inner.start + EPSILON &&
		inner.start + inner.share <= outer.start + outer.share + EPSILON;
}

// As much of a name as fits: the last part that the fewest siblings have too.
function label(frame, columns) {
	const characters = Array.from(frame.name);
	const others = (frame.parent?.children ?? []).filter((other) => other !== frame);

	if (characters.length <= columns)
		return frame.name;
	if (columns < MIN_COLUMNS)
		return "";
	const part = (from, length) => characters.slice(from, from + length).join("");
	const last = characters.length - columns + 1;
	const tail = part(last, columns - 1);
	let best = { text: "\u2026" + tail, sharers: others.filter((other) => other.name.endsWith(tail)).length };

	for (let from = last - 1; from >= 0 && best.sharers; from--) {
		const middle = part(from, columns - (from ? 2 : 1));
		const sharers = others.filter((other) => other.name.includes(middle)).length;

		if (sharers < best.sharers)
			best = { text: (from ? "\u2026" : "") + middle + "\u2026", sharers };
	}
	return best.text;
}

function place(frame, start, share) {
	const x = margin + start * fullWidth;
	const columns = Math.floor((share * fullWidth - 2 * PADDING) / CHARACTER_WIDTH);
	const [, rect, text] = frame.node.children;

	rect.setAttribute("x", x);
	rect.setAttribute("width", share * fullWidth);
	text.setAttribute("x", x + PADDING);
	text.textContent = label(frame, columns);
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

function find() {
	const word = search.value.toLowerCase();
	const isMatch = (frame) => Boolean(word) && frame.name.toLowerCase().includes(word);
	const shareOf = (frame) => (isMatch(frame) ? frame.share : frame.children.reduce((sum, child) => sum + shareOf(child), 0));
	const matches = frames.filter((frame) => frame.node.classList.toggle("match", isMatch(frame)));

	statusLine.textContent = word ? `${matches.length} frames match, with ${(100 * shareOf(frames[0])).toFixed(2)}% of the cost.` : help;
	return matches;
}

function focusOn(frame) {
	if (frame?.node.style.display)
		zoom(frame.parent);
	frame?.node.focus();
}

function listen(frame) {
	const sibling = (step) => frame.parent?.children[frame.parent.children.indexOf(frame) + step];
	const keys = {
		Enter: () => zoom(frame),
		ArrowLeft: () => focusOn(sibling(-1)), ArrowRight: () => focusOn(sibling(1)),
		ArrowDown: () => focusOn(frame.parent), ArrowUp: () => focusOn(frame.children[0]),
	};

	frame.node.setAttribute("tabindex", frame.parent ? -1 : 0);
	frame.node.addEventListener("click", () => zoom(frame));
	frame.node.addEventListener("focus", () => (statusLine.textContent = frame.node.firstChild.textContent.slice(-90)));
	frame.node.addEventListener("keydown", (event) => {
		keys[event.key]?.();
		if (event.key in keys)
			event.preventDefault();
	});
}

function addSearchBox() {
	const box = document.createElementNS(svg.namespaceURI, "foreignObject");

	for (const [name, value] of Object.entries({ x: margin + fullWidth - 220, y: 4, width: 224, height: 26 }))
		box.setAttribute(name, value);
	Object.assign(search, { type: "search", placeholder: "Search", ariaLabel: "Search", style: "width:220px" });
	svg.insertBefore(box, frames[0].node).append(search);
	search.addEventListener("input", find);
	search.addEventListener("keydown", (event) => {
		const [costliest] = event.key === "Enter" ? find().sort((a, b) => b.share - a.share) : [];

		if (costliest) {
			zoom(costliest);
			focusOn(costliest);
		}
	});
	addEventListener("keydown", (event) => {
		if (event.key === "Escape") {
			search.value = "";
			find();
			zoom(frames[0]);
		} else if (event.key === "/" && event.target !== search) {
			search.focus();
			event.preventDefault();
		}
	});
}

// Parents come before their children.
const path = [];

for (const frame of frames) {
	path[frame.depth] = frame;
	frame.parent = path[frame.depth - 1];
	frame.parent?.children.push(frame);
	listen(frame);
}
if (frames.length) {
	addSearchBox();
	zoom(frames[0]);
}
