import { deserialize, serialize } from 'node:v8';
import { Encoder } from 'cbor-x';
import * as thisRelease from 'dogear';
import jsonPatch from 'fast-json-patch';
import microdiff, { type Difference } from 'microdiff';

/** A way to keep a receiver up to date with a state. */
export interface Link {
  /** Diffs, encodes, decodes and applies. Returns the number of bytes sent. */
  send(state: unknown): number;
  received(): unknown;
}

export type Connect = (initial: unknown) => Link;

export type Release = Pick<typeof thisRelease, 'IncrementalState' | 'encodeDelta' | 'decodeDelta'>;

export const connectBy =
  ({ IncrementalState, encodeDelta, decodeDelta }: Release): Connect =>
  (initial) => {
    const sender = new IncrementalState(initial);
    const receiver = new IncrementalState(initial);
    return {
      send(state) {
        const bytes = encodeDelta(sender.generateDelta(state));
        receiver.applyDelta(decodeDelta(bytes));
        return bytes.length;
      },
      received: () => receiver.getState(),
    };
  };

export const dogear = connectBy(thisRelease);

function whole(encode: (state: unknown) => Buffer, decode: (bytes: Buffer) => unknown): Connect {
  return (received) => ({
    send(state) {
      const bytes = encode(state);
      received = decode(bytes);
      return bytes.length;
    },
    received: () => received,
  });
}

/** The sender keeps its baseline current by applying its own patch, which beats copying the state. */
function patched<Patch>(
  diff: (baseline: object, state: object) => Patch,
  apply: (target: object, patch: Patch) => void,
): Connect {
  return (initial) => {
    const baseline = structuredClone(initial) as object;
    const received = structuredClone(initial) as object;
    return {
      send(state) {
        const patch = diff(baseline, state as object);
        const text = JSON.stringify(patch);
        apply(baseline, patch);
        apply(received, JSON.parse(text));
        return text.length;
      },
      received: () => received,
    };
  };
}

function applyMicrodiff(target: object, differences: Difference[]): void {
  for (const difference of differences) {
    const { path } = difference;
    let parent = target;
    for (let i = 0; i < path.length - 1; i++) parent = Reflect.get(parent, path[i]);
    const key = path[path.length - 1];
    if (difference.type === 'REMOVE') {
      if (Array.isArray(parent)) parent.length = Math.min(parent.length, key as number);
      else Reflect.deleteProperty(parent, key);
    } else {
      const { value } = difference;
      Reflect.set(parent, key, typeof value === 'object' ? structuredClone(value) : value);
    }
  }
}

const cbor = new Encoder({ useRecords: false });

export const peers: Record<string, Connect> = {
  microdiff: patched((a, b) => microdiff(a, b, { cyclesFix: false }), applyMicrodiff),
  'fast-json-patch': patched(jsonPatch.compare, jsonPatch.applyPatch),
  'cbor-x, whole': whole(
    (state) => cbor.encode(state),
    (bytes) => cbor.decode(bytes),
  ),
  'v8, whole': whole(serialize, deserialize),
};

/** These make a string of every index, which takes many seconds a step on 16 MiB of numbers. */
export const ELEMENTWISE_PEERS = ['microdiff', 'fast-json-patch'];
