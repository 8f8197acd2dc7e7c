// The shapes of what agents remember, which only the app shows.

/**
 * @typedef {object} Shelf One scope of one workspace.
 * @property {number} shelf What the other calls know it by.
 * @property {string} workspace
 * @property {"session" | "task" | "project" | "workspace" | "user" | "procedural"} scope
 * @property {number} records Superseded and expired ones included.
 *
 * @typedef {object} MemoryFilter
 * @property {number} shelf
 * @property {string} [text] Without any, the newest come first.
 * @property {boolean} hidden Also those that are superseded or have expired.
 */

/**
 * @typedef {Record<"lexical" | "phrase" | "context" | "speaker" | "confidence" | "freshness"
 *   | "diversityPenalty", number>} Breakdown The score is their sum, with the penalty taken off.
 *
 * @typedef {object} MemoryRow
 * @property {string} id
 * @property {string} key
 * @property {string} value
 * @property {number} omitted Characters left off the end of the value.
 * @property {string} source
 * @property {number} confidence From 0 to 1.
 * @property {string[]} tags
 * @property {string | null} speaker
 * @property {string | null} episodeId
 * @property {number | null} sequence
 * @property {string | null} expiresAt
 * @property {string | null} supersedesId
 * @property {string | null} supersededBy
 * @property {string} createdAt
 * @property {string} updatedAt
 * @property {Breakdown | null} scoreBreakdown In the results of a search.
 *
 * @typedef {{rows: MemoryRow[], next: number | null}} MemoryPage
 */

export {};
