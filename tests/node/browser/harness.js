// A MELRA of its own, in a temporary home, whose browser can reach loopback and nothing else.

import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

/**
 * Serves `handler` on loopback, and runs `body(act, origin)`. `act(action, fields)` plans and executes
 * one browser operation through the MCP tools, and returns its output.
 */
export async function withBrowser(handler, body) {
  if (!process.argv[2]) throw new Error("Give the path of the built `melra`.");
  const [melra, home] = [resolve(process.argv[2]), mkdtempSync(join(tmpdir(), "melra-"))];
  const workspace = join(home, "project");
  for (const folder of [workspace, join(home, ".melra")]) mkdirSync(folder, { mode: 0o700 });
  writeFileSync(join(home, ".melra/policy.json"), JSON.stringify({ approvalChannel: "client", allowedDomains: [] }));
  const env = {
    HOME: home,
    PATH: process.env.PATH,
    MELRA_HEADLESS: "1",
    DBUS_SESSION_BUS_ADDRESS: `unix:path=${home}/no-bus`,
    ...(process.env.MELRA_BROWSER && { MELRA_BROWSER: process.env.MELRA_BROWSER }),
  };
  const [server, client] = [createServer(handler), new Client({ name: "browser check", version: "1" })];

  async function call(name, args) {
    const { isError, content } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(content[0].text);
    return JSON.parse(content[0].text);
  }

  async function act(action, fields = {}) {
    const plan = await call("melra_plan", { goal: "Check the browser", operation: { kind: "browser", action, ...fields } });
    const approval = plan.approval && { approvalId: plan.approval.approvalId, phrase: plan.approval.phrase };
    const { task, output } = await call("melra_execute", { taskId: plan.id, approval });
    if (task.status !== "verified_success") throw new Error(`${action}: ${task.error} ${task.errorDetail}`);
    return output;
  }

  try {
    await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
    await client.connect(new StdioClientTransport({ command: melra, args: ["serve"], env, cwd: workspace, stderr: "ignore" }));
    await body(act, `http://127.0.0.1:${server.address().port}`);
  } finally {
    await client.close();
    spawnSync(melra, ["stop"], { env, cwd: workspace });
    server.close().closeAllConnections();
    rmSync(home, { recursive: true });
  }
}
