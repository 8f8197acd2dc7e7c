// Plans a write, executes it and prints its receipts, using the official SDK against `melra serve`.

import process from "node:process";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "official SDK", version: "1" });
await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["serve"], env: process.env }));

async function call(name, args) {
  const { isError, content } = await client.callTool({ name, arguments: args });
  if (isError) throw new Error(content[0].text);
  return JSON.parse(content[0].text);
}

await client.listTools();
const operation = { kind: "file", action: "write", path: "a.txt", content: "hi" };
const { id: taskId, approval } = await call("melra_plan", { goal: "Say hi", operation });
await call("melra_execute", { taskId, approval: { approvalId: approval.approvalId, phrase: approval.phrase } });
process.stdout.write(JSON.stringify(await call("melra_receipt", { taskId })));
await client.close();
