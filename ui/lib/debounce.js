/**
 * Wraps `run` so that it waits for a pause in the calls, as in typing or scrolling.
 * @param {() => void} run
 * @returns {() => void}
 */
export function debounce(run, pauseMs = 200) {
  /** @type {number | undefined} */
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(run, pauseMs);
  };
}
