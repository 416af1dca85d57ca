import { addRun, type Run } from './run.js';

/** Fewer equal bytes than this are cheaper to send again than to point at. */
const SHORTEST_RUN = 12;
/** Long enough to hide the cost of a native call, short enough to stay in the cache. */
const BLOCK = 128 * 1024;
const NEEDLE = 64;
const SMALLEST_SAMPLED = 64 * 1024;
const SAMPLES = 64;

/** Finds runs of bytes that two buffers have in the same order, in linear time. */
export function alignBytes(before: Buffer, after: Buffer): Run[] {
  const runs: Run[] = [];
  if (looksAllNew(before, after)) return runs;
  let from = 0;
  let to = 0;
  for (let gaps = 1, mark = 0; ; gaps++) {
    const count = equalBytes(before, from, after, to);
    const left = Math.min(before.length - from, after.length - to) - count;
    if (count >= SHORTEST_RUN || left === 0) addRun(runs, from, to, count);
    if (left === 0) return runs;
    from += count;
    to += count;
    const gap = gapLength(before, from, after, to, left);
    // A shift shows as one long gap in varied data, and as ever more short ones in sparse data.
    let shifted = gap * 16 > left ? findShift(before, from, after, to, gap) : undefined;
    if ((gaps & (gaps - 1)) === 0) {
      if (gaps >= 4) shifted ??= findShiftNearby(before, from, after, to, to - mark, gaps * 1024);
      mark = to;
    }
    if (shifted) gaps = 0;
    from = shifted ? shifted.from : from + gap;
    to = shifted ? shifted.to : to + gap;
  }
}

/**
 * A fast path for data that changed wholly, as weights do: no sample is still in its place, and the
 * middle is nowhere in the old bytes. It saves the further searches for a shift.
 */
function looksAllNew(before: Buffer, after: Buffer): boolean {
  const { length } = after;
  if (length !== before.length || length < SMALLEST_SAMPLED) return false;
  for (let i = 0; i <= SAMPLES; i++) {
    const end = SHORTEST_RUN + Math.floor((i / SAMPLES) * (length - SHORTEST_RUN));
    if (equalBytesBehind(before, end, after, end, SHORTEST_RUN) === SHORTEST_RUN) return false;
  }
  const middle = Math.floor(length / 2);
  return !before.includes(after.subarray(middle, middle + NEEDLE));
}

/** How many bytes are equal from the two positions on. Blocks grow, and halve at a difference. */
function equalBytes(before: Buffer, from: number, after: Buffer, to: number): number {
  let limit = Math.min(before.length - from, after.length - to);
  let count = 0;
  let narrowing = false;
  for (let block = 64; limit - count > 64;) {
    const size = Math.min(block, narrowing ? (limit - count) >>> 1 : limit - count);
    const at = from + count;
    if (before.compare(after, to + count, to + count + size, at, at + size) === 0) {
      count += size;
      block = Math.min(block * 16, BLOCK);
    } else {
      limit = count + size;
      narrowing = true;
    }
  }
  while (count < limit && before[from + count] === after[to + count]) count++;
  return count;
}

/** How far it is to the next run. Strides grow with the gap, so a long one is crossed quickly. */
function gapLength(before: Buffer, from: number, after: Buffer, to: number, left: number): number {
  let gap = 1;
  for (; gap < left; gap += 1 + Math.floor(gap / 16)) {
    const end = Math.min(gap + SHORTEST_RUN, left);
    let at = gap;
    while (at < end && before[from + at] === after[to + at]) at++;
    if (at === end) break;
  }
  gap = Math.min(gap, left);
  return gap - equalBytesBehind(before, from + gap, after, to + gap, gap - 1);
}

function equalBytesBehind(a: Buffer, aEnd: number, b: Buffer, bEnd: number, most: number): number {
  let count = 0;
  while (count < most && a[aEnd - count - 1] === b[bEnd - count - 1]) count++;
  return count;
}

/** Looks for samples of the new bytes among the old ones, ever further ahead in both. */
function findShift(
  before: Buffer,
  from: number,
  after: Buffer,
  to: number,
  gap: number,
): Run | undefined {
  for (let ahead = 0; to + ahead + NEEDLE <= after.length; ahead = ahead * 4 + NEEDLE) {
    const isLast = to + ahead * 4 + 2 * NEEDLE > after.length;
    const haystack = before.subarray(from, isLast ? undefined : from + 16 * (ahead + NEEDLE));
    const found = haystack.indexOf(after.subarray(to + ahead, to + ahead + NEEDLE));
    if (found < 0) continue;
    const back = equalBytesBehind(before, from + found, after, to + ahead, Math.min(found, ahead));
    const count = back + equalBytes(before, from + found, after, to + ahead);
    const run = { from: from + found - back, to: to + ahead - back, count };
    // A short match far away is chance, and following it would lose the old bytes in between.
    const reachesEnd = run.from + count === before.length || run.to + count === after.length;
    const shifts = run.from - from !== run.to - to || run.to - to < gap;
    if (shifts && count >= NEEDLE && (reachesEnd || count * 4 >= run.from - from)) return run;
  }
}

/** Looks within `reach` for a shift that holds far longer than `span`, the length of recent gaps. */
function findShiftNearby(
  before: Buffer,
  from: number,
  after: Buffer,
  to: number,
  span: number,
  reach: number,
): Run | undefined {
  const needle = after.subarray(to, to + Math.max(4 * span, NEEDLE));
  if (span > reach || needle.length < 4 * span) return undefined;
  const start = Math.max(0, from - reach);
  const found = before.subarray(start, from + reach + needle.length).indexOf(needle);
  if (found < 0) return undefined;
  const shift = start + found - from;
  return {
    from: from + Math.max(shift, 0),
    to: Math.min(to + Math.max(-shift, 0), after.length),
    count: 0,
  };
}
