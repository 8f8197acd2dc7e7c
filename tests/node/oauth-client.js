// Reads a file over HTTP with the official SDK, which finds its own way to a token.

import process from "node:process";

import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const kept = {};
const redirectUrl = "http://127.0.0.1:9/back";
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "official SDK", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  redirectToAuthorization: (url) => (kept.page = url),
};
const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
const client = new Client({ name: "official SDK", version: "1" });

const first = transport();
await client.connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});

// As a browser does, load the page again until it leads back to the client.
let page;
do page = await fetch(kept.page, { redirect: "manual" });
while (page.status === 200);
await first.finishAuth(new URL(page.headers.get("location")).searchParams.get("code"));

await client.connect(transport());
const call = async (name, args) => JSON.parse((await client.callTool({ name, arguments: args })).content[0].text);
const task = await call("melra_plan", { goal: "Read", operation: { kind: "file", action: "read", path: "a.txt" } });
process.stdout.write(JSON.stringify(await call("melra_execute", { taskId: task.id })));
await client.close();
