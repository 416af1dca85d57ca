import { copy } from '../copy.js';
import { library, withDevice, type Pin } from '../device.js';
import { childrenOf, isContainer, isObject, kindOf } from '../kind.js';
import { MAX_DEPTH, Trail } from '../path.js';
import { isLive, toRecord, type LiveTensor, type Tensor } from '../tensor.js';
import { Download, PinnedTensor } from './pinned.js';

/** A private copy of a state, taken at once. Its remote tensors are pinned, and are read later. */
export class Capture {
  readonly state: unknown;
  readonly #pinned: PinnedTensor[] = [];

  constructor(state: unknown) {
    const defer = (tensor: LiveTensor, trail: Trail): LiveTensor => {
      const pinned = new PinnedTensor(tensor, pin(tensor, new Trail(trail.path)));
      this.#pinned.push(pinned);
      return pinned;
    };
    try {
      this.state = withDevice(undefined, () => copy(state, new Trail()), defer);
    } catch (error) {
      this.release();
      throw error;
    }
  }

  /** Lets go of the tensors. It may be called again. */
  release(): void {
    for (const tensor of this.#pinned.splice(0)) tensor.dispose();
  }
}

function pin(tensor: LiveTensor, trail: Trail): Pin {
  if (library?.isRemote(tensor)) return library.pin(tensor);
  const canWait = typeof (tensor as { data?: unknown }).data === 'function';
  if (!canWait || tensor.dtype === 'string') toRecord(tensor, trail); // It says what is wrong.
  return new Download(tensor, trail);
}

/** Whether this thread has started tfjs's `webgpu` backend, and so may have remote tensors. */
export function hasAsyncBackend(): boolean {
  const engine = (globalThis as { _tfengine?: { registry?: { webgpu?: object } } })._tfengine;
  return engine?.registry?.webgpu !== undefined;
}

/** Captures a state only if it may have remote tensors. Without such a backend that costs nothing. */
export function captureIfRemote(state: unknown): Capture | undefined {
  return hasAsyncBackend() && hasLiveTensor(state) ? new Capture(state) : undefined;
}

/** It looks into each container once, and leaves it to a copy to refuse cycles and deep nesting. */
export function hasLiveTensor(value: unknown, seen = new Set<object>(), depth = 0): boolean {
  if (!isObject(value)) return false;
  const kind = kindOf(value);
  if (kind === 'tensor') return isLive(value as Tensor);
  if (!isContainer(kind) || seen.has(value) || depth > 4 * MAX_DEPTH) return false;
  seen.add(value);
  return childrenOf(value, kind).some((child) => hasLiveTensor(child, seen, depth + 1));
}
