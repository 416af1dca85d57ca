import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jsonText } from '../../lib/cli/json-text.js';

describe('JSON in pieces', () => {
  it('joins up to what JSON.stringify gives', () => {
    fc.assert(
      fc.property(fc.jsonValue(), (json) => {
        const value = { absent: undefined, json, list: [undefined, 1.5, json] };
        expect([...jsonText(value)].join('')).toBe(`${JSON.stringify(value, null, 2)}\n`);
      }),
    );
  });

  it('has no long piece, however long a list, a key, a text or binary data is', () => {
    const text = `\0${'😀'.repeat(200_000)}`;
    const [list, bytes] = [Array(200_000).fill(7), Buffer.from(text)];
    const pieces = [...jsonText({ [text]: text, list, bytes })];
    expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(150_000);
    const written = Buffer.concat(pieces.map((piece) => Buffer.from(piece))).toString();
    const expected = JSON.stringify({ [text]: text, list, bytes: bytes.toString('base64') });
    expect(JSON.stringify(JSON.parse(written)) === expected).toBe(true);
  });
});
