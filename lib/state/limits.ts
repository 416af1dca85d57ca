/** Stops values that take a few bytes of memory as they are, and gigabytes once they are copied. */
import { builtInKindOf, childrenOf, isContainer, isObject } from './kind.js';

/** The longest array that may be mostly holes, and the most values that sharing may add to a copy. */
export const MAX_EXPANSION = 2 ** 24;

/** One container is remembered for each so many values. */
const SAMPLE_EVERY = 1024;
const PROBES = 64;

export function isHugeAndSparse(container: object): boolean {
  if (!Array.isArray(container) || container.length <= MAX_EXPANSION) return false;
  let holes = 0;
  for (let i = 1; i <= PROBES; i++) {
    if (!(Math.floor(((i * Math.SQRT2) % 1) * container.length) in container)) holes++;
  }
  return holes > PROBES / 2;
}

function spell(count: number): string {
  return count.toLocaleString('en-US');
}

export function describeHoles(array: object): string {
  const length = spell((array as unknown[]).length);
  const limit = `such an array may be ${spell(MAX_EXPANSION)} long at most`;
  return `is an array of length ${length} that is mostly holes, and ${limit}. Use a Map.`;
}

/**
 * Goes along with one walk through a value. Remembering every container would double the cost of a
 * copy, so it remembers a sample, and counts exactly only once that shows many repeats.
 */
export class SizeGuard {
  readonly #root: unknown;
  #unsampled = 0;
  #sample: Set<object> | undefined;
  #repeated = 0;

  /** The root of the walk may be given here, or with each check. */
  constructor(root?: unknown) {
    this.#root = root;
  }

  /** Call it before going into a container of `size` children. It gives the problem, if any. */
  check(container: object, size: number, root = this.#root): string | undefined {
    this.#unsampled += 1 + size;
    return this.#unsampled < SAMPLE_EVERY ? undefined : this.#takeSample(container, root);
  }

  #takeSample(container: object, root: unknown): string | undefined {
    if (isHugeAndSparse(container)) return describeHoles(container);
    if (this.#sample?.has(container)) this.#repeated += this.#unsampled;
    else (this.#sample ??= new Set()).add(container);
    this.#unsampled = 0;
    if (this.#repeated < MAX_EXPANSION / 128) return undefined;
    this.#repeated = -Infinity;
    if (countRepeats(root) <= MAX_EXPANSION) return undefined;
    return (
      'is one of many objects that stand in several places. Each place gets its own copy, and ' +
      `those would add more than ${spell(MAX_EXPANSION)} values. Store each object once, and refer to it by a key.`
    );
  }
}

/** How many more values a copy has than the original. Cycles are left for the walk to report. */
function countRepeats(root: unknown): number {
  const sizes = new Map<object, number>();
  let repeats = 0;
  const sizeOf = (value: unknown, depth: number): number => {
    if (!isObject(value)) return 1;
    let size = sizes.get(value);
    if (size !== undefined) {
      repeats += size;
      return size;
    }
    const kind = builtInKindOf(value);
    if (!isContainer(kind) || depth > 1024 || isHugeAndSparse(value)) return 1;
    sizes.set(value, (size = 1));
    for (const child of childrenOf(value, kind)) size += sizeOf(child, depth + 1);
    sizes.set(value, size);
    return size;
  };
  sizeOf(root, 0);
  return repeats;
}
