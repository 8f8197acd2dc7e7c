import { el } from "../../lib/dom.js";
import { count, fullTime, timeOfDay } from "../../lib/format.js";

/** @import { RunEvent } from "../../lib/types.js" */

/** @param {RunEvent[]} events */
export function eventSection(events) {
  const earlier = (events[0]?.sequence ?? 1) - 1;
  return el(
    "section",
    { "data-key": "events" },
    el("h3", {}, "Events"),
    earlier > 0 && el("p", "muted", `${count(earlier, "earlier event is", "earlier events are")} not shown here.`),
    el("ul", "events", ...events.map(eventItem)),
  );
}

/** @param {RunEvent} event */
function eventItem({ sequence, type, occurredAt, summary }) {
  return el(
    "li",
    { "data-key": String(sequence), title: `${sequence} · ${type} · ${fullTime(occurredAt)}` },
    el("time", { class: "muted", datetime: occurredAt }, timeOfDay(occurredAt)),
    el("bdi", {}, summary || type),
  );
}
