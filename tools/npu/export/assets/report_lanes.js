// SPDX-License-Identifier: MIT
// The timeline's events, in lanes. A frame costs a search for each pixel of each lane, however many there are.

const MAX_REQUEST_LANES = 12;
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
		each: (from, to, grain, visit) => track.each(from, to, grain, (item) => visit(item.start, item.end, item, item.request)),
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
				Math.min(origin + item.end * nsPerCycle, run.end), item, run.request));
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

	addProgram(cycles, spans, tasks, fusions, model, hash) {
		const program = {
			cycles, fusions, key: modelKey(this.texts[model], hash),
			layers: new Track(), engines: ENGINES.map(() => new Track()),
		};

		for (let i = 0; i < spans.length; i += 5) {
			const [start, end, label, op, id] = spans.slice(i, i + 5);

			program.layers.items.push({ start, end, id, label: this.texts[label], op: this.texts[op] });
		}
		for (let i = 0; i < tasks.length; i += 6) {
			const [engine, start, length, opcode, label, id] = tasks.slice(i, i + 6);

			program.engines[engine]?.items.push({
				start, end: start + length, id, opcode: this.texts[opcode], label: this.texts[label],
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

// Whether a slice of a request's layers or tasks works for a layer, which may be fused into another.
function worksFor(item, request, layer) {
	return request?.program?.key === layer.model.key && "id" in item &&
		(item.id === layer.id || request.program.fusions.some(([id, main]) => id === layer.id && main === item.id));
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
			label: ({ request }) => `${request.id}: ${request.model}`,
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
