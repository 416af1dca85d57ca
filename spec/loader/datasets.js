/** Datasets for the loader's specs. `args.kind` picks one, and `args.size` is its number of rows. */
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { threadId } from 'node:worker_threads';
import { tracked } from 'dogear';
import * as data from 'dogear/data';

/** Partition 0 gets about half of the rows, so that partitions end at different times. */
export function rowsOf({ size, uneven }, partition, partitions) {
  const owner = (id) => (uneven && id % 2 === 1 ? 0 : (uneven ? id / 2 : id) % partitions);
  return Array.from({ length: size }, (_, id) => id).filter((id) => owner(id) === partition);
}

/** Keeps its position in the fields of `state`, which it changes in place. */
const stateful = (state) => ({
  stateDict: () => state,
  loadStateDict: (saved) => void Object.assign(state, saved),
});

export const KINDS = {
  indexed: ({ args }, make) => ({ length: args.size, get: (id, random) => make(id, random()) }),

  asyncIndexed: async ({ args }, make) => ({
    length: args.size,
    get: async (id, random) => make(id, random()),
  }),

  /** The state is the iterable's. */
  iterable({ args, partition, partitions }, make) {
    const [ids, state] = [rowsOf(args, partition, partitions), { next: 0 }];
    return {
      ...stateful(state),
      *[Symbol.iterator]() {
        while (state.next < ids.length) yield make(ids[state.next++]);
      },
    };
  },

  /** The state is the iterator's. */
  iterator: ({ args, partition, partitions }, make) => ({
    [Symbol.asyncIterator]() {
      const state = { ids: rowsOf(args, partition, partitions) };
      const next = async () =>
        state.ids.length > 0 ? { value: await make(state.ids.shift()) } : { done: true };
      return { ...stateful(state), next };
    },
  }),

  /** The state is tracked, and the loaded one is put into it. */
  tracked({ args, partition, partitions }, make) {
    const state = tracked({ left: rowsOf(args, partition, partitions), seen: {} });
    return {
      ...stateful(state),
      *[Symbol.iterator]() {
        while (state.left.length > 0) {
          const id = state.left.shift();
          state.seen[`row ${id}`] = { id };
          yield make(id);
        }
      },
    };
  },

  /** A shuffle buffer in the iterator, over a position in the iterable. */
  both({ args, partition, partitions, epoch, seed }, make) {
    const [ids, outer] = [rowsOf(args, partition, partitions), { next: 0 }];
    const inner = { buffer: [], random: 1 + seed + epoch };
    function* shuffled() {
      while (outer.next < ids.length || inner.buffer.length > 0) {
        while (outer.next < ids.length && inner.buffer.length < 5) {
          inner.buffer.push(ids[outer.next++]);
        }
        inner.random = (inner.random * 48_271) % 2_147_483_647;
        yield make(inner.buffer.splice(inner.random % inner.buffer.length, 1)[0]);
      }
    }
    return {
      ...stateful(outer),
      [Symbol.iterator]: () => Object.assign(shuffled(), stateful(inner)),
    };
  },

  async *stateless({ args, partition, partitions }, make) {
    for (const id of rowsOf(args, partition, partitions)) yield make(id);
  },
};

const FAULTS = {
  exit: () => process.exit(3),
  kill: () => process.kill(process.pid, 'SIGKILL'),
  spin() {
    for (;;);
  },
  hang: () => new Promise(() => {}),
  stray: () => new Promise(() => setTimeout(() => JSON.parse('stray'))),
  memory() {
    for (const heap = []; ;) heap.push(new Array(100_000).fill(heap.length));
  },
  throw(id) {
    const cause = new RangeError('the root of it');
    throw Object.assign(new TypeError(`row ${id} is bad`, { cause }), { code: 'E_ROW', id });
  },
};

/** `args.faults` names a fault for some rows. With `args.once`, a folder, each strikes once. */
function strike({ faults, once }, id) {
  if (!faults?.[id] || (once && existsSync(`${once}/${id}`))) return undefined;
  if (once) writeFileSync(`${once}/${id}`, '');
  return FAULTS[faults[id]](id);
}

export default data.defineDataset(import.meta.url, (context) => {
  const { args, epoch } = context;
  if (args.log) appendFileSync(args.log, `${epoch}:${context.partition} `);
  const make = (id, random) => {
    if (args.reads) Atomics.add(args.reads, 0, 1);
    const host = args.host && { pid: process.pid, threadId };
    return strike(args, id) ?? { id, epoch, ...(random && { random }), ...host };
  };
  return KINDS[args.kind](context, make);
});

/** Gives the rows of the expression `args.code`. */
export const evaluated = data.defineDataset(import.meta.url, (context) =>
  new Function('context', 'args', 'data', 'tracked', `return ${context.args.code}`)(
    context,
    context.args,
    data,
    tracked,
  ),
);
