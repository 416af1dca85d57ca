import fc from 'fast-check';
import { beforeEach, describe, expect, it } from 'vitest';
import { openStorage, type Storage } from '../../lib/storage/index.js';

export const bytes = (text: string) => new TextEncoder().encode(text);
export const text = (value?: Uint8Array) => value && new TextDecoder().decode(value);
export const failure = (code: string, message: string | RegExp = /./) => ({
  name: 'DogearError',
  code,
  message: expect.stringMatching(message),
});

export async function contents(storage: Storage): Promise<Record<string, string | undefined>> {
  const keys = await storage.list('');
  return Object.fromEntries(
    await Promise.all(keys.map(async (key) => [key, text(await storage.get(key))])),
  );
}

/** What every storage must do. `newLocation` gives a place where nothing is yet. */
export function describeStorage(name: string, newLocation: () => string | Promise<string>): void {
  describe(`${name} storage`, () => {
    let storage: Storage;
    beforeEach(async () => void (storage = await openStorage(await newLocation())));

    it('starts empty, and deletes what is not there without complaint', async () => {
      await storage.delete('a/b');
      await storage.deletePrefix('a/');
      expect(await storage.list('')).toEqual([]);
      expect(await storage.get('a/b')).toBeUndefined();
      expect(await storage.get('a/b', { start: 0, end: 0 })).toBeUndefined();
      expect(await storage.get('a/b', { start: 3, end: 9 })).toBeUndefined();
    });

    it('gives back the last value, also when opened again by its URL', async () => {
      await storage.put('a/b', bytes('first'));
      await storage.put('a/b', bytes('2nd'));
      await storage.put('empty', bytes(''));
      const again = await openStorage(storage.url);
      expect(again.url).toBe(storage.url);
      expect(await contents(again)).toEqual({ 'a/b': '2nd', empty: '' });
    });

    it('shares no bytes with the caller, and writes only what a view shows', async () => {
      const given = Buffer.from('..abc..').subarray(2, 5);
      await storage.put('a', given);
      await storage.putIfAbsent('b', given);
      given.fill(0);
      (await storage.get('a'))?.fill(0);
      expect(await storage.get('a')).toStrictEqual(bytes('abc'));
      expect((await storage.get('b'))?.buffer).toStrictEqual(bytes('abc').buffer);
    });

    it('reads any range, cut short at the end', async () => {
      for (const value of ['abc', '']) {
        await storage.put('a', bytes(value));
        for (const start of [0, 1, 3, 4]) {
          for (const end of [start, start + 1, start + 2, Number.MAX_SAFE_INTEGER]) {
            expect(text(await storage.get('a', { start, end }))).toBe(value.slice(start, end));
          }
        }
      }
    });

    it.each([
      ['differ', (index: number) => `writer ${index}`],
      ['are the same', () => 'same'],
    ])('lets exactly one of many writers create a key, when their bytes %s', async (_, valueOf) => {
      const writers = await Promise.all(Array.from({ length: 6 }, () => openStorage(storage.url)));
      const won = await Promise.all(
        writers.map((writer, index) => writer.putIfAbsent('a/b', bytes(valueOf(index)))),
      );
      expect(won.filter(Boolean)).toHaveLength(1);
      expect(await contents(storage)).toEqual({ 'a/b': valueOf(won.indexOf(true)) });
    });

    it('never shows a reader a part of a write', async () => {
      const write = (fill: number) => storage.put('a', new Uint8Array(200_000 + fill).fill(fill));
      await write(0);
      for (let fill = 1; fill < 8; fill++) {
        const [, value = bytes('')] = await Promise.all([write(fill), storage.get('a')]);
        expect(Buffer.alloc(200_000 + value[0], value[0]).equals(value)).toBe(true);
      }
    });

    it('does not take the folder of a key, or a path under one, for a key', async () => {
      await storage.put('a/b', bytes('1'));
      expect(await storage.get('a')).toBeUndefined();
      expect(await storage.get('a/b/c')).toBeUndefined();
      expect(await storage.list('a/b/')).toEqual([]);
      await storage.delete('a');
      expect(await contents(storage)).toEqual({ 'a/b': '1' });
    });

    it('keeps odd keys as they are, and sorts them as JavaScript does', async () => {
      const keys = ['a b+c', '%2e%2e/x', '?#&=', '<"\'>*', '.x', '...', 'é/ü', '😀', '～', '$(x)'];
      for (const key of keys) await storage.put(key, bytes(key));
      expect(await storage.list('')).toEqual(keys.toSorted());
      for (const key of keys) expect(text(await storage.get(key))).toBe(key);
      expect(await storage.list('a b+')).toEqual(['a b+c']);
      await storage.deletePrefix('');
      expect(await storage.list('')).toEqual([]);
    });

    it('refuses a key that leaves the root or that some storage would alter', async () => {
      const invalid = failure('INVALID_KEY');
      const keys = ['../a', 'a/../../b', '..', '/a', 'a//b', './a', '..\\a', 'a\0', '\ud800'];
      for (const key of [...keys, 'x'.repeat(256)]) {
        await expect(storage.list(key)).rejects.toMatchObject(invalid);
        await expect(storage.deletePrefix(key)).rejects.toMatchObject(invalid);
      }
      for (const key of [...keys, '', 'a/', '.']) {
        await expect(storage.get(key)).rejects.toMatchObject(invalid);
        await expect(storage.put(key, bytes(''))).rejects.toMatchObject(invalid);
        await expect(storage.putIfAbsent(key, bytes(''))).rejects.toMatchObject(invalid);
        await expect(storage.delete(key)).rejects.toMatchObject(invalid);
      }
    });

    it('refuses other arguments of the wrong kind', async () => {
      const calls = [
        () => storage.put('a', 'text' as never),
        () => storage.putIfAbsent('a', new Float32Array(1) as never),
        () => storage.deletePrefix(undefined as never),
        () => storage.get('a', { start: 2, end: 1 }),
        () => storage.get('a', { start: -1, end: 1 }),
        () => storage.get('a', { start: 0 } as never),
      ];
      for (const call of calls)
        await expect(call()).rejects.toMatchObject(failure('INVALID_ARGUMENT'));
    });

    it('follows a Map through any series of calls', async () => {
      const call = fc.record({
        method: fc.constantFrom('put', 'putIfAbsent', 'delete', 'deletePrefix'),
        key: fc.constantFrom('a/1', 'a/10', 'a/2/x', 'a/2/y', 'ab', 'b/c/d/e'),
        prefix: fc.constantFrom('', 'a', 'a/', 'a/1', 'a/2/', 'b/c', 'c'),
        value: fc.string(),
      });
      const model = new Map<string, string>();
      for (const { method, key, prefix, value } of fc.sample(call, 100)) {
        const under = () => [...model.keys()].filter((each) => each.startsWith(prefix)).sort();
        if (method === 'put') {
          await storage.put(key, bytes(value));
          model.set(key, value);
        } else if (method === 'putIfAbsent') {
          expect(await storage.putIfAbsent(key, bytes(value))).toBe(!model.has(key));
          model.set(key, model.get(key) ?? value);
        } else {
          await storage[method](method === 'delete' ? key : prefix);
          for (const gone of method === 'delete' ? [key] : under()) model.delete(gone);
        }
        expect(await storage.list(prefix)).toEqual(under());
        expect(text(await storage.get(key))).toBe(model.get(key));
      }
    });
  });
}
