// SPDX-License-Identifier: MIT
// Paints a timeline, the "view", on its two canvases.

const GUTTER = 132;
const LANE_HEIGHT = 19;
const AXIS_HEIGHT = 22;
const OVERVIEW_HEIGHT = 34;

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name);

function prepareCanvas(canvas, height) {
	const context = canvas.getContext("2d");

	canvas.style.height = height + "px";
	canvas.width = canvas.clientWidth * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = "11px system-ui, sans-serif";
	context.textBaseline = "middle";
	return context;
}

function drawOverview(view, context) {
	const width = view.overview.clientWidth - GUTTER;
	const x = (time) => GUTTER + (time - view.first) / data.span_ns * width;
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

	context.fillStyle = theme("muted");
	if (own.length)
		context.fillText(`load, to ${Math.round(peak)}%`, 14, OVERVIEW_HEIGHT / (hasOthers ? 4 : 2));
	if (hasOthers)
		context.fillText("grey: others' work", 14, OVERVIEW_HEIGHT * 3 / 4);
	context.fillStyle = theme("wash");
	context.fillRect(x(view.from), 0, Math.max(2, x(view.to) - x(view.from)), OVERVIEW_HEIGHT);
	drawBars(others, own, QUIET_COLOR);
	context.globalAlpha = 0.7;
	drawBars(own, [], theme("accent"));
	context.globalAlpha = 1;
	for (const edge of [view.from, view.to])
		context.fillRect(x(edge) - 1, 0, 1.5, OVERVIEW_HEIGHT);
}

function drawAxis(view, context, x) {
	const least = 130 * view.grain;
	const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
	const [unit, name] = view.to < 1e9 ? [1e6, " ms"] : [1e9, " s"];
	const digits = Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9));

	for (let tick = Math.ceil(view.from / step), n = 0; tick * step < view.to && n < 100; tick++, n++) {
		context.fillStyle = theme("line");
		context.fillRect(Math.round(x(tick * step)), 4, 1, view.canvas.clientHeight);
		context.fillStyle = theme("muted");
		context.fillText((tick * step / unit).toFixed(digits) + name, x(tick * step) + 4, AXIS_HEIGHT / 2 + 1);
	}
}

function drawSlice(context, lane, item, left, right, y) {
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

function drawLanes(view, context) {
	const { grain } = view;
	const width = view.canvas.clientWidth;
	const x = (time) => Math.min(width, Math.max(GUTTER, GUTTER + (time - view.from) / grain));
	const outline = (start, end, lane) =>
		context.rect(x(start), AXIS_HEIGHT + lane * LANE_HEIGHT + 1, Math.max(1, x(end) - x(start)), LANE_HEIGHT - 2);

	drawAxis(view, context, x);
	view.lanes.forEach((lane, i) => {
		const y = AXIS_HEIGHT + i * LANE_HEIGHT;

		if (lane.heading) {
			context.fillStyle = theme("stripe");
			context.fillRect(0, y + 1, width, LANE_HEIGHT - 2);
		}
		context.fillStyle = theme(lane.heading ? "text" : "muted");
		context.fillText(lane.heading ?? lane.name, lane.heading ? 14 : 26, y + LANE_HEIGHT / 2);
		lane.each?.(view.from, view.to, grain, (start, end, item, request) => {
			drawSlice(context, lane, item, x(start), x(end), y);
			if (!item || !view.isMarked(item, request))
				return;
			// A layer has too many tasks to put a box around each.
			if (item.opcode)
				context.rect(x(start), y + LANE_HEIGHT - 3, Math.max(1, x(end) - x(start)), 1);
			else
				outline(start, end, i);
		});
	});
	context.lineWidth = 2;
	context.strokeStyle = theme("text");
	context.stroke();
	if (view.cursor && view.canvas.matches(":focus") && view.cursor.end >= view.from && view.cursor.start <= view.to) {
		context.beginPath();
		outline(view.cursor.start, view.cursor.end, view.cursor.lane);
		context.lineWidth = 3;
		context.strokeStyle = theme("accent");
		context.stroke();
	}
	context.fillStyle = ERROR_COLOR;
	for (const time of view.events.losses.filter((t) => t >= view.from && t <= view.to))
		context.fillRect(x(time) - 1, 0, 2, view.canvas.clientHeight);
	if (view.to > data.timeline.cut_ns) {
		context.fillStyle = theme("notice");
		context.fillRect(x(data.timeline.cut_ns), AXIS_HEIGHT, width, view.canvas.clientHeight);
		context.fillStyle = theme("text");
		context.fillText("Not in this page: export this part with --start and --end.",
			x(data.timeline.cut_ns) + 10, AXIS_HEIGHT + LANE_HEIGHT);
	}
}

function paintTimeline(view) {
	drawOverview(view, prepareCanvas(view.overview, OVERVIEW_HEIGHT));
	drawLanes(view, prepareCanvas(view.canvas, AXIS_HEIGHT + view.lanes.length * LANE_HEIGHT + 6));
}
