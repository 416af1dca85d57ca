import { Pipeline } from '../../pipeline.js';
import type { Format, TextFileOptions } from '../formats/format.js';
import type { Pattern } from '../locate/pattern.js';
import { TAIL_BYTES } from './chunks.js';
import { openWindows } from './cursor.js';
import { findFileSet } from './file-set.js';
import { aheadBytes } from './look-ahead.js';
import { TextFile } from './text-file.js';
import { TextReader } from './text-reader.js';
import { textShare } from './text-share.js';

/** Stored loader states rely on both. A shuffled window holds a block, and mixes its rows. */
const WINDOW_BYTES = 2 ** 16;
const SHUFFLED_WINDOW_BYTES = 2 ** 20 + TAIL_BYTES;

/** The source of a format whose rows are stretches of text. */
export function textSource<Row>(
  patterns: Pattern[],
  format: Format<Row>,
  { ...options }: TextFileOptions,
): Pipeline<Row> {
  const { interleave = 1, onError } = options;
  const interleaved = interleave > 1;
  return new Pipeline(async (context) => {
    // The first release read whatever lay among text files.
    const { files, fingerprint } = await findFileSet(patterns, context, /./);
    return {
      fingerprint: {
        ...format.fingerprint,
        ...fingerprint,
        ...format.fingerprintOf?.(files),
        ...(interleaved && { interleave }),
      },
      fresh: true,
      endless: false,
      open(pass, state) {
        const pieces = textShare(files, pass, { uncut: format.uncut, interleaved });
        const reader = new TextReader(pieces, {
          windowBytes: pass.shuffle ? SHUFFLED_WINDOW_BYTES : WINDOW_BYTES,
          aheadBytes: aheadBytes(pass),
          interleave,
          open: (file) => TextFile.open(file, format, options),
        });
        const skipsBroken = onError === 'skip';
        return openWindows(reader, pass, state, { ruler: reader.ruler, interleave, skipsBroken });
      },
    };
  });
}
