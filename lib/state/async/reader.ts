import { library, withDevice, type Excerpt, type Fetcher } from '../device.js';
import { equal } from '../diff/equal.js';
import { childrenOf, isContainer, isObject, kindOf, type PlainObject } from '../kind.js';
import type { HostTensor } from '../tensor.js';
import { Branch, type Node } from '../trie.js';
import type { Capture } from './capture.js';
import { Download, FETCHED, PinnedTensor } from './pinned.js';

/** A pinned tensor, and the one of its dtype and shape that has its place in a baseline. */
type Pair = [tensor: PinnedTensor, held: HostTensor | undefined];

/** Reads the captures that one baseline is brought up to, one at a time and only where they differ. */
export class CaptureReader {
  #fetcher: Fetcher | undefined;
  /** Where the baseline has each tensor of the last capture, so that one that moves is found. */
  #heldById = new WeakMap<object, HostTensor[]>();
  #clears = 0;

  /**
   * Fetches a capture's tensors, runs `work`, and releases the capture. `baseline` gives a trie or
   * plain data. `work` must make that equal to the capture, and write to it only after its diff.
   */
  async read<T>(capture: Capture, baseline: () => Node, work: () => T): Promise<T> {
    const clears = this.#clears;
    try {
      await this.#fetch(this.#chooseBases(pairUp(capture.state, baseline())));
      const result = withDevice(FETCHED, work);
      if (clears === this.#clears) this.#remember(pairUp(capture.state, baseline()));
      else this.clear();
      return result;
    } catch (error) {
      this.clear();
      throw error;
    } finally {
      capture.release();
    }
  }

  /** Frees the device's copies of the baseline. It must follow any other change to the baseline. */
  clear(): void {
    this.#clears++;
    if (!this.#fetcher) return;
    this.#fetcher.clear();
    this.#heldById = new WeakMap();
  }

  /** A base is only a guess at where most values are. Each serves one tensor at most. */
  #chooseBases(pairs: Pair[]): PinnedTensor[] {
    const taken = new Set<HostTensor>();
    const offer = (tensor: PinnedTensor, held: HostTensor | undefined): void => {
      if (tensor.base || !held || taken.has(held)) return;
      taken.add((tensor.base = held));
    };
    for (const [tensor] of pairs) {
      offer(tensor, ifAlike(tensor, this.#heldById.get(tensor.dataId)?.shift()));
    }
    for (const [tensor, held] of pairs) offer(tensor, held);
    return pairs.map(([tensor]) => tensor);
  }

  async #fetch(tensors: PinnedTensor[]): Promise<void> {
    const remote = tensors.filter(isForFetcher);
    if (remote.length > 0) this.#fetcher ??= library?.createFetcher();
    const fetched = await this.#fetcher?.fetch(
      remote.map(({ pin, base }) => ({ pin, held: base })),
    );
    remote.forEach((tensor, index) => (tensor.excerpts = (fetched as Excerpt[][])[index]));
    for (const tensor of tensors) {
      if (tensor.pin instanceof Download) tensor.excerpts = await tensor.pin.excerpts;
    }
  }

  #remember(pairs: Pair[]): void {
    const remote = pairs.filter(([tensor]) => isForFetcher(tensor));
    if (remote.some(([, held]) => !held)) return this.clear();
    this.#heldById = new WeakMap();
    for (const [{ dataId }, held] of remote as [PinnedTensor, HostTensor][]) {
      this.#heldById.set(dataId, [...(this.#heldById.get(dataId) ?? []), held]);
    }
    this.#fetcher?.remember(remote.map(([, held]) => held as HostTensor));
  }
}

function isForFetcher({ pin }: PinnedTensor): boolean {
  return !(pin instanceof Download);
}

/** Walks a captured value beside a baseline, and lists its pinned tensors in order. */
function pairUp(value: unknown, held: Node, pairs: Pair[] = []): Pair[] {
  if (!isObject(value)) return pairs;
  if (value instanceof PinnedTensor) pairs.push([value, ifAlike(value, held)]);
  const kind = kindOf(value);
  if (kind === 'Object') {
    for (const [key, child] of Object.entries(value)) pairUp(child, childAt(held, key), pairs);
  } else if (isContainer(kind)) {
    const old = kindOf(held) === kind ? childrenOf(held, kind) : [];
    childrenOf(value, kind).forEach((child, index, all) => {
      const isByKey = kind === 'Map' && index % 2 === 1 && !isObject(all[index - 1]);
      const twin = isByKey && held instanceof Map ? held.get(all[index - 1]) : old[index];
      pairUp(child, twin, pairs);
    });
  }
  return pairs;
}

/** What a trie or a plain object has under a key, if anything. */
function childAt(node: Node, key: string): Node {
  if (node instanceof Branch) return node.get(key);
  const has = kindOf(node) === 'Object' && Object.hasOwn(node as object, key);
  return has ? (node as PlainObject)[key] : undefined;
}

function ifAlike({ dtype, shape }: PinnedTensor, node: Node): HostTensor | undefined {
  const held = node as HostTensor;
  const isAlike = kindOf(held) === 'tensor' && held.dtype === dtype && equal(held.shape, shape);
  return isAlike ? held : undefined;
}
