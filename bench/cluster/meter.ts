import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import pMap from 'p-map';
import { openStorage, type Storage } from '../../lib/storage/index.js';

export type Reading = Record<
  'puts' | 'gets' | 'misses' | 'lists' | 'deletes' | 'bytes' | 'ms',
  number
>;

/** Stands for an object store: it delays each request, and counts them as S3 would get them. */
export class Meter {
  readonly #counts = { puts: 0, gets: 0, misses: 0, lists: 0, deletes: 0, bytes: 0 };

  constructor(readonly latencyMs: number) {}

  read(): Reading {
    return { ...this.#counts, ms: performance.now() };
  }

  async open(): Promise<Storage> {
    const inner = await openStorage(`memory:${randomUUID()}`);
    const counts = this.#counts;
    const send = async <T>(
      kind: keyof typeof counts,
      call: () => Promise<T>,
      size = 0,
    ): Promise<T> => {
      await setTimeout(this.latencyMs);
      const reply = await call();
      counts[kind === 'gets' && !reply ? 'misses' : kind]++;
      counts.bytes += reply instanceof Uint8Array ? reply.length : size;
      return reply;
    };
    const storage: Storage = {
      url: inner.url,
      get: (key, range) => send('gets', () => inner.get(key, range)),
      put: (key, bytes) => send('puts', () => inner.put(key, bytes), bytes.length),
      putIfAbsent: (key, bytes) => send('puts', () => inner.putIfAbsent(key, bytes), bytes.length),
      list: (prefix) => send('lists', () => inner.list(prefix)),
      delete: (key) => send('deletes', () => inner.delete(key)),
      deletePrefix: async (prefix) =>
        void (await pMap(await storage.list(prefix), storage.delete, { concurrency: 16 })),
    };
    return storage;
  }
}
