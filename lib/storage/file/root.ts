import { dirname, join } from 'node:path';
import { isTemporary, temporaryName } from '../temporary.js';
import { createFile, syncFolder } from './contents.js';
import { ABSENT, type FileStats, type FileSystem, hasCode, unless } from './file-system.js';
import { lookUp } from './lookup.js';

/** A temporary file that has not grown for this long was left by a writer that was killed. */
const ABANDONED_MS = 10 * 60_000;
const ATTEMPTS = 10;

/** Changes the files under one folder, each change atomic and durable, among other processes. */
export class Root {
  readonly #fs: FileSystem;
  readonly #path: string;
  #preparedAt = -Infinity;

  constructor(fs: FileSystem, path: string) {
    this.#fs = fs;
    this.#path = path;
  }

  /** Returns whether it wrote the file, which it always does with `replace`. */
  async write(path: string, bytes: Uint8Array, replace: boolean): Promise<boolean> {
    for (let attempt = 1; ; attempt++) {
      const temporary = join(this.#path, temporaryName());
      try {
        if (Date.now() - this.#preparedAt > ABANDONED_MS) await this.#prepare();
        await createFile(this.#fs, temporary, bytes);
        const written = await this.#name(temporary, path, replace);
        // Whoever made these folders, or the file that won, may have died before syncing them.
        const folders = [...this.#foldersOf(path), this.#path];
        await Promise.all(folders.map((folder) => syncFolder(this.#fs, folder)));
        return written;
      } catch (error) {
        // Another process removed a folder that was empty, or took the file for abandoned.
        if (!hasCode(error, ['ENOENT']) || attempt === ATTEMPTS) throw error;
        this.#preparedAt = -Infinity;
        await this.#stat(dirname(path)); // Or the folder is there, and known to be missing.
      } finally {
        await this.#discard(temporary);
      }
    }
  }

  /** Also removes the folders that this leaves empty, which would slow every later listing. */
  async remove(path: string): Promise<void> {
    const stats = await this.#stat(path);
    if (stats && !stats.isDirectory()) await unless(ABSENT, this.#fs.unlink(path));
    const folders = this.#foldersOf(path);
    for (const folder of [...folders, this.#path]) if (await syncFolder(this.#fs, folder)) break;
    try {
      for (const folder of folders) await unless(ABSENT, this.#fs.rmdir(folder));
    } catch {
      // The folder is in use, and so are those above it.
    }
  }

  async #name(temporary: string, path: string, replace: boolean): Promise<boolean> {
    await this.#makeFolder(dirname(path));
    try {
      await (replace ? this.#fs.rename(temporary, path) : this.#fs.link(temporary, path));
      return true;
    } catch (error) {
      if (replace || !hasCode(error, ['EEXIST'])) throw error;
      if ((await this.#stat(path))?.isDirectory()) throw error;
      // NFS repeats a link whose reply was lost, and then reports that the name is taken.
      return (await this.#fs.lstat(temporary)).nlink > 1;
    }
  }

  #stat(path: string): Promise<FileStats | undefined> {
    return lookUp(this.#fs, path, () => unless(ABSENT, this.#fs.lstat(path)));
  }

  /** Makes the root durable, and clears it of abandoned files. */
  async #prepare(): Promise<void> {
    await this.#makeFolder(this.#path);
    for (let folder = this.#path; folder !== dirname(folder); folder = dirname(folder)) {
      // A folder that we may not open, or that is read-only, has no name of our making.
      await unless(['EACCES', 'EPERM', 'EROFS'], syncFolder(this.#fs, dirname(folder)));
    }
    for (const { name } of await this.#fs.readdir(this.#path, { withFileTypes: true })) {
      if (!isTemporary(name)) continue;
      const path = join(this.#path, name);
      const stats = await unless(ABSENT, this.#fs.lstat(path));
      if (stats && Date.now() - stats.mtimeMs > ABANDONED_MS) await this.#discard(path);
    }
    this.#preparedAt = Date.now();
  }

  /**
   * Node also says ENOTDIR when another process removes a folder on the way. The next call on the
   * path tells that from a file in the way.
   */
  async #makeFolder(path: string): Promise<void> {
    await unless(['ENOTDIR'], this.#fs.mkdir(path, { recursive: true }));
  }

  /** A temporary file that stays does no harm, and is cleared later. */
  async #discard(temporary: string): Promise<void> {
    await this.#fs.unlink(temporary).catch(() => undefined);
  }

  /** The folders between a file and the root, innermost first. */
  #foldersOf(path: string): string[] {
    const folder = dirname(path);
    return folder === this.#path ? [] : [folder, ...this.#foldersOf(folder)];
  }
}
