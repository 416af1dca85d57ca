import { existsSync } from 'node:fs';
import { DogearError } from '../../errors.js';

export const KEEP_OUT_OF_BUNDLE =
  "Mark dogear as external, as by esbuild's --external:dogear, and keep the dataset in an ES " +
  'module of its own, outside the bundle. Or set workers: 0.';

/** The file that a worker starts from. A bundle leaves it behind, and may have no URL of its own. */
export function scriptOf(mode: 'thread' | 'process'): URL {
  const script = import.meta.url && new URL(`../host/${mode}-main.js`, import.meta.url);
  if (script && existsSync(script)) return script;
  const problem = "Workers start from a file in Dogear's package, but Dogear has been bundled.";
  throw new DogearError('INVALID_ARGUMENT', `${problem} ${KEEP_OUT_OF_BUNDLE}`);
}
