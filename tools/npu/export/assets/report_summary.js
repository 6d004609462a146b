// SPDX-License-Identifier: MIT
// The heading, the notices and the cards.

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
	$("summary").hidden = !total.requests;
	$("summary").append(...cards.map(([name, value, note]) =>
		element("div", "card", element("span", "", name), element("b", "", value), element("span", "", note))));
}

function showNotices(timeline) {
	const n = format.count;
	const notices = [
		!data.recorded && "This capture has no requests.",
		data.recorded && !data.total.requests &&
			`The options of this export choose none of the capture's ${n(data.recorded)} requests.`,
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

