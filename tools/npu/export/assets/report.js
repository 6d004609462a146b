// SPDX-License-Identifier: MIT
// Fills the HTML report in from its data.

const IN_TIME = data.metric === "busy_ns";
const METRIC_NAME = IN_TIME ? "Busy time" : "Busy cycles";
const COST_KIND = IN_TIME ? "ns" : "short";
const COST_COLUMNS = [
	["Requests", "count", "count"], ["Total", "total", COST_KIND], ["Share", "share", "share"],
	["Mean", "mean", COST_KIND], ["p50", "p50", COST_KIND], ["p99", "p99", COST_KIND], ["Max", "max", COST_KIND],
];

const sumOfDevices = (key) => data.devices.reduce((sum, device) => sum + device[key], 0);
const hasTotals = data.devices.every((device) => device.has_totals);

function utilisationCard() {
	const span = sumOfDevices("span_ns");
	const these = format.share(sumOfDevices("busy_ns") / span);

	if (!hasTotals)
		return ["Device time", these, "these requests; the rest is not known"];
	return ["Utilisation", format.share(1 - sumOfDevices("idle_ns") / span),
		`${these} these requests, ${format.share(sumOfDevices("others_ns") / span)} others' work`];
}

// A counter that no device has is null, and gets no card.
function showSummary() {
	const { total } = data;
	const has = (counter) => total[counter] !== null;
	const modelled = sumOfDevices("modelled_ns");
	const date = new Date(1000 * data.unix_time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
	const cards = [
		["Requests", format.count(total.requests), `${format.count(total.errors)} failed, ${format.count(data.lost)} lost`],
		["Busy time", format.ns(total.busy_ns), "observed"],
		has("busy_cycles") && ["Busy cycles", format.short(total.busy_cycles), modelled ? `${format.ns(modelled)} modelled` : ""],
		utilisationCard(),
		has("macs") && ["Speed while busy", format.short(data.ops_per_s_while_busy) + "OPS", `${format.short(total.macs)} MACs`],
		has("dram_read_bytes") && ["DRAM traffic", format.bytes(total.dram_read_bytes + total.dram_write_bytes),
			`${format.bytes(data.dram_bytes_per_s_while_busy)}/s while busy, ` +
			`${format.bytes(data.dram_bytes_per_s_elapsed)}/s over the elapsed time`],
		has("stall_cycles") && ["Waiting for DMA", format.share(total.stall_cycles / total.busy_cycles), "of busy cycles"],
		has("queue_ns") && ["Mean queue time", format.ns(total.queue_ns / total.requests),
			has("preemptions") ? `${format.count(total.preemptions)} preemptions` : ""],
	].filter(Boolean);

	document.title = "NPU report: " + visible(data.file);
	$("file").textContent = visible(data.file);
	$("description").textContent =
		visible([data.description, format.ns(data.duration_ns), date].filter(Boolean).join(" \u00b7 "));
	$("summary").append(...cards.map(([name, value, note]) =>
		element("div", "card", element("span", "", name), element("b", "", value), element("span", "", note))));
}

function showNotices(timeline) {
	const n = format.count;
	const notices = [
		!data.total.requests && "This capture has no requests.",
		!data.complete && "The capture is incomplete or damaged. This is the part that is intact.",
		data.damaged && `${n(data.damaged)} requests cannot be read.`,
		(data.lost || data.lost_annotations) &&
			`The recorder lost ${n(data.lost)} requests and ${n(data.lost_annotations)} annotations, before the red lines of the timeline.`,
		data.aged_out && `The oldest ${n(data.aged_out)} requests made room under --max-size.`,
		data.without_tasks && `${n(data.without_tasks)} requests were recorded without tasks, and count as Unknown.`,
		data.without_layers && `${n(data.without_layers)} requests have no layers, since their device's driver reports none.`,
		data.sources.some((source) => source.time_kind === "occupancy") &&
			"With occupancy time, jobs are drawn for as long as they were in flight, and are charged an equal share of each moment.",
		!hasTotals && "Without a device's totals, the capture cannot tell idleness from work that was not recorded.",
		"cut_ns" in data.timeline &&
			`The timeline ends at ${format.ns(data.timeline.cut_ns)}; the tables cover everything. Export another part with --start and --end.`,
		data.timeline.lacks_programs && "The timeline has room for the layers and tasks of only some requests.",
		timeline.hiddenThreads && `The timeline leaves out the ${n(timeline.hiddenThreads)} quietest threads. Export one with --pid.`,
	];

	$("notices").append(...notices.filter(Boolean).map((text) => element("p", "notice", text)));
}

function layersOf({ layers, with_layers: requests, target }) {
	const cycles = layers.reduce((sum, layer) => sum + layer.busy_cycles, 0);

	return layers.filter((layer) => layer.id >= 0 || layer.tasks).map((layer) => {
		const dram = layer.dram_read_bytes + layer.dram_write_bytes;

		return {
			...layer,
			note: layer.status === "executed" ? layer.bound : layer.status.replace("_", " "),
			cycles: layer.busy_cycles / requests,
			share: layer.busy_cycles / cycles,
			dram: dram / requests,
			use: layer.macs / (layer.mac_cycles * target.mac_rows * target.mac_cols),
			intensity: 2 * layer.macs / dram,
			speed: 2e6 * layer.macs / layer.busy_cycles * target.clock_mhz,
		};
	});
}

function showLayers() {
	const models = data.models.filter((model) => model.target).sort((a, b) => b.total.busy_cycles - a.total.busy_cycles);
	const table = new Table($("layers"), [
		["ID", "id", "id"], ["Layer", "name", "text", (layer) => layer.label],
		["Operator", "op", "text", (layer) => (layer.op ? withDot("op", layer.op) : "")],
		["Output", "output", "text"], ["Cycles", "cycles", "count"], ["Share", "share", "share"],
		["DRAM", "dram", "bytes"], ["MAC use", "use", "share"], ["Bound", "note", "text"],
	], "cycles", (line, layer) => {
		line.addEventListener("pointerenter", () => layer.point?.classList.add("chosen"));
		line.addEventListener("pointerleave", () => layer.point?.classList.remove("chosen"));
	});
	let layers = [];

	function filter() {
		const word = $("layer-filter").value.toLowerCase();

		table.show(layers.filter((layer) => `${layer.name} ${layer.label} ${layer.op}`.toLowerCase().includes(word)));
	}

	function choose() {
		const model = models[$("model-choice").selectedIndex];
		const { target } = model;

		layers = layersOf(model);
		$("target").textContent = describeTarget(target);
		drawRoofline($("roofline"), target, layers);
		filter();
	}

	$("model-pair").hidden = !models.length;
	if (!models.length)
		return;
	for (const model of models) {
		const ambiguous = models.some((other) => other !== model && other.name === model.name);

		$("model-choice").append(element("option", "", model.name + (ambiguous ? ` (${model.hash.slice(0, 8)})` : "")));
	}
	$("model-choice").addEventListener("change", choose);
	$("layer-filter").addEventListener("input", filter);
	choose();
}

function showGroups() {
	const ranges = data.range.rows.map((row) => (row.count ? row : { ...row, count: null, total: null, share: null }));

	for (const hint of document.querySelectorAll(".metric"))
		hint.textContent = METRIC_NAME;
	new Table($("processes"), [["Process", "name", "text"], ["PID", "pid", "id"], ...COST_COLUMNS], "total")
		.show(data.process.rows, data.process.more);
	new Table($("models"), [["Model", "name", "text", (row) => withDot("model", visible(row.name))], ...COST_COLUMNS], "total")
		.show(data.model.rows, data.model.more);
	new Table($("ranges"), [
		["Range", "name", "text"], ["Calls", "calls", "count"], ["Total time", "wall_ns", "ns"],
		["Mean", "wall_mean_ns", "ns"], ["p50", "wall_p50_ns", "ns"], ["p99", "wall_p99_ns", "ns"],
		["Max", "wall_max_ns", "ns"], ["Requests", "count", "count"], [METRIC_NAME, "total", COST_KIND],
		["Share", "share", "share"],
	], "wall_ns").show(ranges, data.range.more);
}

function describeTarget(target) {
	return target && `${target.mac_rows}\u00d7${target.mac_cols} MACs at ${target.clock_mhz} MHz`;
}

function showDevices() {
	const rows = data.devices.map((device, i) => ({
		...data.sources[i],
		...device,
		...(device.has_totals ? {} : { idle_ns: null, utilization: null }),
		target: describeTarget(data.sources[i].target),
	}));

	new Table($("devices"), [
		["Device", "name", "text"], ["Driver", "driver", "text"], ["Kind of time", "time_kind", "text"],
		["Target", "target", "text"], ["These requests", "busy_ns", "ns"], ["Others' work", "others_ns", "ns"],
		["Idle", "idle_ns", "ns"], ["Utilisation", "utilization", "share"], ["Emulation", "emulation_ns", "ns"],
		["Gaps", "gaps", "count"], ["Gap p50", "gap_p50_ns", "ns"], ["Gap max", "gap_max_ns", "ns"],
	], "busy_ns").show(rows);
	$("engine-section").hidden = $("about-cycles").hidden = !data.engines.length;
	new Table($("engines"), [
		["Device", "device", "text"], ["Engine", "name", "text"], ["Cycles", "cycles", "short"],
		["Of busy", "share", "share"], ["With DMA", "with_dma_cycles", "short"],
		["With MAC", "with_mac_cycles", "short"], ["With vector", "with_vector_cycles", "short"],
	], "cycles").show(data.engines);
}

function showSlowest(timeline) {
	const describe = (other) => `${other.comm} (${other.pid}): ${other.requests} \u00d7 ${other.model ?? "job"}, ${format.ns(other.busy_ns)}`;
	const unrecorded = (ns) => (ns ? [`others' work, up to ${format.ns(ns)}`] : []);
	const rows = data.slowest.map((slow) => ({
		...slow, blockers: [...slow.ahead.map(describe), ...unrecorded(slow.unrecorded_ns)].join("; "),
	}));

	new Table($("slowest"), [
		["Request", "id", "id"], ["Process", "comm", "text"], ["PID", "pid", "id"], ["Model", "model", "text"],
		["Latency", "latency_ns", "ns"], ["Submit", "submit_ns", "ns"], ["Queue", "queue_ns", "ns"],
		["Run", "run_ns", "ns"], ["Preempted", "preempted_ns", "ns"], ["Throttled", "throttled_ns", "ns"],
		["Wake-up", "wakeup_ns", "ns"],
		["Ran ahead", "blockers", "text"],
	], "latency_ns", (line, slow) => {
		line.classList.add("link");
		line.addEventListener("click", () => {
			timeline.showAround(slow.offset_ns, slow.offset_ns + slow.latency_ns);
			$("overview").parentNode.scrollIntoView({ behavior: "smooth" });
		});
	}).show(rows);
}

const timeline = new Timeline($("timeline"), $("overview"));

$("zoom-in").addEventListener("click", () => timeline.zoom(0.5));
$("zoom-out").addEventListener("click", () => timeline.zoom(2));
$("zoom-request").addEventListener("click", () => timeline.showNearestRequest());
$("zoom-all").addEventListener("click", () => timeline.showAll());
showSummary();
showNotices(timeline);
showLayers();
showGroups();
showDevices();
showSlowest(timeline);
