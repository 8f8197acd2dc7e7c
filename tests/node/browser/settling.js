// Measures settling: `node tests/node/browser/settling.js target/release/melra`.

import process from "node:process";

import { withBrowser } from "./harness.js";

const RUNS = 10;
const STATIC_LIMIT_MS = 200;

/** Adds a row every 90 ms, and then fetches its answer, which takes the server longer than a quiet window. */
const slowPage = (run) => `<ul id="rows"></ul><p id="answer">Loading</p><script>
  const timer = setInterval(async () => {
    rows.append(Object.assign(document.createElement("li"), { textContent: "row " + rows.children.length }));
    if (rows.children.length < 6) return;
    clearInterval(timer);
    answer.textContent = await (await fetch("/answer/${run}")).text();
  }, 90);</script>`;

function serve(request, response) {
  const [, kind, run] = request.url.split("/");
  response.setHeader("content-type", "text/html");
  if (kind === "answer") setTimeout(() => response.end(`answer ${run}.`), 250 + 20 * Number(run));
  else response.end(kind === "slow" ? slowPage(Number(run)) : "<h1>A static page</h1><p>Nothing moves.</p>");
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const spread = (numbers) => `median ${median(numbers)} ms, most ${Math.max(...numbers)} ms`;

await withBrowser(serve, async (act, origin) => {
  async function visit(kind) {
    const visits = [];
    for (let run = 0; run < RUNS; run += 1) {
      const began = performance.now();
      const { text, settle } = await act("navigate", { url: `${origin}/${kind}/${run}` });
      const correct = text.includes("row 5") && text.includes(`answer ${run}.`);
      visits.push({ correct, settled: settle.waitedMs, whole: Math.round(performance.now() - began) });
    }
    console.log(`${kind}: settles in ${spread(visits.map((it) => it.settled))}`);
    console.log(`${kind}: plan and execute take ${spread(visits.map((it) => it.whole))}`);
    return visits;
  }

  await act("navigate", { url: `${origin}/start` });
  const correct = (await visit("slow")).filter((it) => it.correct).length;
  console.log(`slow: ${correct} of ${RUNS} reads correct`);
  const settled = median((await visit("static")).map((it) => it.settled));
  process.exitCode = correct === RUNS && settled <= STATIC_LIMIT_MS ? 0 : 1;
});
