import type { Device, Excerpt } from '../../state/device.js';
import type { Piece } from '../../state/snapshots.js';
import { samplePositions, type HostTensor, type LiveTensor } from '../../state/values.js';
import { Mirrors, warnOfFallback } from '../mirrors.js';
import type { DeviceTensor, Ops, Values } from './binding.js';
import { gather, Mirror, type BlockComparison } from './mirror.js';

/**
 * Keeps mirrors of one tracker's baselines on the device. They are only a cache: the host's copy is
 * the truth, so a mirror that is in any doubt is dropped, and made again when it is next needed.
 * A tensor's identity is never trusted, since TensorFlow may keep its values in a JS array that can
 * still be written to.
 */
export class DeviceBaselines implements Device {
  readonly #mirrors = new Mirrors<Mirror>(this);
  readonly #compared = new Set<HostTensor>();
  /** The tensors that have differed from some baseline since the last sweep. */
  readonly #differing = new Set<LiveTensor>();
  readonly #samples = new Map<LiveTensor, Values | undefined>();
  /** The last of each tensor. In a list, a diff asks first whether it differs and then where. */
  readonly #comparisons = new Map<LiveTensor, BlockComparison>();
  /** Has their flags. */
  #kept: Ops | undefined;
  #failed = false;

  /** `find` gives nothing for a tensor that is to be compared on the host. */
  constructor(readonly find: (tensor: LiveTensor) => DeviceTensor | undefined) {}

  equal(held: HostTensor, tensor: LiveTensor): boolean | undefined {
    // In a list, a tensor that differs is tried against its neighbours. A sample rules those out.
    const sample = this.#differing.has(tensor) ? this.sample(tensor) : undefined;
    const differs = (at: number, i: number): boolean => !Object.is(held.data[at], sample?.[i]);
    if (sample && samplePositions(held.data.length).some(differs)) return false;
    const isEqual = this.#attempt(tensor, (found) => this.#compare(held, tensor, found).isEqual);
    if (isEqual === false) this.#differing.add(tensor);
    return isEqual;
  }

  differences(held: HostTensor, tensor: LiveTensor): Excerpt[] | undefined {
    return this.#attempt(tensor, (found) => {
      const comparison = this.#compare(held, tensor, found);
      return comparison.mirror.differences(found, comparison);
    });
  }

  sample(tensor: LiveTensor): Values | undefined {
    if (!this.#samples.has(tensor)) {
      const sample = this.#attempt(tensor, (found) => gather(found, samplePositions(found.length)));
      this.#samples.set(tensor, sample);
    }
    return this.#samples.get(tensor);
  }

  patched(held: HostTensor, pieces: readonly Piece[]): void {
    const mirror = this.#mirrors.get(held);
    try {
      // The data is another array if the patch moved any bytes.
      if (mirror?.values !== held.data || !mirror.follow(pieces)) this.#mirrors.take(held)?.free();
    } catch (error) {
      this.#giveUp(error);
    }
  }

  sweep(): void {
    this.#mirrors.keepOnly(this.#compared);
    this.#compared.clear();
    this.#differing.clear();
    this.#samples.clear();
    this.#comparisons.clear();
    this.#kept?.free();
    this.#kept = undefined;
  }

  #attempt<T>(tensor: LiveTensor, work: (found: DeviceTensor) => T): T | undefined {
    const found = this.#failed ? undefined : this.find(tensor);
    try {
      return found && work(found);
    } catch (error) {
      this.#giveUp(error);
    } finally {
      found?.ops.free();
    }
  }

  #compare(held: HostTensor, tensor: LiveTensor, found: DeviceTensor): BlockComparison {
    const mirror = this.#mirrors.get(held) ?? new Mirror(held.data as Values, found);
    this.#mirrors.set(held, mirror);
    this.#compared.add(held);
    let comparison = this.#comparisons.get(tensor);
    if (comparison?.mirror !== mirror) {
      comparison = mirror.compare(found, (this.#kept ??= found.ops.fork()));
      this.#comparisons.set(tensor, comparison);
    }
    return comparison;
  }

  /** The likely cause is a full device. The host gives the same answers, more slowly. */
  #giveUp(error: unknown): void {
    this.#failed = true;
    this.#mirrors.keepOnly(new Set());
    warnOfFallback(error);
  }
}
