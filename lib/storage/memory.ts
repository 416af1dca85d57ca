import { randomUUID } from 'node:crypto';
import { checkKey, checkPrefix, checkRead, checkWrite } from './arguments.js';
import type { ByteRange, Storage } from './storage.js';

const named = new Map<string, MemoryStorage>();

/** Storage that ends with its thread. */
export class MemoryStorage implements Storage {
  readonly #values = new Map<string, Uint8Array>();
  #name: string | undefined;

  /** The storage of that name, which is kept from now on. */
  static named(name: string): MemoryStorage {
    const storage = named.get(name) ?? new MemoryStorage();
    storage.#keepAs(name);
    return storage;
  }

  /** Until its URL is asked for, nobody can open a nameless storage again, so it is not kept. */
  get url(): string {
    if (this.#name === undefined) this.#keepAs(randomUUID());
    return `memory:${this.#name}`;
  }

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    checkRead(key, range);
    return this.#values.get(key)?.slice(range?.start, range?.end);
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    checkWrite(key, bytes);
    this.#values.set(key, new Uint8Array(bytes));
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean> {
    checkWrite(key, bytes);
    if (this.#values.has(key)) return false;
    this.#values.set(key, new Uint8Array(bytes));
    return true;
  }

  async list(prefix: string): Promise<string[]> {
    checkPrefix(prefix);
    return [...this.#values.keys()].filter((key) => key.startsWith(prefix)).sort();
  }

  async delete(key: string): Promise<void> {
    checkKey(key);
    this.#values.delete(key);
  }

  async deletePrefix(prefix: string): Promise<void> {
    for (const key of await this.list(prefix)) this.#values.delete(key);
  }

  #keepAs(name: string): void {
    this.#name = name;
    named.set(name, this);
  }
}
