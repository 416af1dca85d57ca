import { randomUUID } from 'node:crypto';
import { checkKey, checkPrefix, checkRead, checkWrite } from './arguments.js';
import type { ByteRange, Storage } from './storage.js';

const named = new Map<string, MemoryStorage>();

/** Storage that ends with its thread. */
export class MemoryStorage implements Storage {
  /** By the first part of their keys, so that listing one folder does not go through all. */
  readonly #folders = new Map<string, Map<string, Uint8Array>>();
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
    return this.#folders.get(folderOf(key))?.get(key)?.slice(range?.start, range?.end);
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    checkWrite(key, bytes);
    this.#set(key, bytes);
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean> {
    checkWrite(key, bytes);
    if (this.#folders.get(folderOf(key))?.has(key)) return false;
    this.#set(key, bytes);
    return true;
  }

  async list(prefix: string): Promise<string[]> {
    checkPrefix(prefix);
    const folder = folderOf(prefix);
    const keys: string[] = [];
    for (const values of folder ? [this.#folders.get(folder)] : this.#folders.values()) {
      for (const key of values?.keys() ?? []) if (key.startsWith(prefix)) keys.push(key);
    }
    return keys.sort();
  }

  async delete(key: string): Promise<void> {
    checkKey(key);
    this.#remove(key);
  }

  async deletePrefix(prefix: string): Promise<void> {
    for (const key of await this.list(prefix)) this.#remove(key);
  }

  #set(key: string, bytes: Uint8Array): void {
    const folder = folderOf(key);
    const values = this.#folders.get(folder) ?? new Map();
    this.#folders.set(folder, values.set(key, new Uint8Array(bytes)));
  }

  #remove(key: string): void {
    const folder = folderOf(key);
    const values = this.#folders.get(folder);
    if (values?.delete(key) && values.size === 0) this.#folders.delete(folder);
  }

  #keepAs(name: string): void {
    this.#name = name;
    named.set(name, this);
  }
}

/** Empty for a key at the top. */
function folderOf(key: string): string {
  return key.slice(0, key.indexOf('/') + 1);
}
