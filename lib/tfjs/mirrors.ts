/** What the backends share: a baseline's copies on a device are a cache, and the host can do without. */
import { warn } from '../errors.js';
import type { HostTensor } from '../state/values.js';

interface Freeable {
  free(): void;
}

/** Frees the device memory of a tracker that was dropped without `dispose()`. */
const abandoned = new FinalizationRegistry<Mirrors<Freeable>>((mirrors) =>
  mirrors.keepOnly(new Set()),
);

/** The mirror of each of a baseline's tensors that has one. They last as long as `owner` at most. */
export class Mirrors<Mirror extends Freeable> extends Map<HostTensor, Mirror> {
  constructor(owner: object) {
    super();
    abandoned.register(owner, this);
  }

  /** Hands a mirror over to the caller, who must free it or put it back. */
  take(held: HostTensor): Mirror | undefined {
    const mirror = this.get(held);
    this.delete(held);
    return mirror;
  }

  keepOnly(helds: ReadonlySet<HostTensor>): void {
    for (const held of this.keys()) if (!helds.has(held)) this.take(held)?.free();
  }
}

export function warnOfFallback(cause: unknown): void {
  const advice = "To do so from the start, call useTensorflow(tf, { baselines: 'host' }).";
  const problem = 'The device failed, so tensors are now compared on the host.';
  warn('DEVICE_FAILED', `${problem} ${advice}`, String(cause));
}
