// SPDX-License-Identifier: MIT
// Fills the HTML report in from its data.

const layerView = new LayerView();
const timeline = new Timeline($("timeline"), $("overview"), layerView);

showSummary();
showNotices(timeline);
showGroups();
showDevices();
showSlowest(timeline);
if (!data.total.requests) {
	for (const section of document.querySelectorAll(".of-requests"))
		section.hidden = true;
}
$("range-section").hidden = !data.range.rows.length;
$("timeline-section").hidden = !timeline.lanes.length;
