// The only module that talks to the host. Every command rejects with a Fault.

/** @import { Allowance, Answer, Chain, Control, Question, Row, RunDetail, RunRow, Status, TaskDetail } from "./types.js" */

/**
 * @typedef {object} Bridge
 * @property {{invoke<T>(name: string, args?: object): Promise<T>}} core
 * @property {{listen(name: string, handler: () => void): Promise<unknown>}} event
 */

const { core, event } = /** @type {Window & typeof globalThis & {__TAURI__: Bridge}} */ (window).__TAURI__;

/** @type {(handler: () => void) => Promise<unknown>} */
export const onChanged = (handler) => event.listen("changed", handler);

/** @type {() => Promise<Question[]>} */
export const questions = () => core.invoke("questions");

/** @type {(answer: Answer) => Promise<void>} */
export const approve = (answer) => core.invoke("approve", { answer });

/** @type {(id: string, note?: string) => Promise<void>} */
export const deny = (id, note) => core.invoke("deny", { id, note });

/** @type {() => Promise<void>} */
export const denyAll = () => core.invoke("deny_all");

/** @type {() => Promise<Status>} */
export const status = () => core.invoke("status");

/** @type {() => Promise<void>} */
export const retryStart = () => core.invoke("retry_start");

/** @type {() => Promise<void>} */
export const showPrompt = () => core.invoke("show_prompt");

/** @type {(paused: boolean) => Promise<void>} */
export const setPaused = (paused) => core.invoke("set_paused", { paused });

/** @type {() => Promise<void>} */
export const requestUnhinged = () => core.invoke("request_unhinged");

/** @type {() => Promise<void>} */
export const endUnhinged = () => core.invoke("end_unhinged");

/** @type {() => Promise<void>} */
export const quit = () => core.invoke("quit");

/** @type {(limit: number, before?: number) => Promise<Row[]>} */
export const activity = (limit, before) => core.invoke("activity", { before, limit });

/** @type {(taskId: string) => Promise<TaskDetail>} */
export const taskDetail = (taskId) => core.invoke("task_detail", { taskId });

/** @type {(taskId: string) => Promise<void>} */
export const cancelTask = (taskId) => core.invoke("cancel_task", { taskId });

/** @type {(taskId: string) => Promise<string>} */
export const undoTask = (taskId) => core.invoke("undo_task", { taskId });

/** @type {(taskId: string) => Promise<void>} */
export const resolveTask = (taskId) => core.invoke("resolve_task", { taskId });

/** @type {() => Promise<Chain>} */
export const verifyChain = () => core.invoke("verify_chain");

/** @type {() => Promise<Allowance[]>} */
export const allowances = () => core.invoke("allowances");

/** @type {(id: string) => Promise<void>} */
export const revokeAllowance = (id) => core.invoke("revoke_allowance", { id });

/** @type {(limit: number, before?: number) => Promise<RunRow[]>} */
export const workflows = (limit, before) => core.invoke("workflows", { before, limit });

/** @type {(runId: string) => Promise<RunDetail>} */
export const workflowDetail = (runId) => core.invoke("workflow_detail", { runId });

/** @type {(runId: string, action: Control) => Promise<void>} */
export const controlWorkflow = (runId, action) => core.invoke("control_workflow", { runId, action });

/** @type {(runId: string, nodeId: string) => Promise<void>} */
export const askAboutNode = (runId, nodeId) => core.invoke("ask_about_node", { runId, nodeId });
