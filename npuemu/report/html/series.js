// @ts-check
// Stretches of time in order, and what a window or a pixel holds of them, found by bisection.

class Series {
  /**
   * @param {Float64Array} start
   * @param {Float64Array} end
   * @param {Float64Array} row The instruction of each stretch, or -1.
   */
  constructor(start, end, row) {
    this.start = start;
    this.end = end;
    this.row = row;
    /** @type {Float64Array | undefined} The length of all stretches before each. Made when first needed. */
    this.sums = undefined;
  }

  /**
   * The first stretch that reaches into a window, and the first beyond it.
   * @param {number} from
   * @param {number} to
   */
  within(from, to) {
    const first = firstAbove(this.end, from - 1e-9, 0, this.end.length);
    return [first, firstAbove(this.start, to, first, this.end.length)];
  }

  /**
   * The share that stretches cover of each of `count` equal parts of a window.
   * @param {number} from
   * @param {number} to
   * @param {number} count
   */
  coverage(from, to, count) {
    const { start, end } = this,
      step = (to - from) / count,
      shares = new Float32Array(count);
    if (!this.sums) {
      this.sums = new Float64Array(end.length + 1);
      for (let i = 0; i < end.length; i++) this.sums[i + 1] = this.sums[i] + end[i] - start[i];
    }
    for (let part = -1, i = 0, earlier = 0; part < count; part++) {
      const time = from + (part + 1) * step;
      let reach = 1;
      while (i + reach < end.length && end[i + reach] <= time) reach *= 2;
      i = firstAbove(end, time, i + (reach >> 1), Math.min(i + reach, end.length));
      const covered = this.sums[i] + (i < end.length ? Math.max(time - start[i], 0) : 0);
      if (part >= 0) shares[part] = (covered - earlier) / step;
      earlier = covered;
    }
    return shares;
  }

  /** @param {(row: number) => boolean} keep */
  filter(keep) {
    /** @type {number[]} */
    const kept = [];
    this.row.forEach((row, i) => row >= 0 && keep(row) && kept.push(i));
    const [start, end, row] = [this.start, this.end, this.row].map((all) => Float64Array.from(kept, (i) => all[i]));
    return new Series(start, end, row);
  }
}

/** @type {(sorted: Float64Array, value: number, low: number, high: number) => number} */
function firstAbove(sorted, value, low, high) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] > value) high = middle;
    else low = middle + 1;
  }
  return high;
}
