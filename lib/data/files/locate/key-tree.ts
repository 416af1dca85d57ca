import type { Tree } from './glob.js';

/** Takes the keys of a bucket for paths, so that globs mean what they do on a disk. */
export class KeyTree<Item extends { key: string }> implements Tree {
  readonly #folders = new Map<string, Set<string>>();
  readonly #files = new Map<string, Item[]>();

  constructor(
    items: Item[],
    readonly locate: (key: string) => string,
  ) {
    for (const item of items) {
      const path = pathOf(item.key);
      this.#files.set(path, [...this.at(path), item]);
      for (const { 0: name, index } of path.matchAll(/[^/]+\/?/g)) {
        const folder = path.slice(0, index);
        this.#folders.set(folder, (this.#folders.get(folder) ?? new Set<string>()).add(name));
      }
    }
  }

  /** Keys that differ only by doubled slashes have one path. */
  at(path: string): Item[] {
    return this.#files.get(pathOf(path)) ?? [];
  }

  async has(path: string): Promise<boolean> {
    return this.#files.has(pathOf(path)) || this.#folders.has(pathOf(path));
  }

  async list(folder: string): Promise<string[]> {
    return [...(this.#folders.get(pathOf(folder)) ?? [])];
  }

  async identify(folder: string): Promise<string> {
    return folder;
  }
}

function pathOf(key: string): string {
  return key.replace(/(^|\/)\/+/g, '$1');
}
