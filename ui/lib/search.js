/**
 * The first index from `low` at which `test` holds, given that it then holds up to `high`; or else `high`.
 * @param {number} low
 * @param {number} high
 * @param {(index: number) => boolean} test
 */
export function firstWhere(low, high, test) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
