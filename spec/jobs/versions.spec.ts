import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { encodeEntries, EntryTable } from '../../lib/jobs/ledger/entries.js';
import { mergeVersionsFrom } from '../../lib/jobs/ledger/job-ledger.js';
import { Versions } from '../../lib/jobs/ledger/versions.js';
import { range } from './jobs.js';

const MIB = 2 ** 20;

describe('the versions of a ledger', () => {
  const id = fc.oneof(
    fc.integer({ min: -5, max: 40 }),
    fc.constantFrom('1', 'i1', 'é', '🦊', 'x'.repeat(300), 2n ** 60n),
  );
  const entry = fc.record({ id, version: fc.constantFrom('', 'a', 'ab') });
  const files = fc.array(fc.array(entry), { maxLength: 4 });
  const toMap = (entries) => new Map(entries.map(({ id, version }) => [id, version]));

  it('answer as a Map would, also once files are merged', () => {
    const input = fc.array(fc.tuple(id, fc.constantFrom('a', 'ab')), { size: 'medium' });
    const law = fc.property(files, fc.nat(4), input, (files, from, input) => {
      const bytes = files.map(encodeEntries);
      const merged = new EntryTable(bytes.slice(from)).toFile(from > 0);
      const versions = new Versions([...bytes.slice(0, from), merged]);
      const written = new Map([...toMap(files.flat())].filter(([, version]) => version));
      const seen = new Set();
      for (const [id, version] of input) {
        const change = written.get(id) === version ? 'unchanged' : 'changed';
        const standing = seen.has(id) ? 'seen before' : written.has(id) ? change : 'new';
        expect([versions.hasSeen(id), versions.has(id)]).toEqual([seen.has(id), written.has(id)]);
        expect(versions.see(id, version)).toBe(standing);
        seen.add(id);
      }
      expect(versions.size).toBe(written.size);
      const unseen = [...written.keys()].filter((id) => !seen.has(id));
      expect(new Set(versions.unseen())).toEqual(new Set(unseen));
    });
    fc.assert(law, { numRuns: 60 });
  });

  it('remember new ids that fill many blocks, or are longer than one', () => {
    const ids = range(3000).map((i) => `${i}`.padEnd(i === 1500 ? MIB + 1 : 1000, '.'));
    const versions = new Versions([]);
    const seeAll = () => new Set(ids.map((id) => versions.see(id, 'a')));
    expect([seeAll(), seeAll()]).toEqual([new Set(['new']), new Set(['seen before'])]);
  });

  it('are merged a little at a time, into files whose number follows their size', () => {
    const sum = (files) => files.reduce((sum, { bytes }) => sum + bytes, 0);
    const size = fc.oneof(fc.integer({ min: 1, max: 1000 }), fc.integer({ min: 1, max: 12 * MIB }));
    const law = fc.property(fc.array(size, { size: 'large' }), (sizes) => {
      const files = [];
      for (const bytes of sizes) {
        const merged = files.splice(mergeVersionsFrom(files, false) ?? files.length);
        if (merged.length > 0) files.push({ bytes: sum(merged) });
        files.push({ bytes });
        expect(sum(merged) <= 24 * MIB && files.length <= 17 + sum(files) / (MIB / 2)).toBe(true);
      }
    });
    fc.assert(law, { numRuns: 20 });
  });
});
