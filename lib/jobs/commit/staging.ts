import { checksum } from '../../checkpoint/format/checksum.js';
import type { Storage } from '../../storage/index.js';
import type { Bell } from '../bell.js';
import type { Formats } from '../formats/choose.js';
import type { Piece } from '../formats/format.js';
import { persist } from '../places.js';
import type { StagedFile, StagedKind } from './job-state.js';

/** A file is closed at this size, or at a commit. */
const FILE_BYTES = 16 * 2 ** 20;
/** So many files call for a commit before its time. Twice as many hold the job up. */
const FILES_IN_A_COMMIT = 32;

export function stagingFolder(generation: number): string {
  return `staging/${String(generation).padStart(10, '0')}/`;
}

/** Gathers a rank's finished pieces into files, which wait in the checkpoint's storage. */
export class Staging {
  readonly #open = new Map<StagedKind, Piece<unknown[]>>();
  #closed: Promise<StagedFile>[] = [];
  #count = 0;
  #unwrittenBytes = 0;
  #hasFailed = false;

  constructor(
    readonly storage: Storage,
    readonly prefix: string,
    readonly formats: Formats,
    readonly bell: Bell,
  ) {}

  /** A file that could not be written is reported by the commit. */
  get needsCommit(): boolean {
    return this.#closed.length >= FILES_IN_A_COMMIT || this.#hasFailed;
  }

  get isFull(): boolean {
    return this.#unwrittenBytes >= 2 * FILE_BYTES || this.#closed.length >= 2 * FILES_IN_A_COMMIT;
  }

  add(kind: StagedKind, { data, bytes }: Piece): void {
    if (bytes === 0) return;
    const file = this.#open.get(kind) ?? { data: [], bytes: 0 };
    this.#open.set(kind, file);
    file.data.push(data);
    file.bytes += bytes;
    if (file.bytes >= FILE_BYTES) this.#close(kind, file);
  }

  /** Gives, once they are durable, the files with all that was added since the last call. */
  async cut(): Promise<StagedFile[]> {
    for (const [kind, file] of this.#open) this.#close(kind, file);
    const files = this.#closed.splice(0);
    this.bell.ring();
    await Promise.allSettled(files);
    return Promise.all(files);
  }

  /** Waits for the writes under way. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.#closed);
  }

  #close(kind: StagedKind, { data, bytes }: Piece<unknown[]>): void {
    this.#open.delete(kind);
    this.#unwrittenBytes += bytes;
    const writing = this.#write(kind, data);
    this.#closed.push(writing);
    void writing
      .catch(() => (this.#hasFailed = true))
      .then(() => {
        this.#unwrittenBytes -= bytes;
        this.bell.ring();
      });
  }

  async #write(kind: StagedKind, pieces: unknown[]): Promise<StagedFile> {
    const staged = `${this.prefix}${this.#count++}`;
    const bytes = await this.formats[kind].toFile(pieces.splice(0));
    await persist(() => this.storage.put(staged, bytes));
    return { kind, staged, checksum: checksum(staged, bytes) };
  }
}
