/** What file storage uses of `node:fs/promises`. The specs put a disk that loses power in its place. */
export interface FileSystem {
  open(path: string, flags: 'r' | 'wx'): Promise<OpenFile>;
  lstat(path: string): Promise<FileStats>;
  readdir(path: string, options: { withFileTypes: true }): Promise<FolderEntry[]>;
  mkdir(path: string, options: { recursive: true }): Promise<unknown>;
  link(from: string, to: string): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  unlink(path: string): Promise<void>;
  rmdir(path: string): Promise<void>;
}

export interface OpenFile {
  stat(): Promise<FileStats>;
  read(into: Uint8Array, at: number, length: number, from: number): Promise<{ bytesRead: number }>;
  write(bytes: Uint8Array, at: number, length: number): Promise<{ bytesWritten: number }>;
  sync(): Promise<void>;
  close(): Promise<void>;
}

export interface FileStats {
  size: number;
  nlink: number;
  mtimeMs: number;
  isDirectory(): boolean;
}

interface FolderEntry {
  name: string;
  isDirectory(): boolean;
}

/** The codes for a path at which there is nothing. */
export const ABSENT = ['ENOENT', 'ENOTDIR'];

export function hasCode(error: unknown, codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? '');
}

/** Gives `undefined` if the call fails with one of these codes. */
export async function unless<T>(codes: string[], call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasCode(error, codes)) return undefined;
    throw error;
  }
}
