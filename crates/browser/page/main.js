// What the host calls. These files run in an isolated world: they share the page's DOM, and nothing
// that the page's own scripts can see or replace.
//
// The host joins them into one script by dropping each `import` line and `export` word, so an import
// stays on one line, and no two files declare the same name.

import { aim, attach, choose, edit, focus, outward, reveal, scroll } from "./act.js";
import { Problem, find, focused } from "./find.js";
import { activity, content, read, shows, title } from "./read.js";

const LOOKS = { activity, content, find, focused, read, shows, title };
const ACTS = { aim, attach, choose, edit, focus, outward, reveal, scroll };

/**
 * @param {keyof typeof LOOKS | keyof typeof ACTS} name
 * @param {unknown[]} args
 */
export async function dispatch(name, args) {
  try {
    return { done: (await Reflect.apply({ ...LOOKS, ...ACTS }[name], null, args)) ?? null };
  } catch (error) {
    if (error instanceof Problem) return { problem: error.message };
    throw error;
  }
}
