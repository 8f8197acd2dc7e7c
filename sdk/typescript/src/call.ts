import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";

import { refusal } from "./error.js";

export interface CallOptions {
  /** Stops waiting, and rejects with the signal's reason. An effect that has started goes on. */
  signal?: AbortSignal;
}

// The MCP client gives up after a minute, but a person may take ten and a command sixty. The host bounds
// both, so this is the longest delay that a timer takes.
const NO_TIMEOUT_MS = 2 ** 31 - 1;

/** Calls a tool, and returns its JSON. */
export async function call<T>(client: Client, name: string, input: object, signal?: AbortSignal): Promise<T> {
  signal?.throwIfAborted();
  // The MCP client never takes its listener off a signal, so it gets one that lasts for this call only.
  const own = new AbortController();
  const abort = () => {
    own.abort();
  };
  signal?.addEventListener("abort", abort);
  try {
    const options = { signal: own.signal, timeout: NO_TIMEOUT_MS };
    const result = await client.callTool({ name, arguments: { ...input } }, undefined, options);
    return unpack(result as CallToolResult) as T;
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

function unpack({ content, isError }: CallToolResult): object {
  const text = content.find((block) => block.type === "text")?.text ?? "";
  if (isError) throw refusal(text);
  const fields = JSON.parse(text) as object;
  const image = content.find((block) => block.type === "image");
  return image ? { ...fields, image: { mimeType: image.mimeType, data: image.data } } : fields;
}
