// The latest rejects, grouped by cause. The newest come first, within a group and among the groups.

import { byId, element, fill } from "./dom.js";
import { age, counted, number, utc } from "./format.js";

// In a list, a record is shown with so many characters on each side of its bad value.
const CONTEXT_LENGTH = 40;

function origin({ file, topic, partition, offset, record }) {
  const source = offset === undefined ? (file ?? topic) : `${topic}, partition ${partition}, offset ${offset}`;
  return `${source}, record ${record}`;
}

// The record as far as the server has it, with a mark wherever something is left out.
function record(reject, contextLength) {
  const text = reject.raw ?? `Base64: ${reject.raw_base64 ?? ""}`;
  const [before, value, after] = reject.raw_parts ?? ["", "", text];
  const afterLength = value ? contextLength : 2 * contextLength;
  const isCutBefore = reject.bytes_before > 0 || before.length > contextLength;
  const isCutAfter = reject.bytes_after > 0 || reject.extent === "truncated" || after.length > afterLength;
  const cut = () => element("span.cut", "[…]");
  return element(
    "code",
    isCutBefore ? cut() : null,
    before.slice(-contextLength),
    value ? element("mark", value) : null,
    after.slice(0, afterLength),
    isCutAfter ? cut() : null,
  );
}

function heading(reject, reason, now) {
  const subject = [reject.sink && `sink ${reject.sink}`, reject.field].filter(Boolean).join(", ");
  const time = element("time", age(reject.rejected_at, now));
  return element("p", time, subject ? element("b", `${subject}: `) : null, reason);
}

function detail(reject, now) {
  const place = element("small", `${utc(reject.rejected_at)}; ${origin(reject)}`);
  return element("li", heading(reject, reject.reason, now), record(reject, Infinity), place);
}

function group(cause, rejects, total, now) {
  const [newest] = rejects;
  // The total counts only what is committed.
  const title = `${cause}: ${counted(Math.max(total, rejects.length), "reject")}`;
  // What follows a reason's last semicolon is advice, for which there is room once the group is open.
  const brief = heading(newest, newest.reason.replace(/; [^;"]*$/, ""), now);
  const summary = element("summary", element("h3", title), brief, record(newest, CONTEXT_LENGTH));
  const list = element("ol", ...rejects.map((reject) => detail(reject, now)));
  const details = element("details", summary, list);
  details.dataset.cause = cause;
  return details;
}

export function showRejects(feed, now) {
  const rejects = feed.latest_rejects ?? [];
  if (rejects.length === 0) {
    const note = feed.rejects > 0 ? `${number(feed.rejects)} since the feed started.` : "None since the feed started.";
    fill(byId("rejects"), [element("small", note)]);
    return;
  }
  const open = new Set([...byId("rejects").querySelectorAll("[open]")].map((node) => node.dataset.cause));
  const causes = [...new Set(rejects.map((reject) => reject.cause))];
  const groups = causes.map((cause) => {
    const own = rejects.filter((reject) => reject.cause === cause);
    return group(cause, own, feed.rejects_by_cause[cause], now);
  });
  fill(byId("rejects"), groups);
  // A group that the user has opened stays open when the groups change places.
  for (const details of byId("rejects").children) {
    details.open = open.has(details.dataset.cause);
  }
}
