// What a certification has found so far: the verdict, then the weakest inputs, then the details.

import { hasEnded, toneOf } from "./answers.js";
import { addressOfCopy, download } from "./api.js";
import { disclosure, element, fill, section, warnings } from "./dom.js";
import { overallTable } from "./overall.js";
import { rankingSections } from "./rankings.js";
import { rowsTable } from "./rows.js";
import { sameRequest, snippets } from "./snippets.js";
import { summaryTable } from "./summary.js";
import { weakestSection } from "./weakest.js";

// A browser opens a tab only just after a click, so a report that took longer is offered as a link.
async function openReport(job, place) {
  const href = await addressOfCopy(`jobs/${job.id}/report`);
  fill(place, !window.open(href) && element("a", { href, target: "_blank" }, "The report is ready. Open it."));
}

function csvButton(job, button) {
  return button("Download CSV", () => download(`jobs/${job.id}/results?format=csv`, `noisecert-${job.id}.csv`));
}

function verdictSection(job, button) {
  const reportLink = element("span", { ariaLive: "polite" });
  const buttons = [
    button("Open the report", () => openReport(job, reportLink), "primary"),
    button("Download the report", () => download(`jobs/${job.id}/report`, `noisecert-${job.id}.html`)),
    csvButton(job, button),
  ];
  return section(
    null,
    job.finding && element("p", { className: `finding ${toneOf(job)}` }, job.finding),
    warnings(job.subject?.warnings ?? []),
    element("p", { className: "row" }, buttons, reportLink),
  );
}

function requestOf(job) {
  const fields = Object.entries({ ...job.request, inputs: job.dataset });
  return Object.fromEntries(fields.filter(([, value]) => value !== null));
}

function finished(job, { button, signal }, rowsTitle) {
  if (job.overall) return [verdictSection(job, button), section("Mean rates", overallTable(job))];
  return [
    verdictSection(job, button),
    rankingSections(job),
    job.event && weakestSection(job, signal), // The server has no words or pictures for a request that it cannot read.
    section("All the inputs", summaryTable(job)),
    job.results.length > 0 && section(null, disclosure(rowsTitle, rowsTable(job))),
  ];
}

function unfinished(job, { button }, rowsTitle) {
  const csv = hasEnded(job) && element("p", {}, csvButton(job, button));
  return [warnings(job.subject?.warnings ?? []), job.results.length > 0 && section(rowsTitle, rowsTable(job), csv)];
}

export function certificationResults(job, tools) {
  const rowsTitle = job.request.breakdown ? "Each input under the whole noise" : "Each input";
  return [
    (job.summary ? finished : unfinished)(job, tools, rowsTitle),
    hasEnded(job) && job.dataset && sameRequest(snippets(requestOf(job))),
  ];
}
