import nodeFs from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import pMap from 'p-map';
import { DogearError, quoteWhole } from '../../errors.js';
import { checkKey, checkPrefix, checkRead, checkWrite } from '../arguments.js';
import type { ByteRange, Storage } from '../storage.js';
import { isTemporary } from '../temporary.js';
import { readFile } from './contents.js';
import { fileFailure } from './failure.js';
import { ABSENT, type FileSystem, hasCode, unless } from './file-system.js';
import { lookUp } from './lookup.js';
import { Root } from './root.js';

/** Each key is a file under one folder, which the first write creates. */
export class FileStorage implements Storage {
  readonly url: string;
  readonly #path: string;
  readonly #fs: FileSystem;
  readonly #root: Root;

  constructor(path: string, fs: FileSystem = nodeFs) {
    this.#path = resolve(path);
    this.#fs = fs;
    this.#root = new Root(fs, this.#path);
    this.url = pathToFileURL(this.#path).href;
  }

  /** Refuses a path that is a file or lies under one, which would read as an empty storage. */
  static async open(path: string): Promise<FileStorage> {
    try {
      await unless(['ENOENT'], nodeFs.stat(`${resolve(path)}/.`));
      return new FileStorage(path);
    } catch (cause) {
      if (!hasCode(cause, ['ENOTDIR'])) throw fileFailure('open a storage', path, cause);
      const message = `Expected a folder at ${quoteWhole(path)}; found a file. Choose another location.`;
      throw new DogearError('INVALID_ARGUMENT', message, { cause });
    }
  }

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    checkRead(key, range);
    return this.#explain('read', key, readFile(this.#fs, this.#pathOf(key), range));
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    checkWrite(key, bytes);
    await this.#explain('write', key, this.#root.write(this.#pathOf(key), bytes, true));
  }

  async putIfAbsent(key: string, bytes: Uint8Array): Promise<boolean> {
    checkWrite(key, bytes);
    return this.#explain('write', key, this.#root.write(this.#pathOf(key), bytes, false));
  }

  async list(prefix: string): Promise<string[]> {
    checkPrefix(prefix);
    const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1);
    return (await this.#explain('list', prefix, this.#walk(folder, prefix))).sort();
  }

  async delete(key: string): Promise<void> {
    checkKey(key);
    await this.#remove(key);
  }

  async deletePrefix(prefix: string): Promise<void> {
    await pMap(await this.list(prefix), (key) => this.#remove(key), { concurrency: 8 });
  }

  async #walk(folder: string, prefix: string): Promise<string[]> {
    const path = resolve(this.#pathOf(folder));
    // A new volume comes with this folder, and only root may look into it.
    const harmless = folder === 'lost+found/' ? [...ABSENT, 'EACCES'] : ABSENT;
    const entries = (
      (await lookUp(this.#fs, path, () =>
        unless(harmless, this.#fs.readdir(path, { withFileTypes: true })),
      )) ?? []
    ).filter(({ name }) => (folder + name).startsWith(prefix) && !isTemporary(name));
    const keys = entries.map((entry) =>
      entry.isDirectory() ? this.#walk(`${folder}${entry.name}/`, prefix) : folder + entry.name,
    );
    return (await Promise.all(keys)).flat();
  }

  #remove(key: string): Promise<void> {
    return this.#explain('delete', key, this.#root.remove(this.#pathOf(key)));
  }

  #pathOf(key: string): string {
    return join(this.#path, key);
  }

  #explain<T>(verb: string, key: string, work: Promise<T>): Promise<T> {
    return work.catch((cause) => {
      throw fileFailure(`${verb} ${quoteWhole(key)}`, this.#path, cause);
    });
  }
}
