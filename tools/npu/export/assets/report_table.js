// SPDX-License-Identifier: MIT
// Sortable tables. Tab reaches one row of each, and the arrows go on from there.

const ROWS_AT_ONCE = 500;

// A column is [heading, key, kind, show]. The kind is a key of "format", or "text".
function makeCell([, key, kind, show], row) {
	const value = row[key];

	if (kind === "text")
		return element("td", "text", show ? show(row) : value ?? "\u2013");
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
	// activate(row) is called on a click or Enter, and describe(row) gives the lines of a tooltip.
	constructor(host, columns, sortKey, { activate, describe } = {}) {
		Object.assign(this, { host, columns, sortKey, activate, describe, descending: true });
	}

	show(rows, more = 0) {
		Object.assign(this, { rows, more, limit: ROWS_AT_ONCE });
		this.render();
		this.host.scrollTop = 0;
	}

	// Mark a row, or none, and scroll to it without moving the page.
	mark(row) {
		this.marked = row;
		if (this.rows.includes(row) && !this.lines.has(row)) {
			this.limit = this.rows.length;
			this.render();
		}
		for (const [other, line] of this.lines)
			line.setAttribute("aria-selected", other === row);
		const line = this.lines.get(row);

		if (!line)
			return;
		const top = line.offsetTop - this.host.querySelector("thead").offsetHeight;

		this.host.scrollTop = Math.min(top, Math.max(this.host.scrollTop,
			line.offsetTop + line.offsetHeight - this.host.clientHeight));
	}

	sortBy([, key, kind]) {
		this.descending = key === this.sortKey ? !this.descending : kind !== "text" && kind !== "id";
		this.sortKey = key;
		this.render();
		this.host.scrollTop = 0;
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

	line(row) {
		const line = element("tr", this.activate && "link", ...this.columns.map((column) => makeCell(column, row)));

		if (this.activate)
			line.setAttribute("aria-selected", row === this.marked);
		makeItem(line, () => this.activate?.(row), () => this.describe?.(row));
		return line;
	}

	render() {
		const sign = this.descending ? -1 : 1;
		const sorted = [...this.rows].sort((a, b) => sign * compareValues(a[this.sortKey], b[this.sortKey]));
		const head = element("thead", "", element("tr", "", ...this.columns.map((c) => this.heading(c))));
		const body = element("tbody");

		this.lines = new Map(sorted.slice(0, this.limit).map((row) => [row, body.appendChild(this.line(row))]));
		body.firstChild?.setAttribute("tabindex", 0);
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
