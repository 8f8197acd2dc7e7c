import { el } from "../lib/dom.js";
import { callout } from "./mark.js";

/**
 * Asks before something that cannot be taken back. Cancel has the focus, and Escape is Cancel.
 * @param {string} title
 * @param {string[]} consequences
 * @param {string} label The button that goes ahead.
 * @param {string} refusal The other, where "Cancel" would be ambiguous.
 * @returns {Promise<boolean>}
 */
export function confirmation(title, consequences, label, refusal = "Cancel") {
  const no = el("button", { type: "button", autofocus: true }, refusal);
  const yes = el("button", { type: "button", class: "primary danger" }, label);
  const dialog = el(
    "dialog",
    { role: "alertdialog", "aria-label": title, "aria-describedby": "consequences" },
    el("h2", {}, title),
    el("div", { id: "consequences" }, ...consequences.map((text) => callout("warn", "triangle", text))),
    el("div", "actions", no, yes),
  );
  no.onclick = () => dialog.close();
  yes.onclick = () => dialog.close("yes");
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
