import { DogearError, quoteWhole, type ErrorCode } from '../../../errors.js';
import { ByteReader, contentOf } from './bytes.js';
import { BrokenRow } from './cursor.js';
import type { Encoding } from './encoding.js';
import type { SampledFile } from './fingerprint.js';
import { countLines, type LineRules } from './frame.js';

const STEP_BYTES = 2 ** 20;
/** An error far into a huge or distant file says less, rather than come late. */
const SEARCH_MILLIS = 5000;

/** What it takes to count a file's lines. */
interface LinedFile {
  file: SampledFile;
  encoding: Encoding;
  dialect: { lines: LineRules };
}

/** What is wrong with a row of a text file, and where it lies. */
export class RowFault extends BrokenRow {
  constructor(
    private readonly text: LinedFile,
    private readonly code: ErrorCode,
    private readonly place: { offset: number; line?: number },
    /** In words that follow "the row". */
    private readonly problem: string,
  ) {
    super();
  }

  get skippable(): boolean {
    return this.code !== 'ROW_TOO_LARGE';
  }

  get error(): DogearError {
    return this.#errorAt(this.place.line);
  }

  async raise(): Promise<never> {
    if (this.text.file.compression) await this.#checkRest();
    // A failure to count must not hide the fault itself.
    throw this.#errorAt(this.place.line ?? (await this.#findLine().catch(() => undefined)));
  }

  #errorAt(line: number | undefined): DogearError {
    const { offset } = this.place;
    const where = line ? `line ${line} (byte ${offset})` : `byte ${offset}`;
    const row = `The row at ${where} of ${quoteWhole(this.text.file.location)}`;
    return new DogearError(this.code, `${row} ${this.problem}`);
  }

  /** Damage to a compressed file breaks rows long before it fails the checksum. */
  async #checkRest(): Promise<void> {
    const deadline = performance.now() + SEARCH_MILLIS;
    const content = contentOf(this.text.file);
    try {
      while (performance.now() < deadline && !(await content.next()).done);
    } catch (error) {
      if (error instanceof DogearError && 'suspectFile' in error) throw error;
    } finally {
      await content.return();
    }
  }

  async #findLine(): Promise<number | undefined> {
    const { file, encoding, dialect } = this.text;
    const end = this.place.offset;
    const deadline = performance.now() + SEARCH_MILLIS;
    const reader = new ByteReader(file, 0, end);
    try {
      let line = 1;
      for (let offset = 0; offset < end; offset += STEP_BYTES) {
        if (performance.now() > deadline) return undefined;
        const bytes = await reader.peek(offset, Math.min(STEP_BYTES, end - offset));
        line += countLines(encoding.units(bytes), dialect.lines.newline);
      }
      return line;
    } finally {
      await reader.close();
    }
  }
}
