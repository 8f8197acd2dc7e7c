import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { code } from "../../parts/facts.js";

/** @import { Notice } from "../../parts/notice.js" */

/** A browser reads the blob some time after the click. */
const DOWNLOAD_MS = 60_000;

/**
 * Saves a task's redacted record where the person says, or as a browser's download.
 * @param {string} taskId
 * @param {Notice} notice
 */
export async function exportTask(taskId, notice) {
  const name = `melra-task-${taskId}.json`;
  if (host.readOnly) return download(name, await host.exportTask(taskId));
  const path = await host.choose("save", name);
  if (path === null) return;
  await host.saveExport(taskId, path);
  notice.tell("Saved, redacted, as ", code(path));
}

/**
 * @param {string} name
 * @param {string} json
 */
function download(name, json) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}
