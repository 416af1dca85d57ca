import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Fingerprints } from '../../lib/loader/position/fingerprints.js';

const dataOf = (epoch) => ({ epoch, fingerprint: { kind: 'indexed', length: 100 + epoch } });

it("a resume checks the data of the nearest earlier epoch, in whatever order ranks' states come", () => {
  const epochs = fc.uniqueArray(fc.nat(12), { minLength: 1 });
  fc.assert(
    fc.property(epochs, fc.nat(13), (saved, now) => {
      const known = new Fingerprints(saved.map(dataOf));
      const nearest = Math.max(...saved.filter((epoch) => epoch <= now));
      const isEarlier = nearest >= 0 && nearest < now;
      expect(known.unconfirmedBefore(now)).toEqual(isEarlier ? dataOf(nearest) : undefined);
      const kept = saved.filter((epoch) => epoch >= nearest).sort((a, b) => a - b);
      expect(known.keepFrom(now)).toEqual(kept.map(dataOf));
      for (const epoch of kept) {
        expect(() => known.confirm({ ...dataOf(epoch + 1), epoch })).toThrow(
          expect.objectContaining({ code: 'WRONG_DATA' }),
        );
      }
    }),
  );
});
