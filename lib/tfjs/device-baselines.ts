import { warn } from '../errors.js';
import type { Piece } from '../state/delta.js';
import type { Device, Excerpt } from '../state/device.js';
import { samplePositions, type HostTensor, type LiveTensor } from '../state/tensor.js';
import type { DeviceTensor, Values } from './binding.js';
import { gather, Mirror } from './mirror.js';

type Mirrors = Map<HostTensor, Mirror>;

/** Frees the device memory of a tracker that was dropped without `dispose()`. */
const abandoned = new FinalizationRegistry<Mirrors>((mirrors) => {
  for (const mirror of mirrors.values()) mirror.free();
});

/**
 * Keeps mirrors of one tracker's baselines on the device. They are only a cache: the host's copy is
 * the truth, so a mirror that is in any doubt is dropped, and made again when it is next needed.
 */
export class DeviceBaselines implements Device {
  readonly #mirrors: Mirrors = new Map();
  readonly #compared = new Set<HostTensor>();
  /** The tensors that have differed from some baseline since the last sweep. */
  readonly #differing = new Set<LiveTensor>();
  readonly #samples = new Map<LiveTensor, Values | undefined>();
  #failed = false;

  /** `find` gives nothing for a tensor that is to be compared on the host. */
  constructor(readonly find: (tensor: LiveTensor) => DeviceTensor | undefined) {
    abandoned.register(this, this.#mirrors);
  }

  equal(held: HostTensor, tensor: LiveTensor): boolean | undefined {
    // In a list, a tensor that differs is tried against its neighbours. A sample rules those out.
    const sample = this.#differing.has(tensor) ? this.sample(tensor) : undefined;
    const differs = (at: number, i: number): boolean => !Object.is(held.data[at], sample?.[i]);
    if (sample && samplePositions(held.data.length).some(differs)) return false;
    const verdict = this.#attempt(tensor, (found) => this.#mirrorOf(held, found).equals(found));
    if (verdict === false) this.#differing.add(tensor);
    return verdict;
  }

  differences(held: HostTensor, tensor: LiveTensor): Excerpt[] | undefined {
    return this.#attempt(tensor, (found) => this.#mirrorOf(held, found).differences(found));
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
      if (mirror?.values !== held.data || !mirror.follow(pieces)) this.#drop(held);
    } catch (error) {
      this.#giveUp(error);
    }
  }

  sweep(): void {
    for (const held of this.#mirrors.keys()) if (!this.#compared.has(held)) this.#drop(held);
    this.#compared.clear();
    this.#differing.clear();
    this.#samples.clear();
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

  #mirrorOf(held: HostTensor, like: DeviceTensor): Mirror {
    const mirror = this.#mirrors.get(held) ?? new Mirror(held.data as Values, like);
    this.#mirrors.set(held, mirror);
    this.#compared.add(held);
    return mirror;
  }

  #drop(held: HostTensor): void {
    this.#mirrors.get(held)?.free();
    this.#mirrors.delete(held);
  }

  /** The likely cause is a full device. The host gives the same answers, more slowly. */
  #giveUp(error: unknown): void {
    this.#failed = true;
    for (const held of this.#mirrors.keys()) this.#drop(held);
    const advice = "To do so from the start, call useTensorflow(tf, { baselines: 'host' }).";
    const problem = 'A device op failed, so this tracker now compares tensors on the host.';
    warn('DEVICE_FAILED', `${problem} ${advice}`, String(error));
  }
}
