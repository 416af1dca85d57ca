import type { FileSystem, OpenFile } from '../../lib/storage/file/file-system.js';

/** A file or a folder: what programs see of it, and what has reached the platter. */
type Node = File | Folder;
type File = { now: Uint8Array; synced: Uint8Array; links: number };
type Folder = { now: Map<string, Node>; synced: Map<string, Node> };

const isFolder = (node?: Node): node is Folder => node?.now instanceof Map;
const newFolder = (entries = new Map()): Folder => ({ now: entries, synced: new Map(entries) });

export function systemError(code: string, syscall = ''): Error {
  return Object.assign(new Error(code), { code, syscall });
}

/**
 * A file system in memory that promises no more than POSIX does: syncing a file keeps its bytes
 * but not its name, and syncing a folder keeps its names but not what they stand for.
 */
export class Disk implements FileSystem {
  /** Runs before each call, and may fail it or hold it up. */
  before: (call: string, path: string) => unknown = () => {};
  /** Whether a sync has any effect. */
  heedsSync: () => boolean = () => true;
  #root = newFolder();

  /** Unsynced bytes are gone. `survives` decides for each unsynced change to a name. */
  afterPowerCut(survives: () => boolean): Disk {
    const copy = (node: Node): Node => {
      if (!isFolder(node)) return { now: node.synced, synced: node.synced, links: 1 };
      const entries = new Map();
      for (const name of new Set([...node.synced.keys(), ...node.now.keys()])) {
        const child = (survives() ? node.now : node.synced).get(name);
        if (child) entries.set(name, copy(child));
      }
      return newFolder(entries);
    };
    const disk = new Disk();
    disk.#root = copy(this.#root) as Folder;
    return disk;
  }

  async open(path: string, flags: 'r' | 'wx'): Promise<OpenFile> {
    await this.before('open', path);
    if (flags === 'wx')
      this.#add(path, { now: new Uint8Array(), synced: new Uint8Array(), links: 1 });
    const node = this.#find(path);
    const file = node as File;
    const call =
      <A extends unknown[], T>(name: string, work: (...args: A) => T) =>
      async (...args: A) => {
        await this.before(name, path);
        return work(...args);
      };
    return {
      stat: call('stat', () => statsOf(node)),
      close: call('close', () => {}),
      // Both may do less than they were asked to.
      read: call('read', (into, at, length, from) => {
        const piece = file.now.subarray(from, from + half(length));
        into.set(piece, at);
        return { bytesRead: piece.length };
      }),
      write: call('write', (bytes, at, length) => {
        file.now = Buffer.concat([file.now, bytes.subarray(at, at + half(length))]);
        return { bytesWritten: half(length) };
      }),
      sync: call('sync', () => {
        if (this.heedsSync()) node.synced = isFolder(node) ? new Map(node.now) : node.now;
      }),
    };
  }

  async lstat(path: string) {
    await this.before('lstat', path);
    return statsOf(this.#find(path));
  }

  async readdir(path: string) {
    await this.before('readdir', path);
    return [...this.#folder(path).now].map(([name, node]) => ({ name, ...statsOf(node) }));
  }

  async mkdir(path: string) {
    let made = '';
    for (const name of path.split('/').filter(Boolean)) {
      await this.before('mkdir', `${made}/${name}`);
      if (!this.#folder(made).now.has(name)) this.#add(`${made}/${name}`, newFolder());
      made += `/${name}`;
    }
  }

  async link(from: string, to: string) {
    await this.before('link', to);
    const file = this.#find(from) as File;
    this.#add(to, file);
    file.links++;
  }

  async rename(from: string, to: string) {
    await this.before('rename', to);
    const [names, name] = this.#place(to);
    names.set(name, this.#find(from));
    this.#drop(from);
  }

  async unlink(path: string) {
    await this.before('unlink', path);
    (this.#find(path) as File).links--;
    this.#drop(path);
  }

  async rmdir(path: string) {
    await this.before('rmdir', path);
    if (this.#folder(path).now.size > 0) throw systemError('ENOTEMPTY');
    this.#drop(path);
  }

  #find(path: string): Node {
    if (/^\/*$/.test(path)) return this.#root;
    const [names, name] = this.#place(path.replace(/\/$/, ''));
    const node = names.get(name);
    if (!node) throw systemError('ENOENT');
    return node;
  }

  #folder(path: string): Folder {
    const node = this.#find(path);
    if (!isFolder(node)) throw systemError('ENOTDIR');
    return node;
  }

  #place(path: string): [Map<string, Node>, string] {
    const slash = path.lastIndexOf('/');
    return [this.#folder(path.slice(0, slash)).now, path.slice(slash + 1)];
  }

  #add(path: string, node: Node): void {
    const [names, name] = this.#place(path);
    if (names.has(name)) throw systemError('EEXIST');
    names.set(name, node);
  }

  #drop(path: string): void {
    const [names, name] = this.#place(path);
    names.delete(name);
  }
}

const half = (length: number) => (length > 64 ? Math.ceil(length / 2 + 32) : length);

function statsOf(node: Node) {
  const { now, links: nlink } = node as File;
  return { size: now.length, nlink, mtimeMs: Date.now(), isDirectory: () => isFolder(node) };
}
