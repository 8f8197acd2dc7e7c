import { el } from "../../lib/dom.js";
import * as host from "../../lib/host.js";
import { patch } from "../../lib/patch.js";
import { action } from "../../parts/action.js";
import { code } from "../../parts/facts.js";
import { mistake } from "../../parts/field.js";
import { badge } from "../../parts/mark.js";
import { Notice } from "../../parts/notice.js";

/** @import { App, Connected, Connection, Place } from "../../lib/setup-types.js" */

/** One app, with a line for each place where it can be connected. */
export class AppCard {
  notice = new Notice();
  #name = el("h3");
  #places = el("div", "places");
  element = el("li", {}, this.#name, this.#places, this.notice.element);

  #folderInput;
  #refresh;

  /**
   * @param {HTMLInputElement} folderInput
   * @param {() => void} refresh
   */
  constructor(folderInput, refresh) {
    this.#folderInput = folderInput;
    this.#refresh = refresh;
  }

  /**
   * @param {App} app
   * @param {string | undefined} folder The project that the app was listed for.
   */
  show(app, folder) {
    patch(this.#name, app.name);
    patch(
      this.#places,
      app.user && this.#place(app, app.user, { app: app.id, scope: "user" }),
      app.project && this.#place(app, app.project, { app: app.id, scope: "project", project: folder }),
      !app.user && !app.project && el("p", "muted", "Connects per project. Choose a project folder above."),
    );
  }

  /**
   * @param {App} app
   * @param {Place} place
   * @param {Connection} connection
   */
  #place(app, { path, connected, fault }, connection) {
    const { scope } = connection;
    const verb = connected ? "Disconnect" : "Connect";
    const run = () => (connected ? this.#disconnect(app, connection) : this.#connect(app, connection));
    const where = scope === "project" ? "In this project" : app.needsWorkspace ? "For you, in one folder" : "For you";
    return el(
      "div",
      { class: "place", "data-key": scope },
      el("div", "text", el("p", {}, where), el("p", "muted", code(path)), fault && el("p", "bad", fault)),
      connected && badge({ word: "Connected", shape: "check", tone: "good" }),
      action(this.notice, verb, () => run().finally(this.#refresh), {
        key: "toggle",
        look: !connected && app.found && !fault ? "primary" : undefined,
        name: `${verb} ${app.name}${scope === "project" ? " in this project" : ""}`,
      }),
    );
  }

  /**
   * @param {App} app
   * @param {Connection} connection
   */
  async #connect({ name, needsWorkspace }, connection) {
    let { project } = connection;
    if (needsWorkspace && !project) {
      project = this.#folderInput.value.trim();
      if (!project)
        throw mistake(this.#folderInput, `${name} needs a folder to work in. Choose a project folder first.`);
    }
    this.#report(await host.connect({ ...connection, project }), `Connected. Restart ${name} if it is open.`);
  }

  /**
   * @param {App} app
   * @param {Connection} connection
   */
  async #disconnect({ name }, connection) {
    this.#report(await host.disconnect(connection), `Disconnected. Restart ${name} if it is open.`);
  }

  /**
   * @param {Connected} result
   * @param {string} done
   */
  #report({ changed, backup }, done) {
    const kept = backup && el("p", {}, "Its earlier settings are in ", code(backup));
    this.notice.tell(changed ? done : "Nothing needed changing.", kept);
  }
}
