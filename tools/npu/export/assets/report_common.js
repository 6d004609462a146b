// SPDX-License-Identifier: MIT
// What the parts of the HTML report share. Names reach the page only as text, never as markup.
"use strict";

const PALETTE = ["#6f9bf2", "#f2a65a", "#5fc4a4", "#b592f0", "#ee8a9c", "#62c3e0", "#c9c05c",
	"#d89bd2", "#94c46c", "#c5a186"];
const ROWS_AT_ONCE = 500;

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

function withDot(family, name) {
	const dot = element("span", "dot");

	dot.style.background = colorOf(family, name);
	return element("span", "", dot, name);
}

function showTooltip(event, lines) {
	const tooltip = $("tooltip");

	tooltip.hidden = !lines;
	if (!lines)
		return;
	tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
	tooltip.style.left = Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)) + "px";
	tooltip.style.top = Math.max(0, Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)) + "px";
}

// A column is [heading, key, kind, show]. The kind is a key of "format", or "text".
function makeCell([, key, kind, show], row) {
	const value = row[key];

	if (kind === "text") {
		const cell = element("td", "text", show ? show(row) : value ?? "\u2013");

		cell.title = visible(value ?? "");
		return cell;
	}
	const cell = element("td", kind === "share" ? "share" : "", format[kind](value));

	if (kind === "share")
		cell.style.setProperty("--part", 100 * (value || 0) + "%");
	return cell;
}

function compareValues(a, b) {
	if (typeof a === "string" || typeof b === "string")
		return String(a ?? "").localeCompare(b ?? "", "en", { numeric: true });
	return (Number.isFinite(a) ? a : -2) - (Number.isFinite(b) ? b : -2);
}

class Table {
	// decorate(tr, row) may add listeners to each row.
	constructor(host, columns, sortKey, decorate) {
		Object.assign(this, { host, columns, sortKey, decorate, descending: true });
	}

	show(rows, more = 0) {
		Object.assign(this, { rows, more, limit: ROWS_AT_ONCE });
		this.render();
	}

	sortBy([, key, kind]) {
		this.descending = key === this.sortKey ? !this.descending : kind !== "text" && kind !== "id";
		this.sortKey = key;
		this.render();
		this.host.querySelector("th[aria-sort] button").focus({ preventScroll: true });
	}

	heading(column) {
		const button = element("button", "", column[0]);
		const cell = element("th", column[2] === "text" ? "text" : "", button);

		if (column[1] === this.sortKey)
			cell.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
		cell.addEventListener("click", () => this.sortBy(column));
		return cell;
	}

	render() {
		const sign = this.descending ? -1 : 1;
		const sorted = [...this.rows].sort((a, b) => sign * compareValues(a[this.sortKey], b[this.sortKey]));
		const head = element("thead", "", element("tr", "", ...this.columns.map((c) => this.heading(c))));
		const body = element("tbody");

		for (const row of sorted.slice(0, this.limit)) {
			const line = element("tr", "", ...this.columns.map((column) => makeCell(column, row)));

			this.decorate?.(line, row);
			body.append(line);
		}
		this.host.replaceChildren(sorted.length ? element("table", "", head, body) : element("p", "", "None."));
		if (sorted.length > this.limit) {
			const button = element("button", "", "Show more");

			button.addEventListener("click", () => {
				this.limit *= 2;
				this.render();
			});
			this.host.append(element("p", "", button));
		}
		if (this.more)
			this.host.append(element("p", "", `${format.count(this.more)} more are in npu report.`));
	}
}
