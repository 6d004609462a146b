// SPDX-License-Identifier: MIT
// The timeline. A frame costs a search for each pixel of each lane, however many events there are.

const GUTTER = 132;
const LANE_HEIGHT = 19;
const AXIS_HEIGHT = 22;
const OVERVIEW_HEIGHT = 34;
const MAX_THREADS = 48;
const MAX_REQUEST_LANES = 12;
const MIN_SPAN_NS = 50;
const MIN_DETAIL_PIXELS = 6;
const ENGINES = ["DMA", "MAC array", "vector"];
const QUIET_COLOR = "#b4bdce";
const ERROR_COLOR = "#e5534b";

// The first index from "low" at which "test" holds, given that it holds from there on.
function firstWhere(low, high, test) {
	while (low < high) {
		const middle = (low + high) >> 1;

		if (test(middle))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

// Items with a start and an end. They may overlap.
class Track {
	constructor() {
		this.items = [];
	}

	seal() {
		let reach = -Infinity;

		this.items.sort((a, b) => a.start - b.start);
		this.reach = Float64Array.from(this.items, (item) => (reach = Math.max(reach, item.end)));
		return this;
	}

	// Visit what shows between two times, passing over items that end within a grain already drawn.
	each(from, to, grain, visit) {
		const { items, reach } = this;
		const after = (low, time) => firstWhere(low, items.length, (i) => reach[i] > time);

		for (let i = after(0, from); i < items.length && items[i].start <= to;) {
			visit(items[i]);
			i = after(i + 1, Math.max(items[i].end, items[i].start + grain));
		}
	}
}

// A lane finds the slices between two times, and says what each looks like.
function plainLane(name, track, look) {
	track.seal();
	return {
		name,
		look,
		each: (from, to, grain, visit) => track.each(from, to, grain, (item) => visit(item.start, item.end, item)),
	};
}

// Layers or tasks, stretched from their program's cycles over each run.
function detailLane(name, runs, trackOf, look) {
	function eachInRun(run, from, to, grain, visit) {
		const track = run.request.program && trackOf(run.request.program);

		if (!track?.items.length)
			return;
		if (run.end - run.start < MIN_DETAIL_PIXELS * grain) {
			visit(run.start, run.end, null);
			return;
		}
		const nsPerCycle = run.request.held / run.request.program.cycles;
		const origin = run.start - run.before;
		const cycleAt = (time) => (Math.min(Math.max(time, run.start), run.end) - origin) / nsPerCycle;

		track.each(cycleAt(from), cycleAt(to), grain / nsPerCycle, (item) =>
			visit(Math.max(origin + item.start * nsPerCycle, run.start),
				Math.min(origin + item.end * nsPerCycle, run.end), item));
	}

	return {
		name,
		look,
		each: (from, to, grain, visit) => runs.each(from, to, grain, (run) => eachInRun(run, from, to, grain, visit)),
	};
}

class Events {
	constructor({ events, texts }) {
		Object.assign(this, { texts: texts.map(visible), threads: [], programs: [], losses: [] });
		this.devices = new Map();
		this.requests = new Map();
		const readers = {
			t: this.addThread, p: this.addProgram, q: this.addRequest, r: this.addRange,
			i: this.addRange, s: this.addStep, l: this.addLoss,
		};

		for (const [kind, ...fields] of events)
			readers[kind].apply(this, fields);
	}

	addThread(pid, tid, comm) {
		this.threads.push({ pid, tid, comm: this.texts[comm], levels: [], steps: new Track(), count: 0 });
	}

	addProgram(cycles, spans, tasks) {
		const program = { cycles, layers: new Track(), engines: ENGINES.map(() => new Track()) };

		for (let i = 0; i < spans.length; i += 5) {
			const [start, end, label, op, id] = spans.slice(i, i + 5);

			program.layers.items.push({ start, end, id, label: this.texts[label], op: this.texts[op] });
		}
		for (let i = 0; i < tasks.length; i += 5) {
			const [engine, start, length, opcode, label] = tasks.slice(i, i + 5);

			program.engines[engine]?.items.push({
				start, end: start + length, opcode: this.texts[opcode], label: this.texts[label],
			});
		}
		[program.layers, ...program.engines].forEach((track) => track.seal());
		this.programs.push(program);
	}

	addRequest(thread, index, id, model, status, range, program, cycles, busy, estimated, submit, queued, end, ...times) {
		const request = {
			id, cycles, busy, estimated, submit, queued, end, held: 0, started: times[0] ?? end,
			thread: this.threads[thread], program: this.programs[program],
			model: this.texts[model], status: this.texts[status], range: this.texts[range],
		};

		if (!this.devices.has(index))
			this.devices.set(index, { queue: new Track(), runs: new Track() });
		const device = this.devices.get(index);

		device.queue.items.push({ start: queued, end: request.started, request });
		for (let i = 0; i < times.length; i += 2) {
			device.runs.items.push({ start: times[i], end: times[i + 1], before: request.held, request });
			request.held += times[i + 1] - times[i];
		}
		this.requests.set(id, request);
	}

	addRange(number, depth, name, item, start, end = start) {
		const thread = this.threads[number];

		thread.levels[depth] = thread.levels[depth] || new Track();
		thread.levels[depth].items.push({ start, end, item, name: this.texts[name] });
		thread.count++;
	}

	addStep(number, step, start, end) {
		this.threads[number].steps.items.push({ start, end, step });
		this.threads[number].count++;
	}

	addLoss(requests, time) {
		this.losses.push(time);
	}
}

function describeRequest(request) {
	return [
		`${request.model}, request ${request.id}`,
		`${request.thread.comm} (${request.thread.pid})${request.range && " in " + request.range}`,
		(request.cycles === null ? "" : `${format.count(request.cycles)} cycles; `) + request.status,
		`queued ${format.ns(request.started - request.queued)}, ran ${format.ns(request.held)}`,
		request.busy < request.held && `shared the device, and is charged ${format.ns(request.busy)}`,
		request.estimated && "preempted often, so the places of its later runs are estimates",
	];
}

const describeCycles = (item) => `${format.count(item.end - item.start)} cycles from ${format.count(item.start)}`;

// Jobs that were in flight together get lanes of their own. The last lane takes any that are left.
function separate(runs) {
	const tracks = [new Track()];

	for (const run of runs.seal().items) {
		let track = tracks.find(({ items }) => !(items.at(-1)?.end > run.start));

		if (!track && tracks.length < MAX_REQUEST_LANES)
			tracks.push((track = new Track()));
		(track ?? tracks.at(-1)).items.push(run);
	}
	return tracks;
}

function deviceLanes([index, { queue, runs }]) {
	const source = data.sources.find((candidate) => candidate.index === index);
	const engineLane = (name, engine) => detailLane(name, runs, (program) => program.engines[engine], {
		label: (task) => task.opcode,
		color: () => PALETTE[[5, 4, 8][engine]],
		describe: (task) => [task.opcode, task.label, describeCycles(task)],
	});

	const lanes = [
		{ heading: visible(source.name + (source.driver ? `: driver ${source.driver}, ${source.time_kind} time` : "")) },
		plainLane("queue", queue, {
			label: (wait) => `request ${wait.request.id}`,
			color: () => QUIET_COLOR,
			describe: (wait) => describeRequest(wait.request),
		}),
		...separate(runs).map((track, i) => plainLane(i ? "" : "requests", track, {
			label: (run) => run.request.model,
			color: ({ request }) => (request.status === "ok" ? colorOf("model", request.model) : ERROR_COLOR),
			describe: (run) => describeRequest(run.request),
		})),
	];

	if (source.total.tasks === null)
		return lanes;
	return [
		...lanes,
		detailLane("layers", runs, (program) => program.layers, {
			label: (layer) => layer.label,
			color: (layer) => colorOf("op", layer.op),
			describe: (layer) => [layer.label, `layer ${layer.id}, ${layer.op}`, describeCycles(layer)],
		}),
		...ENGINES.map(engineLane),
	];
}

function threadLanes(thread) {
	const lanes = [{ heading: `${thread.comm} (${thread.pid}), thread ${thread.tid}` }];

	if (thread.steps.items.length) {
		lanes.push(plainLane("steps", thread.steps, {
			label: (step) => `step ${step.step}`,
			color: () => QUIET_COLOR,
			describe: (step) => [`step ${step.step}`, format.ns(step.end - step.start)],
		}));
	}
	return lanes.concat(thread.levels.filter(Boolean).map((track, i) => plainLane(i ? "" : "ranges", track, {
		label: (range) => range.name,
		color: (range) => colorOf("range", range.name),
		describe: (range) => [range.name, `item ${range.item}`, range.end > range.start && format.ns(range.end - range.start)],
	})));
}

class Timeline {
	constructor(canvas, overview) {
		Object.assign(this, { canvas, overview, events: new Events(data.timeline) });
		const threads = this.events.threads.filter((thread) => thread.count).sort((a, b) => b.count - a.count);

		this.hiddenThreads = Math.max(0, threads.length - MAX_THREADS);
		this.lanes = [
			...[...this.events.devices].sort(([a], [b]) => a - b).flatMap(deviceLanes),
			...threads.slice(0, MAX_THREADS).sort((a, b) => a.pid - b.pid || a.tid - b.tid).flatMap(threadLanes),
		];
		this.first = data.first_ns;
		this.last = data.first_ns + data.span_ns;
		this.listen();
		this.listenToOverview();
		this.showRequests();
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

	showNearestRequest() {
		const distance = (request) => Math.abs(request.started + request.end - this.from - this.to);
		let best;

		for (const request of this.events.requests.values()) {
			if (request.held && (!best || distance(request) < distance(best)))
				best = request;
		}
		if (best)
			this.showAround(best.started, best.end);
	}

	zoom(factor, centre = (this.from + this.to) / 2) {
		factor = Math.max(factor, MIN_SPAN_NS / (this.to - this.from));
		this.show(centre - (centre - this.from) * factor, centre + (this.to - centre) * factor);
	}

	pan(ns) {
		this.show(this.from + ns, this.to + ns);
	}

	sliceAt({ offsetX, offsetY }) {
		const lane = this.lanes[Math.floor((offsetY - AXIS_HEIGHT) / LANE_HEIGHT)];
		const time = this.timeAt(offsetX);
		let found;

		if (offsetX >= GUTTER) {
			lane?.each?.(time - 2 * this.grain, time + 2 * this.grain, this.grain, (start, end, item) => {
				if (item && (!found || start <= time))
					found = { start, end, lines: lane.look.describe(item) };
			});
		}
		return found;
	}

	listen() {
		const on = (type, listener) => this.canvas.addEventListener(type, listener, { passive: false });
		const keys = {
			w: () => this.zoom(0.7), s: () => this.zoom(1 / 0.7),
			a: () => this.pan(-120 * this.grain), d: () => this.pan(120 * this.grain),
		};
		let lastX;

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
			lastX = event.clientX;
			this.canvas.setPointerCapture(event.pointerId);
		});
		on("pointermove", (event) => {
			const dragging = this.canvas.hasPointerCapture(event.pointerId);

			if (dragging)
				this.pan((lastX - event.clientX) * this.grain);
			lastX = event.clientX;
			showTooltip(event, !dragging && this.sliceAt(event)?.lines);
		});
		on("pointerleave", showTooltip);
		on("dblclick", (event) => {
			const slice = this.sliceAt(event);

			if (slice && slice.end > slice.start)
				this.showAround(slice.start, slice.end);
			else
				this.zoom(0.25, this.timeAt(event.offsetX));
		});
		addEventListener("keydown", (event) => {
			if (!event.ctrlKey && !event.metaKey && !event.target.matches("input, select"))
				keys[event.key]?.();
		});
		new ResizeObserver(() => this.redraw()).observe(this.overview.parentNode);
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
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
			const style = getComputedStyle(this.canvas);

			this.pending = null;
			this.theme = (name) => style.getPropertyValue("--" + name);
			this.drawOverview(this.prepare(this.overview, OVERVIEW_HEIGHT));
			this.drawLanes(this.prepare(this.canvas, AXIS_HEIGHT + this.lanes.length * LANE_HEIGHT + 6));
		});
	}

	prepare(canvas, height) {
		const context = canvas.getContext("2d");

		canvas.style.height = height + "px";
		canvas.width = canvas.clientWidth * devicePixelRatio;
		canvas.height = height * devicePixelRatio;
		context.scale(devicePixelRatio, devicePixelRatio);
		context.font = "11px system-ui, sans-serif";
		context.textBaseline = "middle";
		return context;
	}

	drawOverview(context) {
		const width = this.overview.clientWidth - GUTTER;
		const x = (time) => GUTTER + (time - this.first) / data.span_ns * width;
		const mean = (loads) => (loads[0] ?? []).map((_, i) => loads.reduce((sum, one) => sum + one[i], 0) / loads.length);
		const own = mean(data.loads);
		const others = mean(data.others_loads);
		const peak = Math.max(1, ...own.map((value, i) => value + others[i]));
		const height = (value) => value / peak * (OVERVIEW_HEIGHT - 4);
		const hasOthers = others.some(Boolean);
		const drawBars = (values, bases, color) => {
			context.beginPath();
			values.forEach((value, i) => context.rect(GUTTER + i * width / values.length,
				OVERVIEW_HEIGHT - height(bases[i] ?? 0), width / values.length, -height(value)));
			context.fillStyle = color;
			context.fill();
		};

		context.fillStyle = this.theme("muted");
		context.fillText(`load, to ${Math.round(peak)}%`, 14, OVERVIEW_HEIGHT / (hasOthers ? 4 : 2));
		if (hasOthers)
			context.fillText("grey: others' work", 14, OVERVIEW_HEIGHT * 3 / 4);
		context.fillStyle = this.theme("wash");
		context.fillRect(x(this.from), 0, Math.max(2, x(this.to) - x(this.from)), OVERVIEW_HEIGHT);
		drawBars(others, own, QUIET_COLOR);
		context.globalAlpha = 0.7;
		drawBars(own, [], this.theme("accent"));
		context.globalAlpha = 1;
		for (const edge of [this.from, this.to])
			context.fillRect(x(edge) - 1, 0, 1.5, OVERVIEW_HEIGHT);
	}

	drawAxis(context, x) {
		const least = 130 * this.grain;
		const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
		const [unit, name] = this.to < 1e9 ? [1e6, " ms"] : [1e9, " s"];
		const digits = Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9));

		for (let tick = Math.ceil(this.from / step), n = 0; tick * step < this.to && n < 100; tick++, n++) {
			context.fillStyle = this.theme("line");
			context.fillRect(Math.round(x(tick * step)), 4, 1, this.canvas.clientHeight);
			context.fillStyle = this.theme("muted");
			context.fillText((tick * step / unit).toFixed(digits) + name, x(tick * step) + 4, AXIS_HEIGHT / 2 + 1);
		}
	}

	drawSlice(context, lane, item, left, right, y) {
		const width = right - left;

		context.fillStyle = item ? lane.look.color(item) : QUIET_COLOR;
		context.fillRect(left, y + 1, width > 3 ? width - 0.7 : Math.max(1, width), LANE_HEIGHT - 2);
		if (!item || width < 28)
			return;
		let label = lane.look.label(item);
		const fits = (width - 8) / context.measureText(label).width;

		if (fits < 1)
			label = label.slice(0, Math.max(1, Math.floor(label.length * fits) - 2)) + "\u2026";
		context.fillStyle = "#131a27";
		context.fillText(label, left + 4, y + LANE_HEIGHT / 2 + 0.5, width - 6);
	}

	drawLanes(context) {
		const { grain } = this;
		const width = this.canvas.clientWidth;
		const x = (time) => Math.min(width, Math.max(GUTTER, GUTTER + (time - this.from) / grain));

		this.drawAxis(context, x);
		this.lanes.forEach((lane, i) => {
			const y = AXIS_HEIGHT + i * LANE_HEIGHT;

			if (lane.heading) {
				context.fillStyle = this.theme("stripe");
				context.fillRect(0, y + 1, width, LANE_HEIGHT - 2);
			}
			context.fillStyle = this.theme(lane.heading ? "text" : "muted");
			context.fillText(lane.heading ?? lane.name, lane.heading ? 14 : 26, y + LANE_HEIGHT / 2);
			lane.each?.(this.from, this.to, grain, (start, end, item) =>
				this.drawSlice(context, lane, item, x(start), x(end), y));
		});
		context.fillStyle = ERROR_COLOR;
		for (const time of this.events.losses.filter((t) => t >= this.from && t <= this.to))
			context.fillRect(x(time) - 1, 0, 2, this.canvas.clientHeight);
		if (this.to > data.timeline.cut_ns) {
			context.fillStyle = this.theme("notice");
			context.fillRect(x(data.timeline.cut_ns), AXIS_HEIGHT, width, this.canvas.clientHeight);
			context.fillStyle = this.theme("text");
			context.fillText("Not in this page: export this part with --start and --end.",
				x(data.timeline.cut_ns) + 10, AXIS_HEIGHT + LANE_HEIGHT);
		}
	}
}
