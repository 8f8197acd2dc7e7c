// Runs the official MCP conformance suite against `melra serve --http`, on both protocol eras. Needs Node 22.
//
//   node tests/node/mcp-conformance.js target/debug/melra [folder to keep the suite's results in]

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import http from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";

const SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12";
const REVISIONS = ["2025-11-25", "2026-07-28"];

// Whatever is not named here must pass. Some of these pass too, but only because the tool or resource that
// they ask for is missing, so they are not counted either.
const NOT_APPLICABLE = {
  "calls the suite's own tools":
    /^(tools-call-|elicitation-|input-required-result-|json-schema-2020-12|server-sse-polling|http-custom-header-)/,
  "needs prompts, resources, completion or logging": /^(prompts-|resources-|sep-2164-|completion-|logging-)/,
  "needs the tasks extension": /^tasks-/,
};
// The same, for single checks of scenarios that otherwise apply.
const CHECKS_NOT_APPLICABLE = /^sep-2549-(prompts|resources)-|-undeclared-capability$|-missing-capability-http-400$/;

/** Prints a line for each scenario, and returns whether all that apply passed. */
function judge(revision, scenarios) {
  const totals = { passed: 0, failed: 0, "not applicable": 0 };
  for (const { scenario, checks } of scenarios) {
    const [reason] = Object.entries(NOT_APPLICABLE).find(([, names]) => names.test(scenario)) ?? [];
    const counted = checks.filter(({ id, status }) => !CHECKS_NOT_APPLICABLE.test(id) && !/INFO|SKIPPED/.test(status));
    const faults = counted.filter(({ status }) => status !== "SUCCESS");
    const verdict = reason ? "not applicable" : faults.length || !counted.length ? "failed" : "passed";
    const detail = faults.map(({ id, errorMessage }) => `\n    ${id}: ${errorMessage}`).join("");
    totals[verdict] += 1;
    console.log(`${revision}  ${verdict}  ${scenario}: ${reason ?? `${counted.length} checks${detail}`}`);
  }
  console.log(`${revision}  ${JSON.stringify(totals)}\n`);
  return totals.failed === 0 && totals.passed > 0;
}

/** The address and token that the server prints. */
async function announced(server) {
  const said = {};
  for await (const line of createInterface(server.stderr)) {
    const [label, value] = line.split(": ");
    said[label] = value;
    if (said.MCP && said.Token) return { target: new URL(said.MCP), token: said.Token };
  }
  throw new Error(`The server did not start: ${JSON.stringify(said)}`);
}

/**
 * The suite has no token option, so this adds one. Only the proxy's own address is rewritten: a foreign
 * `Host` or `Origin` must reach the server, which is the one to refuse it.
 */
async function tokenProxy({ target, token }) {
  const proxy = http.createServer((request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    for (const name of ["host", "origin"].filter((name) => headers[name])) {
      headers[name] = headers[name].replace(`127.0.0.1:${proxy.address().port}`, target.host);
    }
    const onward = http.request(target, { method: request.method, path: request.url, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      pipeline(reply, response, () => {});
    });
    onward.on("error", () => response.destroy());
    response.on("close", () => onward.destroy());
    request.pipe(onward);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return proxy;
}

/** Every check of one revision's scenarios. The suite's exit code says nothing of what applies. */
async function runSuite(url, revision, folder) {
  rmSync(folder, { recursive: true, force: true });
  const args = ["--yes", SUITE, "server", "--url", url, "--requirements", revision, "--output-dir", folder];
  await once(spawn("npx", args, { stdio: ["ignore", "ignore", "inherit"] }), "close");
  return readdirSync(folder).map((name) => ({
    scenario: name.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""),
    checks: JSON.parse(readFileSync(path.join(folder, name, "checks.json"), "utf8")),
  }));
}

const melra = path.resolve(process.argv[2]);
const scratch = mkdtempSync(path.join(tmpdir(), "melra-mcp-"));
const results = path.resolve(process.argv[3] ?? scratch);
const cwd = path.join(scratch, "workspace");
mkdirSync(cwd);
const env = {
  PATH: process.env.PATH,
  HOME: scratch,
  MELRA_HEADLESS: "1",
  MELRA_TOOLS: "kernel,everyday",
  // A key of its own keeps the scratch home out of the keychain.
  MELRA_PAYLOAD_KEY: Buffer.from(crypto.getRandomValues(new Uint8Array(32))).toString("base64url"),
};
const server = spawn(melra, ["serve", "--http", "--port", "0"], { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
let proxy;
try {
  proxy = await tokenProxy(await announced(server));
  const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
  for (const revision of REVISIONS) {
    if (!judge(revision, await runSuite(url, revision, path.join(results, revision)))) process.exitCode = 1;
  }
} finally {
  proxy?.close().closeAllConnections();
  server.kill();
  spawnSync(melra, ["stop"], { env });
  rmSync(scratch, { recursive: true });
}
