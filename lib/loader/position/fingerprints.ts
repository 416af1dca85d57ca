import { isDeepStrictEqual } from 'node:util';
import { compareFingerprints, type Comparison } from '../../data/fingerprint.js';
import { DogearError, quote } from '../../errors.js';
import { isObject, type PlainObject } from '../../state/values.js';

/** What a dataset shows of its data without giving a row. */
export type Fingerprint =
  | { kind: 'indexed'; length: number }
  | { kind: 'pipeline'; endless: boolean; plan: unknown }
  | { kind: 'iterable' };

export interface EpochData {
  epoch: number;
  fingerprint: Fingerprint;
}

/** Holds all partitions and all runs to one fingerprint in each epoch. Epochs may differ. */
export class Fingerprints {
  /** By epoch. It is replaced and never changed, so that snapshots can share it. */
  #epochs: EpochData[] = [];
  /** The epochs that are known from a loaded state alone. */
  readonly #unconfirmed = new Set<number>();

  constructor(saved: readonly EpochData[]) {
    for (const { epoch, fingerprint } of asStored(saved)) {
      this.#unconfirmed.add(epoch);
      // One rank may have seen a changed mix that another has not.
      const known = this.#of(epoch) ?? fingerprint;
      const comparison = compare(known, fingerprint);
      if ('changes' in comparison) this.#set(epoch, fingerprint);
      else if ('refusal' in compare(fingerprint, known)) {
        const sides: Sides = ["One rank's state was taken on", "another rank's on"];
        throw wrongData(known, fingerprint, sides, comparison.refusal);
      }
    }
  }

  /** Throws if the epoch is known to have other data. Lists what a resume was allowed to change. */
  confirm(data: EpochData): string[] {
    const { epoch, fingerprint } = asStored(data);
    const isSaved = this.#unconfirmed.has(epoch);
    const known = this.#of(epoch);
    const comparison = compare(known ?? fingerprint, fingerprint);
    if ('refusal' in comparison || (!isSaved && comparison.changes.length > 0)) {
      const before = isSaved ? 'The state was taken on' : 'Earlier in this epoch the dataset was';
      const reason =
        'refusal' in comparison
          ? comparison.refusal
          : `A mix may change only at a resume, but ${comparison.changes.join(', ')}.`;
      throw wrongData(known as Fingerprint, fingerprint, [before, 'the dataset now is'], reason);
    }
    if (isSaved || !known) this.#set(epoch, fingerprint);
    this.#unconfirmed.delete(epoch);
    return comparison.changes;
  }

  /** Whether only a loaded state says what the epoch's data is. An iterable has nothing to show. */
  needsCheck(epoch: number): boolean {
    return this.#unconfirmed.has(epoch) && this.#of(epoch)?.kind !== 'iterable';
  }

  /** The epoch's own, or else the last before it. */
  latest(epoch: number): EpochData | undefined {
    return this.#epochs.findLast((each) => each.epoch <= epoch);
  }

  /** What a run that starts with this epoch has to check in an earlier one. */
  unconfirmedBefore(epoch: number): EpochData | undefined {
    const latest = this.latest(epoch);
    return latest && latest.epoch < epoch && this.#unconfirmed.has(latest.epoch)
      ? latest
      : undefined;
  }

  /** Forgets what no longer matters to a loader in this epoch, and lists the rest. */
  keepFrom(epoch: number): EpochData[] {
    const first = this.latest(epoch)?.epoch ?? 0;
    if (this.#epochs[0]?.epoch < first) {
      this.#epochs = this.#epochs.filter((each) => each.epoch >= first);
    }
    return this.#epochs;
  }

  #of(epoch: number): Fingerprint | undefined {
    return this.#epochs.find((each) => each.epoch === epoch)?.fingerprint;
  }

  #set(epoch: number, fingerprint: Fingerprint): void {
    const others = this.#epochs.filter((each) => each.epoch !== epoch);
    this.#epochs = [...others, { epoch, fingerprint }].sort((a, b) => a.epoch - b.epoch);
  }
}

export function isSameData(a: Fingerprint, b: Fingerprint): boolean {
  return isDeepStrictEqual(asStored(a), asStored(b));
}

/** A state may have been through JSON, or a database that sorts keys. */
export function asStored<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** Whether a pipeline is endless follows from its plan, and may change with the weights of a mix. */
function compare(saved: Fingerprint, now: Fingerprint): Comparison {
  if (saved.kind === 'pipeline' && now.kind === 'pipeline') {
    return compareFingerprints(saved.plan, now.plan);
  }
  return isDeepStrictEqual(saved, now) ? { changes: [] } : { refusal: undefined };
}

type Sides = [before: string, now: string];

const MOST_DIFFERENCES = 5;

function wrongData(a: Fingerprint, b: Fingerprint, sides: Sides, reason?: string): DogearError {
  const advice =
    'Every partition must see the same data for a whole epoch. ' +
    'Restore that data, or start afresh without a state.';
  if (a.kind !== 'pipeline' || b.kind !== 'pipeline') {
    const problem = `${sides[0]} ${nameOf(a)}, but ${sides[1]} ${nameOf(b)}.`;
    return new DogearError('WRONG_DATA', `${problem} ${advice}`);
  }
  const found = differences(a.plan, b.plan, []);
  const rest = found.length > MOST_DIFFERENCES ? '; and more' : '';
  const sentences = [
    `${sides[0]} one pipeline, but ${sides[1]} another.`,
    reason,
    found.length > 0 && `What differs: ${found.slice(0, MOST_DIFFERENCES).join('; ')}${rest}.`,
    advice,
  ];
  return new DogearError('WRONG_DATA', sentences.filter(Boolean).join(' '));
}

function nameOf(fingerprint: Fingerprint): string {
  if (fingerprint.kind === 'indexed') return `an indexed dataset of ${fingerprint.length} rows`;
  return fingerprint.kind === 'iterable' ? 'an iterable' : 'a pipeline';
}

/** The places in which two plans differ, each with both values, as in "jsonl.files was 3, and is 4". */
function differences(a: unknown, b: unknown, path: string[]): string[] {
  if (isDeepStrictEqual(a, b)) return [];
  // A plan with stages is a list that starts with its source. The reason tells of the stages.
  const [before, now] = [a, b].map(sourceOf);
  if (before && now) {
    if (before.source === now.source) return inFields(before, now, [...path, `${now.source}`]);
    return differences(before.source, now.source, [...path, 'source']);
  }
  const isAlike = Array.isArray(a) ? a.length === Object(b).length : !Array.isArray(b);
  if (isObject(a) && isObject(b) && isAlike) return inFields(a, b, path);
  return [`${path.join('.') || 'the plan'} was ${show(a)}, and is ${show(b)}`];
}

function inFields(a: object, b: object, path: string[]): string[] {
  return Object.keys({ ...a, ...b }).flatMap((key) => {
    const name = /^\w+$/.test(key) ? key : quote(key);
    return differences(Reflect.get(a, key), Reflect.get(b, key), [...path, name]);
  });
}

function sourceOf(plan: unknown): PlainObject | undefined {
  const isChain = Array.isArray(plan) && typeof plan[1] === 'string';
  const source = Object(isChain ? plan[0] : plan);
  return /^\w+$/.test(typeof source.source === 'string' ? source.source : '') ? source : undefined;
}

function show(value: unknown): string {
  if (value === undefined) return 'not set';
  if (Array.isArray(value) && value.length <= 8) return `[${value.map(show).join(', ')}]`;
  if (isObject(value)) return Array.isArray(value) ? `a list of ${value.length}` : 'an object';
  return typeof value === 'string' ? quote(value) : String(value);
}
