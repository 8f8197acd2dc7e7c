/** MELRA refused a call. A task that is denied or fails is a result instead: see its `status`. */
export class MelraError extends Error {
  override readonly name = "MelraError";

  constructor(
    /** A stable code, such as `task_not_found`, or an errno's name. */
    readonly code: string,
    /** The cause, and what to do next. */
    readonly detail: string,
    /** What the code is about: `failed` in `task_not_executable:failed`. */
    readonly subject?: string,
  ) {
    super(`${code}${subject === undefined ? "" : `:${subject}`}: ${detail}`);
  }
}

const REFUSAL = /^(?:MCP error -32602: )?(\w+)(?::(\S.*?))?: (.*)$/s;

export function refusal(text: string): MelraError {
  const [, code = "internal_error", subject, detail = text] = REFUSAL.exec(text) ?? [];
  return new MelraError(code, detail, subject);
}
