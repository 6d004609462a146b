// SPDX-License-Identifier: MIT
// The tables of processes, models, ranges, devices and slow requests.

const METRIC_NAME = { busy_ns: "Busy time", busy_cycles: "Busy cycles" }[data.metric] ?? data.metric;
const COST_KIND = data.metric.endsWith("_ns") ? "ns" : "short";
const COST_COLUMNS = [
	["Requests", "count", "count"], ["Total", "total", COST_KIND], ["Share", "share", "share"],
	["Mean", "mean", COST_KIND], ["p50", "p50", COST_KIND], ["p99", "p99", COST_KIND], ["Max", "max", COST_KIND],
];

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
		...slow,
		process: `${slow.comm} (${slow.pid})`,
		blockers: [...slow.ahead.map(describe), ...unrecorded(slow.unrecorded_ns)].join("; "),
	}));
	const phases = [["Submit", "submit_ns"], ["Queue", "queue_ns"], ["Run", "run_ns"], ["Preempted", "preempted_ns"],
		["Throttled", "throttled_ns"], ["Wake-up", "wakeup_ns"]].filter(([, key]) => rows.some((slow) => slow[key]));
	const table = new Table($("slowest"), [
		["Request", "id", "id"], ["Process", "process", "text"], ["Model", "model", "text"],
		["Latency", "latency_ns", "ns"], ...phases.map((phase) => [...phase, "ns"]), ["Ran ahead", "blockers", "text"],
	], "latency_ns", {
		activate(slow) {
			timeline.openRequest(slow.id);
			$("timeline-section").scrollIntoView();
		},
	});

	table.show(rows);
	selection.listeners.request.push((request) => table.mark(rows.find((slow) => slow.id === request?.id)));
}
