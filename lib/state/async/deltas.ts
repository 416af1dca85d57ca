import { DogearError } from '../../errors.js';
import type { Delta } from '../delta.js';
import { withDevice, type Device } from '../device.js';
import { diffLeaf } from '../diff/leaf.js';
import type { diffState } from '../diff/state.js';
import { unflatten } from '../flatten.js';
import type { PlainObject } from '../kind.js';
import { PathMap } from '../path-map.js';
import { Trail, type Path } from '../path.js';
import { ABSENT, Branch, type Node } from '../trie.js';
import { Capture, hasLiveTensor } from './capture.js';
import { CaptureReader } from './reader.js';

export type Diff = ReturnType<typeof diffState>;

/** Seals a diff into a delta, and applies that to the baseline. */
type Commit = (diff: Diff) => Delta;

/** What a tracker lends to its asynchronous calls. */
export interface Sender {
  baseline(): Node;
  device(): Device | undefined;
  /** Compares a state with the baseline, and writes to neither. */
  diff(state: unknown): Diff;
}

/** Makes one tracker's asynchronous deltas, in the order of the calls. */
export class AsyncDeltas {
  readonly #reader = new CaptureReader();
  /** The calls whose promises have not settled. */
  #pending = 0;
  /** Settles once all calls so far have taken effect. There is none if they have. */
  #lastTurn: Promise<unknown> | undefined;

  constructor(readonly sender: Sender) {}

  /** Reads all that it needs of `state` before it returns. */
  async generate(state: unknown, commit: Commit): Promise<Delta> {
    const delta = this.#lastTurn ? this.#queue(state, commit) : this.#start(state, commit);
    this.#pending++;
    try {
      return await delta;
    } finally {
      this.#pending--;
    }
  }

  /** Whether a call had to wait depends on the backend, so any that has not settled counts. */
  checkIdle(call: string): void {
    if (this.#pending === 0) return;
    const problem = `${call} was called while generateDeltaAsync is pending on the same tracker.`;
    throw new DogearError('DELTA_PENDING', `${problem} Await that first.`);
  }

  /** Frees the device's copies of the baseline. It must follow any other change to the baseline. */
  clear(): void {
    this.#reader.clear();
    void this.#lastTurn?.then(() => this.#reader.clear());
  }

  /**
   * The baseline is up to date, so the diff runs at once and nothing is copied for it. In that diff a
   * remote tensor equals nothing. Only the leaves that hold one are captured, and diffed again.
   */
  #start(state: unknown, commit: Commit): Delta | Promise<Delta> {
    let hasRemote = false;
    const first = withDevice(
      this.sender.device(),
      () => {
        const diff = this.sender.diff(state);
        if (hasRemote) return diff;
        this.#reader.clear();
        return commit(diff);
      },
      (tensor) => ((hasRemote = true), tensor),
    );
    if ('hash' in first) return first;

    const deferred = new Set(first.changes.filter(([, change]) => hasLiveTensor(change)));
    const leaves = new PathMap(Array.from(deferred, ([path]) => [path, valueAt(state, path)]));
    const capture = new Capture(unflatten(leaves));
    return this.#takeTurn(capture, () => {
      const changes = first.changes.flatMap((entry): Delta['changes'] => {
        if (!deferred.has(entry)) return [entry];
        const [path] = entry;
        const held = leafAt(this.sender.baseline(), path);
        const edit = diffLeaf(held, valueAt(capture.state, path), new Trail(path));
        return edit ? [[path, edit]] : [];
      });
      return commit({ ...first, changes });
    });
  }

  /** The baseline has yet to take earlier calls, so the whole state is captured. */
  #queue(state: unknown, commit: Commit): Promise<Delta> {
    const capture = new Capture(state);
    return this.#takeTurn(capture, () => commit(this.sender.diff(capture.state)));
  }

  #takeTurn(capture: Capture, work: () => Delta): Promise<Delta> {
    const read = (): Promise<Delta> => {
      this.sender.device()?.sweep(); // Its copies would miss this delta.
      return this.#reader.read(capture, this.sender.baseline, work);
    };
    const delta = this.#lastTurn ? this.#lastTurn.then(read) : read();
    const end = (): void => {
      if (this.#lastTurn === turn) this.#lastTurn = undefined;
    };
    const turn = (this.#lastTurn = delta.then(end, end));
    return delta;
  }
}

function valueAt(state: unknown, path: Path): unknown {
  return path.reduce((value, key) => (value as PlainObject)[key], state);
}

function leafAt(root: Node, path: Path): Node {
  const node = path.reduce((at, key) => (at instanceof Branch ? at.get(key) : ABSENT), root);
  return node instanceof Branch ? ABSENT : node;
}
