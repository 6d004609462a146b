// SPDX-License-Identifier: MIT
// The timeline's window, and what the pointer and the keys do to it.

const MAX_THREADS = 48;
const MIN_SPAN_NS = 50;

class Timeline {
	constructor(canvas, overview, layerView) {
		Object.assign(this, { canvas, overview, layerView, events: new Events(data.timeline) });
		const threads = this.events.threads.filter((thread) => thread.count).sort((a, b) => b.count - a.count);

		this.hiddenThreads = Math.max(0, threads.length - MAX_THREADS);
		this.lanes = [
			...[...this.events.devices].sort(([a], [b]) => a - b).flatMap(deviceLanes),
			...threads.slice(0, MAX_THREADS).sort((a, b) => a.pid - b.pid || a.tid - b.tid).flatMap(threadLanes),
		];
		this.first = data.first_ns;
		this.last = data.first_ns + data.span_ns;
		this.listen();
		this.listenToKeys();
		this.listenToOverview();
		this.showRequests();
		selection.listeners.layer.push((layer) => this.showLayer(layer));
	}

	get grain() {
		return (this.to - this.from) / Math.max(1, this.canvas.clientWidth - GUTTER);
	}

	timeAt(x) {
		return this.from + (x - GUTTER) * this.grain;
	}

	show(from, to) {
		const span = Math.min(Math.max(to - from, MIN_SPAN_NS), this.last - this.first);

		this.from = Math.max(this.first, Math.min(from, this.last - span));
		this.to = this.from + span;
		$("window").textContent = format.ns(span);
		showTooltip();
		this.redraw();
	}

	showAll() {
		this.show(this.first, this.last);
	}

	showRequests() {
		const requests = [...this.events.requests.values()];
		const start = requests.reduce((time, request) => Math.min(time, request.submit), this.last);
		const end = requests.reduce((time, request) => Math.max(time, request.end), start);

		if (requests.length)
			this.show(start - (end - start) / 100, end + (end - start) / 100);
		else
			this.showAll();
	}

	showAround(start, end) {
		this.show(start - (end - start) / 10, end + (end - start) / 10);
	}

	say(lines) {
		$("timeline-details").textContent = visible(lines.filter(Boolean).join(" \u00b7 "));
	}

	nearestRequest(suits = () => true) {
		const distance = (request) => Math.abs(request.started + request.end - this.from - this.to);
		let best;

		for (const request of this.events.requests.values()) {
			if (request.held && suits(request) && (!best || distance(request) < distance(best)))
				best = request;
		}
		return best;
	}

	openRequest(id) {
		const request = this.events.requests.get(id);

		selection.set("request", request);
		if (!request) {
			this.say([id ? `Request ${id} is past the end of this timeline; export it with --start and --end.` : "No request ran."]);
			return;
		}
		this.showAround(request.held ? request.started : request.submit, request.end);
		this.say(describeRequest(request));
	}

	// Open a request of the layer's model, unless one is open already.
	showLayer(layer) {
		const suits = (request) => request?.program?.key === layer.model.key;
		const request = layer && !this.choosing && (suits(selection.request) ? selection.request : this.nearestRequest(suits));

		if (request)
			this.openRequest(request.id);
		if (layer)
			this.say([...describeLayer(layer).slice(0, 2), request && `marked in request ${request.id}`]);
		this.redraw();
	}

	isMarked(item, request) {
		return item.request ? request === selection.request : selection.layer && worksFor(item, request, selection.layer);
	}

	// Select what a slice stands for, without moving.
	choose(slice) {
		const { item, request } = slice;

		if (request)
			selection.set("request", request);
		this.choosing = true;
		if (request && "id" in item)
			selection.set("layer", this.layerView.find(request.program.key, item.id) ?? null);
		this.choosing = false;
		this.pointAt(slice);
	}

	pointAt(slice) {
		this.cursor = slice;
		this.say(this.lanes[slice.lane].look.describe(slice.item));
		this.redraw();
	}

	// The nearest slice of a lane that starts after a time, or with a direction of -1, before it.
	sliceFrom(lane, time, direction) {
		let found;

		for (let reach = this.grain; !found && reach < 4 * data.span_ns; reach *= 4) {
			const ends = [time, time + direction * reach].sort((a, b) => a - b);

			this.lanes[lane].each?.(...ends, 0, (start, end, item, request) => {
				if ((start - time) * direction > 0 && (!found || (found.start - start) * direction > 0))
					found = { start, end, item, request, lane };
			});
		}
		return found;
	}

	// Move the cursor along its lane, or to the next lane that has anything.
	step(along, across) {
		const inView = this.cursor?.end >= this.from && this.cursor.start <= this.to;
		const time = inView ? this.cursor.start : this.from;
		let lane = this.cursor?.lane ?? 0;
		let slice = along && inView && this.sliceFrom(lane, time, along);

		for (lane += across; !slice && !(along && inView) && lane in this.lanes; lane += across || 1)
			slice = this.sliceFrom(lane, time - 1e-3, 1) ?? this.sliceFrom(lane, time, -1);
		if (!slice)
			return;
		if (along || slice.end < this.from || slice.start > this.to)
			this.pan((slice.start + slice.end - this.from - this.to) / 2);
		this.pointAt(slice);
	}

	zoom(factor, centre = (this.from + this.to) / 2) {
		factor = Math.max(factor, MIN_SPAN_NS / (this.to - this.from));
		this.show(centre - (centre - this.from) * factor, centre + (this.to - centre) * factor);
	}

	pan(ns) {
		this.show(this.from + ns, this.to + ns);
	}

	sliceAt({ offsetX, offsetY }) {
		const lane = Math.floor((offsetY - AXIS_HEIGHT) / LANE_HEIGHT);
		const time = this.timeAt(offsetX);
		let found;

		if (offsetX >= GUTTER) {
			this.lanes[lane]?.each?.(time - 2 * this.grain, time + 2 * this.grain, this.grain, (start, end, item, request) => {
				if (item && (!found || start <= time))
					found = { start, end, item, request, lane };
			});
		}
		return found;
	}

	listen() {
		const on = (type, listener) => this.canvas.addEventListener(type, listener, { passive: false });
		let firstX, lastX;

		on("wheel", (event) => {
			if (event.ctrlKey || event.metaKey)
				this.zoom(2 ** Math.max(-1, Math.min(1, event.deltaY / 80)), this.timeAt(event.offsetX));
			else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
				this.pan(event.deltaX * this.grain);
			else
				return;
			event.preventDefault();
		});
		on("pointerdown", (event) => {
			firstX = lastX = event.clientX;
			this.canvas.setPointerCapture(event.pointerId);
		});
		on("pointermove", (event) => {
			const dragging = this.canvas.hasPointerCapture(event.pointerId);
			const slice = !dragging && this.sliceAt(event);

			if (dragging)
				this.pan((lastX - event.clientX) * this.grain);
			lastX = event.clientX;
			showTooltip(event, slice && this.lanes[slice.lane].look.describe(slice.item));
		});
		on("click", (event) => {
			const slice = Math.abs(event.clientX - firstX) < 3 && this.sliceAt(event);

			if (slice)
				this.choose(slice);
		});
		on("pointerleave", showTooltip);
		on("dblclick", (event) => {
			const slice = this.sliceAt(event);

			if (slice && slice.end > slice.start)
				this.showAround(slice.start, slice.end);
			else
				this.zoom(0.25, this.timeAt(event.offsetX));
		});
		$("zoom-in").addEventListener("click", () => this.zoom(0.5));
		$("zoom-out").addEventListener("click", () => this.zoom(2));
		$("zoom-request").addEventListener("click", () => this.openRequest((selection.request ?? this.nearestRequest())?.id));
		$("zoom-all").addEventListener("click", () => this.showAll());
		new ResizeObserver(() => this.redraw()).observe(this.overview.parentNode);
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
	}

	// Zooming and panning work anywhere on the page, and the cursor while the timeline has the focus.
	listenToKeys() {
		const centre = () => (this.cursor?.start >= this.from && this.cursor.start <= this.to ? this.cursor.start : undefined);
		const zoomIn = () => this.zoom(0.7, centre());
		const zoomOut = () => this.zoom(1 / 0.7, centre());
		const anywhere = {
			w: zoomIn, "+": zoomIn, "=": zoomIn, s: zoomOut, "-": zoomOut,
			a: () => this.pan(-120 * this.grain), d: () => this.pan(120 * this.grain),
			Escape: () => ["request", "layer"].forEach((kind) => selection.set(kind, null)),
		};
		const focused = {
			ArrowLeft: () => this.step(-1, 0), ArrowRight: () => this.step(1, 0),
			ArrowUp: () => this.step(0, -1), ArrowDown: () => this.step(0, 1),
			Enter: () => {
				if (!this.cursor)
					return;
				this.choose(this.cursor);
				this.showAround(this.cursor.start, this.cursor.end);
			},
		};

		addEventListener("keydown", (event) => {
			const action = anywhere[event.key] ?? (event.target === this.canvas ? focused[event.key] : null);

			if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"))
				return;
			showTooltip();
			action();
			event.preventDefault();
		});
		this.canvas.addEventListener("focus", () => {
			if (this.canvas.matches(":focus-visible"))
				this.step(0, 0);
		});
		this.canvas.addEventListener("blur", () => this.redraw());
	}

	// A drag over the overview selects a window, and a click moves it.
	listenToOverview() {
		const { overview } = this;
		const timeAt = (x) => this.first + (x - GUTTER) / (overview.clientWidth - GUTTER) * data.span_ns;
		let anchor;

		overview.addEventListener("pointerdown", (event) => {
			anchor = event.offsetX;
			overview.setPointerCapture(event.pointerId);
			this.pan(timeAt(anchor) - (this.from + this.to) / 2);
		});
		overview.addEventListener("pointermove", ({ pointerId, offsetX }) => {
			if (overview.hasPointerCapture(pointerId) && Math.abs(offsetX - anchor) > 2)
				this.show(timeAt(Math.min(anchor, offsetX)), timeAt(Math.max(anchor, offsetX)));
		});
	}

	redraw() {
		this.pending = this.pending || requestAnimationFrame(() => {
			this.pending = null;
			paintTimeline(this);
		});
	}
}
