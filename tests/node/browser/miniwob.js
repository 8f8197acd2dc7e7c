// Checks the adapter on MiniWoB++: `node tests/node/browser/miniwob.js target/release/melra`.

import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { extname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

import { withBrowser } from "./harness.js";
import { solvers } from "./solvers.js";

const VERSION = "1.1.0";
const SEEDS = [1, 2, 3, 4, 5];
const TYPES = { ".html": "text/html; charset=utf-8", ".js": "text/javascript", ".css": "text/css" };

const folder = fileURLToPath(new URL(`../../../target/miniwob-${VERSION}`, import.meta.url));
const pages = join(folder, "miniwob/html");
if (!existsSync(pages)) {
  const install = ["install", "--quiet", "--no-deps", "--only-binary=:all:", "--target", folder, `miniwob==${VERSION}`];
  execFileSync("python3", ["-m", "pip", ...install], { stdio: "inherit" });
}

/** Seeds the episode, and tells this server the page's own reward. The task and its time limit stay as they are. */
const hooks = (seed) => `<script>{
  const { startEpisodeReal, endEpisode } = core;
  core.startEpisodeReal = () => { Math.seedrandom("${seed}"); startEpisodeReal(); };
  core.endEpisode = (...args) => { endEpisode(...args); fetch("/reward?raw=" + WOB_RAW_REWARD_GLOBAL); };
}</script>`;

let rewards = [];

async function serve(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
  if (pathname === "/reward") rewards.push(Number(searchParams.get("raw")));
  const content = await readFile(join(pages, pathname)).catch(() => "");
  response.setHeader("content-type", TYPES[extname(pathname)] ?? "application/octet-stream");
  response.end(searchParams.has("seed") ? content + hooks(Number(searchParams.get("seed"))) : content);
}

await withBrowser(serve, async (act, origin) => {
  const tasks = Object.entries(solvers(act));
  let solved = 0;
  for (const [task, solve] of tasks) {
    const results = [];
    for (const seed of SEEDS) {
      try {
        await act("navigate", { url: `${origin}/miniwob/${task}.html?seed=${seed}` });
        rewards = [];
        const page = await act("click", { target: { text: "START" } });
        await solve((await act("inspect", { target: { selector: "#query" } })).text, page);
        results.push(rewards[0] ?? "none");
      } catch (error) {
        results.push(`(${error.message})`);
      }
    }
    solved += results.filter((reward) => reward === 1).length;
    console.log(task.padEnd(24), results.join(" "));
  }
  console.log(`${solved} of ${tasks.length * SEEDS.length} episodes earned the full reward, in ${tasks.length} tasks`);
  process.exitCode = solved === tasks.length * SEEDS.length ? 0 : 1;
});
