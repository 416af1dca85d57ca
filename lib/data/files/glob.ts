import type { Dirent, readdir } from 'node:fs';

/** What makes a name a glob. */
export const GLOB_SIGN = /[*?[{]|[!@+]?\(/;

export type Entry = Pick<Dirent, 'name' | 'isFile' | 'isDirectory' | 'isSymbolicLink'>;

export function entry(name: string, isFile: boolean): Entry {
  return { name, isFile: () => isFile, isDirectory: () => !isFile, isSymbolicLink: () => false };
}

/** The files below `folder` that match, relative to it, in an order that no locale changes. */
export async function matchGlob(
  folder: string,
  pattern: string,
  list: (folder: string) => Promise<Entry[]>,
): Promise<string[]> {
  const { glob } = await import('tinyglobby');
  const inAnyCase = pattern.replace(/\.[\w.{},*?]+$/, (extension) =>
    extension.replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`),
  );
  // The library passes over a folder that it cannot list, which would lose rows in silence.
  const failures: unknown[] = [];
  const adapter = async (
    path: string,
    _: unknown,
    done: (error: null, found: Entry[]) => void,
  ): Promise<void> => {
    const entries = await list(path).catch((error) => void failures.push(error));
    done(null, entries ?? []);
  };
  const fs = { readdir: adapter as unknown as typeof readdir };
  const matches = await glob(inAnyCase, { cwd: folder, fs, expandDirectories: false });
  if (failures.length > 0) throw failures[0];
  return matches.sort();
}
