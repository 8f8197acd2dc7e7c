import { MelraError } from "./error.js";

/**
 * A `fetch` that reads each answer whole. The MCP client goes on waiting for a call whose stream has
 * broken, and drops the code of a refusal.
 */
export async function fetchWhole(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (init?.method !== "POST") return response;
  const body = await response.text().catch(() => "");
  if (response.status === 200 && !body.includes("{")) {
    const detail = "The host went away. It may have run: check the task's status before asking again.";
    throw new MelraError("host_connection_lost", detail);
  }
  if (!response.ok && response.headers.get("content-type")?.startsWith("application/json")) {
    const { error, detail } = JSON.parse(body) as { error?: unknown; detail?: string };
    if (typeof error === "string") throw new MelraError(error, detail ?? response.statusText);
  }
  return new Response(body || null, response);
}
