import { isDeepStrictEqual } from 'node:util';
import { DogearError } from '../../errors.js';

/** What a dataset shows of its data without giving a row. */
export type Fingerprint =
  | { kind: 'indexed'; length: number }
  | { kind: 'pipeline'; endless: boolean; plan: unknown }
  | { kind: 'iterable' };

export interface Sighting {
  epoch: number;
  fingerprint: Fingerprint;
}

/** Holds all partitions and all runs to one fingerprint in each epoch. Epochs may differ. */
export class Fingerprints {
  readonly #byEpoch = new Map<number, Fingerprint>();
  /** The epochs that are known from a loaded state alone. */
  readonly #unconfirmed = new Set<number>();

  constructor(saved: readonly Sighting[]) {
    for (const { epoch, fingerprint } of saved) {
      this.#add({ epoch, fingerprint }, "One rank's state was taken on", "another rank's on");
      this.#unconfirmed.add(epoch);
    }
  }

  /** Throws if the epoch is known to have other data. */
  confirm(sighting: Sighting): void {
    const saved = this.#unconfirmed.has(sighting.epoch);
    const before = saved ? 'The state was taken on' : 'Earlier in this epoch the dataset was';
    this.#add(sighting, before, 'the dataset now is');
    this.#unconfirmed.delete(sighting.epoch);
  }

  /** Whether only a loaded state says what the epoch's data is. An iterable has nothing to show. */
  needsCheck(epoch: number): boolean {
    return this.#unconfirmed.has(epoch) && this.#byEpoch.get(epoch)?.kind !== 'iterable';
  }

  /** The epoch's own, or else the last before it. */
  latest(epoch: number): Sighting | undefined {
    return this.#all().findLast((sighting) => sighting.epoch <= epoch);
  }

  /** What a run that starts with this epoch has to check in an earlier one. */
  unconfirmedBefore(epoch: number): Sighting | undefined {
    const latest = this.latest(epoch);
    return latest && latest.epoch < epoch && this.#unconfirmed.has(latest.epoch)
      ? latest
      : undefined;
  }

  /** Forgets what no longer matters to a loader in this epoch, and lists the rest. */
  keepFrom(epoch: number): Sighting[] {
    const first = this.latest(epoch)?.epoch ?? 0;
    for (const known of this.#byEpoch.keys()) if (known < first) this.#byEpoch.delete(known);
    return this.#all();
  }

  #all(): Sighting[] {
    return Array.from(this.#byEpoch, ([epoch, fingerprint]) => ({ epoch, fingerprint })).sort(
      (a, b) => a.epoch - b.epoch,
    );
  }

  #add({ epoch, fingerprint }: Sighting, before: string, now: string): void {
    const known = this.#byEpoch.get(epoch) ?? fingerprint;
    if (!isSameData(known, fingerprint)) {
      const advice =
        'Every partition must see the same data for a whole epoch. ' +
        'Restore that data, or start afresh without a state.';
      const message = `${before} ${show(known)}, but ${now} ${show(fingerprint)}. ${advice}`;
      throw new DogearError('WRONG_DATA', message);
    }
    this.#byEpoch.set(epoch, known);
  }
}

export function isSameData(a: Fingerprint, b: Fingerprint): boolean {
  return isDeepStrictEqual(asStored(a), asStored(b));
}

/** A state may have been through JSON, or a database that sorts keys. */
export function asStored<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

function show(fingerprint: Fingerprint): string {
  if (fingerprint.kind === 'indexed') return `an indexed dataset of ${fingerprint.length} rows`;
  if (fingerprint.kind === 'iterable') return 'an iterable';
  return `the pipeline ${JSON.stringify(fingerprint.plan)}`;
}
