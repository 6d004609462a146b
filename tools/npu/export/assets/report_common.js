// SPDX-License-Identifier: MIT
// What the parts of the HTML report share. Names reach the page only as text, never as markup.
"use strict";

const PALETTE = ["#6f9bf2", "#f2a65a", "#5fc4a4", "#b592f0", "#ee8a9c", "#62c3e0", "#c9c05c",
	"#d89bd2", "#94c46c", "#c5a186"];

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

// Controls, and whatever changes the direction of the text around it, are spelled out.
function visible(text) {
	return String(text).replace(/[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g,
		(c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}

function element(tag, className, ...children) {
	const node = document.createElement(tag);

	if (className)
		node.className = className;
	node.append(...children.map((child) => (child instanceof Node ? child : visible(child))));
	return node;
}

function scaled(value, step, units) {
	let unit = 0;

	if (!Number.isFinite(value))
		return "\u2013";
	for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++)
		value /= step;
	return Number(value.toPrecision(3)) + units[unit];
}

const format = {
	count: (n) => (Number.isFinite(n) ? Math.round(n).toLocaleString("en-US") : "\u2013"),
	short: (n) => scaled(n, 1000, ["", " k", " M", " G", " T", " P"]),
	ns: (n) => scaled(n, 1000, [" ns", " \u00b5s", " ms", " s"]),
	bytes: (n) => scaled(n, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]),
	share: (n) => (Number.isFinite(n) ? (100 * n).toFixed(1) + "%" : "\u2013"),
	id: String,
};

const colors = new Map();

// Each family, such as the operators, takes the palette in turn.
function colorOf(family, name) {
	if (!colors.has(family))
		colors.set(family, new Map());
	const known = colors.get(family);

	if (!known.has(name))
		known.set(name, PALETTE[(known.size + (family === "op" ? 0 : 3)) % PALETTE.length]);
	return known.get(name);
}

function withDot(family, name, text = name) {
	const dot = element("span", "dot");

	dot.style.background = colorOf(family, name);
	return element("span", "", dot, text);
}

// Without lines, this hides the tooltip.
function showTooltip({ clientX, clientY } = {}, lines) {
	const tooltip = $("tooltip");

	tooltip.hidden = !lines;
	if (!lines)
		return;
	tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
	tooltip.style.left = Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 20)) + "px";
	tooltip.style.top = Math.max(0, Math.min(clientY + 14, innerHeight - tooltip.offsetHeight - 4)) + "px";
}

// Make one of several siblings, a row or a point, answer to the pointer and the keys.
function makeItem(node, activate, describe) {
	const targets = {
		ArrowDown: () => node.nextSibling, ArrowRight: () => node.nextSibling,
		ArrowUp: () => node.previousSibling, ArrowLeft: () => node.previousSibling,
		Home: () => node.parentNode.firstChild, End: () => node.parentNode.lastChild,
	};
	const describeInPlace = () => {
		const { left, bottom } = node.getBoundingClientRect();

		if (node.matches(":focus-visible"))
			showTooltip({ clientX: left, clientY: bottom - 10 }, describe());
	};

	node.setAttribute("tabindex", -1);
	node.addEventListener("click", activate);
	node.addEventListener("pointermove", (event) => showTooltip(event, describe()));
	node.addEventListener("pointerleave", showTooltip);
	node.addEventListener("blur", showTooltip);
	node.addEventListener("describe", describeInPlace);
	node.addEventListener("focus", () => {
		node.parentNode.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
		node.setAttribute("tabindex", 0);
		describeInPlace();
	});
	node.addEventListener("keydown", (event) => {
		if (event.key === "Enter")
			activate();
		else if (event.key in targets && !event.altKey)
			targets[event.key]()?.focus();
		else
			return;
		event.preventDefault();
	});
}

// What was under the pointer has moved. A tooltip that came by key goes along with its item.
addEventListener("scroll", () => {
	showTooltip();
	document.activeElement.dispatchEvent(new Event("describe"));
}, true);

// The layer and the request that every view marks.
const selection = {
	layer: null,
	request: null,
	listeners: { layer: [], request: [] },

	set(kind, value) {
		this[kind] = value;
		this.listeners[kind].forEach((listener) => listener(value));
	},
};

const modelKey = (name, hash) => `${hash} ${visible(name)}`;
const describeTarget = (target) => target && `${target.mac_rows}\u00d7${target.mac_cols} MACs at ${target.clock_mhz} MHz`;
