import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';

/** The lines of a UTF-8 file, without their ends or a byte-order mark. */
export async function* readLines(file: string): AsyncIterable<string> {
  const bytes = Readable.toWeb(createReadStream(file));
  const text = Readable.fromWeb(bytes.pipeThrough(new TextDecoderStream('utf-8', { fatal: true })));
  try {
    yield* createInterface({ input: text, crlfDelay: Infinity });
  } catch (cause) {
    const problem = `Cannot read ${JSON.stringify(file)} as UTF-8 text`;
    throw new Error(`${problem}: ${(cause as Error).message}`, { cause });
  }
}
