// One script for each MiniWoB++ task. It gets the task's instruction and what the adapter reports of the
// page, and acts only through the adapter.

const quoted = (query) => [...query.matchAll(/"([^"]*)"/g)].map((match) => match[1]);
const listed = (query) => query.match(/^Select (.*?)(?: from the (?:scroll )?list)? and click Submit/)[1].split(", ");

export function solvers(act) {
  const click = (target) => act("click", { target });
  const button = (name) => click({ role: "button", name });
  const read = async (selector) => (await act("inspect", { target: { selector } })).text;
  const fill = (values) =>
    act("fill_form", {
      fields: Object.entries(values).map(([selector, value]) => ({ target: { selector }, value })),
      target: { selector: "#subbtn" },
    });

  async function tick(role, query) {
    for (const name of listed(query)) if (name !== "nothing") await click({ role, name });
    await button("Submit");
  }

  async function choose(query) {
    await act("select", { target: { selector: "select" }, values: listed(query) });
    await button("Submit");
  }

  return {
    // Several buttons may have the name, and any of them will do.
    "click-button": (query, { elements }) =>
      click({ selector: elements.find((it) => it.role === "button" && it.name === quoted(query)[0]).selector }),
    "click-button-sequence": async () => {
      await button("ONE");
      await button("TWO");
    },
    "click-checkboxes": (query) => tick("checkbox", query),
    "click-collapsible": async () => {
      await click({ role: "tab", name: "Section" });
      await button("Submit");
    },
    "click-dialog": () => button("Close"),
    "click-link": async (query) => {
      const { html } = await act("inspect", { target: { selector: "#area" } });
      const links = [...html.matchAll(/class="alink"[^>]*>([^<]*)</g)].map((match) => match[1]);
      await click({ selector: `#area :nth-child(${links.indexOf(quoted(query)[0]) + 1} of .alink)` });
    },
    "click-option": (query) => tick("radio", query),
    "click-scroll-list": choose,
    "click-tab": (query) => click({ role: "tab", name: query.match(/Tab #\d/)[0] }),
    "choose-list": choose,
    "copy-paste": async () => {
      await act("press", { target: { selector: "#to-copy" }, key: "Control+a" });
      await act("press", { key: "Control+c" });
      await act("press", { target: { selector: "#answer-input" }, key: "Control+v" });
      await button("Submit");
    },
    "enter-date": (query) => fill({ "#tt": query.replace(/.*(\d\d)\/(\d\d)\/(\d{4}).*/, "$3-$1-$2") }),
    "enter-password": (query) => fill({ "#password": quoted(query)[0], "#verify": quoted(query)[0] }),
    "enter-text": async (query) => {
      await act("type", { target: { role: "textbox" }, value: quoted(query)[0] });
      await click({ text: "Submit" });
    },
    "enter-text-2": (query) => fill({ "#tt": quoted(query)[0][query.includes("upper") ? "toUpperCase" : "toLowerCase"]() }),
    "focus-text": () => click({ role: "textbox" }),
    "login-user": (query) => fill({ "#username": quoted(query)[0], "#password": quoted(query)[1] }),
    "read-table": async (query) => {
      const rows = (await read("#area table")).split("\n").map((row) => row.split("\t"));
      await fill({ "#tt": rows.find(([key]) => key === query.match(/value of (.*) into/)[1])[1] });
    },
    "simple-arithmetic": async () => {
      const [a, sign, b] = (await read("#math-problem")).split(" ");
      await fill({ "#math-answer": String({ "+": Number(a) + Number(b), "-": a - b, x: a * b }[sign]) });
    },
    "use-autocomplete": async (query) => {
      const [start, end = ""] = quoted(query);
      await act("type", { target: { selector: "#tags" }, value: start });
      await act("wait", { target: { selector: ".ui-autocomplete" } });
      const items = (await read(".ui-autocomplete")).split("\n");
      await click({ text: items.find((item) => item.startsWith(start) && item.endsWith(end)) });
      await button("Submit");
    },
  };
}
