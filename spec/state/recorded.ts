import { readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';

/** Compares texts with a file of them. `DOGEAR_RECORD=1 npm test` rewrites it: judge its diff. */
export function recordedIn(path) {
  const texts = JSON.parse(readFileSync(path, 'utf8'));
  return (name, text) => {
    if (process.env.DOGEAR_RECORD) {
      texts[name] = text;
      writeFileSync(path, `${JSON.stringify(texts, null, 2)}\n`);
    }
    expect(text).toBe(texts[name]);
  };
}
