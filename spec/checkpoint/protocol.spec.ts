/** The protocol's single rules, which the schedules test only together. */
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { listFolder, PATTERNS } from '../../lib/checkpoint/commit/keys.js';
import { mayExtend, retain } from '../../lib/checkpoint/commit/manifest.js';
import { readHead } from '../../lib/checkpoint/commit/head.js';
import { CheckpointStore } from '../../lib/checkpoint/index.js';
import { poll } from '../../lib/ranks/poll.js';
import { times } from '../state/exact.js';
import { catchWarnings, flipBit, intercept, memory, openRanks, rejection } from './stores.js';
import { saveOnAll, saveSteps, stateAt } from './stores.js';

/** A storage whose URL is the same in every run. */
const named = async () => ({
  ...intercept(await memory(), (_, __, proceed) => proceed()),
  url: 'here',
});
const rank = (storage, rank, worldSize, more = {}) =>
  CheckpointStore.open(storage, { rank, worldSize, ...more });

describe('the keys of the protocol', () => {
  const TEN = '0000000012';
  const KEYS = {
    writers: `writers/${TEN}`,
    manifests: `manifests/${TEN}`,
    join: `join/${TEN}/15`,
    parts: `parts/${TEN}/${TEN}/15.cbor`,
    messages: `messages/${TEN}/${TEN}/15`,
  };

  it.each(Object.entries(KEYS))('in %s are told from all others', async (folder, key) => {
    const others = [`old/${key}`, `${key}/more`, key.replace(TEN, '12')];
    expect([key, ...others].map((each) => PATTERNS[folder].test(each))).toEqual([
      true,
      false,
      false,
      false,
    ]);
    const listed = await listFolder({ list: async () => [key, ...others] }, folder);
    expect(listed.map((each) => [each.key, each.numbers[0]])).toEqual([[key, 12]]);
  });
});

describe('a chain', () => {
  const at = (sequence, base, more = {}) => ({
    ...{ generation: 1, sequence, base, step: sequence, baseBytes: 100, chainBytes: 199 },
    ...more,
  });
  const extend = (parent, step, spare = at(1, 1)) =>
    mayExtend({ checkpoints: [spare, parent], damaged: new Map() }, parent, step);

  it('grows to 64 checkpoints, and until its deltas weigh as much as its base', () => {
    expect([extend(at(64, 2), 70), extend(at(65, 2), 70)]).toEqual([true, false]);
    expect(extend(at(9, 2, { chainBytes: 200 }), 10)).toBe(false);
  });

  it('grows by the same step or a later one, and only beside another chain', () => {
    expect([8, 9, 10].map((step) => extend(at(9, 2), step))).toEqual([false, true, true]);
    expect(extend(at(9, 2), 10, at(8, 2))).toBe(false);
    expect(extend(at(9, 2), 10, at(2, 2, { generation: 0 }))).toBe(true);
  });

  it('leaves the newest of the one before among the kept', () => {
    const kept = retain([at(1, 1), at(2, 1), at(3, 3), at(4, 3)], at(5, 3), 2);
    expect(kept.map(({ step }) => step)).toEqual([2, 4, 5]);
  });

  it("is weighed over all ranks' parts", async () => {
    const storage = await memory();
    const stores = await openRanks(storage, 2);
    for (const step of [1, 2, 3, 4]) await saveOnAll(stores, step);
    const [base, first, second] = (await readHead(storage)).manifest.checkpoints.slice(-3);
    expect(base.bytes).toBeGreaterThan(2 * stateAt(1).seen.byteLength);
    expect(second).toMatchObject({
      base: base.sequence,
      baseBytes: base.bytes,
      chainBytes: base.bytes + first.bytes + second.bytes,
    });
  });
});

describe('the head', () => {
  it('is looked for again if a listing missed the newest manifest', async () => {
    const storage = await memory();
    await saveSteps(storage, [1, 2]);
    let listings = 0;
    const racing = intercept(storage, async (method, _, proceed) =>
      method === 'list' && listings++ === 0 ? (await proceed()).slice(0, -1) : proceed(),
    );
    expect((await readHead(racing)).number).toBe(3);
  });
});

describe('collection', () => {
  it("leaves a later generation's parts, whatever their sequence", async () => {
    const storage = await memory();
    const store = await saveSteps(storage, [1], { keep: 1 });
    const later = 'parts/0000000002/0000000001/0.cbor';
    await storage.put(later, Buffer.of(1));
    for (const step of times(5, (i) => i + 2)) await store.save(step, `text ${step}`);
    const parts = await storage.list('parts/');
    expect([parts.includes(later), parts.includes('parts/0000000001/0000000001/0.cbor')]).toEqual([
      true,
      false,
    ]);
  });
});

describe('polling', () => {
  it('slows to twice a second, looks once more when time is up, and leaves no timer', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], now: 0 });
    onTestFinished(() => vi.useRealTimers());
    const looks = [];
    const polling = poll(3000, undefined, async () => void looks.push(Date.now()));
    await vi.advanceTimersByTimeAsync(4000);
    expect(await polling).toBeUndefined();
    const pauses = looks.slice(1).map((time, i) => time - looks[i]);
    expect([...pauses.slice(0, 3), ...pauses.slice(-2)]).toEqual([2, 3, 4, 500, 500]);
    expect(looks.filter((time) => time >= 3000)).toHaveLength(1);
    expect(await poll(3000, undefined, async () => 0)).toBe(0);
    expect(vi.getTimerCount()).toBe(0);
  });
});

describe('a lone rank', () => {
  it('makes only the calls that it needs', async () => {
    const calls = [];
    const counted = intercept(await memory(), (method, key, proceed) => {
      calls.push(`${method} ${key.replace(/\b0+(?=\d)/g, '')}`);
      return key === 'parts/0000000001/0000000007/0.cbor'
        ? Promise.reject(new Error('full'))
        : proceed();
    });
    const store = await CheckpointStore.open(counted);
    for (const step of [1, 2, 3, 4, 5, 6]) {
      calls.length = 0;
      await store.save(step, stateAt(step));
      expect(calls.length).toBeLessThan(15);
      // It tells no other rank, reads no part back, and looks for old parts only if there are some.
      expect(calls.filter((call) => /messages|(get|list) parts/.test(call))).toEqual([]);
      const confirming = calls.findIndex((call) => call.startsWith('putIfAbsent manifests/'));
      expect(calls.findLastIndex((call) => call.startsWith('put parts/'))).toBeLessThan(confirming);
      expect(calls.slice(confirming)).toContain('get writers/1');
    }
    await expect(store.save(7, stateAt(7))).rejects.toThrow('full');
    calls.length = 0;
    await store.save(8, stateAt(8));
    expect(calls).toContain('list parts/');
  });
});

describe('ranks', () => {
  it('leave only the messages of their last save, and the requests to join of their own turn', async () => {
    const storage = await memory();
    await saveOnAll(await openRanks(storage, 2), 1);
    const stores = await openRanks(storage, 2);
    const left = async () => [
      ...(await storage.list('join/')),
      ...(await storage.list('messages/')),
    ];
    expect(await left()).toEqual(['join/0000000002/1']);
    for (const step of [2, 3]) await saveOnAll(stores, step);
    expect(await left()).toEqual(
      ['1', 'outcome', 'plan'].map((name) => `messages/0000000002/0000000002/${name}`),
    );
  });

  it('ask to join each new writer once, until one has them', async () => {
    const [storage, asked, stop] = [await memory(), [], new AbortController()];
    let looks = 0;
    const watched = intercept(storage, (method, key, proceed) => {
      if (method === 'put') asked.push(key);
      looks += Number(key === 'writers/');
      return proceed();
    });
    await saveSteps(storage, [1]);
    const following = rank(watched, 1, 3);
    const lookAgain = (from = looks) =>
      vi.waitFor(() => expect(looks).toBeGreaterThan(from + 2), { interval: 2, timeout: 20_000 });
    await lookAgain();
    expect(asked).toEqual([]);
    const abandoned = rank(storage, 0, 3, { signal: stop.signal }).catch(() => {});
    await lookAgain();
    stop.abort();
    await abandoned;
    await Promise.all([following, rank(storage, 0, 3), rank(storage, 2, 3)]);
    expect(asked).toEqual(['join/0000000002/1', 'join/0000000003/1']);
  });
});

describe('the words of a refusal', () => {
  const soon = { rankTimeoutMs: 1 };
  async function ruined(spoil) {
    const storage = await named();
    await saveSteps(storage, [1]);
    await spoil(storage);
    return CheckpointStore.open(storage);
  }
  async function saveAfter(meddle) {
    const storage = await named();
    const store = await saveSteps(storage, [1]);
    await meddle(storage);
    return store.save(2, {});
  }
  async function saveOnTwo(steps, wrap = (storage) => storage) {
    const storage = await named();
    const stores = await Promise.all([rank(storage, 0, 2), rank(wrap(storage), 1, 2)]);
    const saves = stores.map((store, rank) => store.save(steps[rank], {}));
    await Promise.allSettled(saves);
    return saves[0];
  }
  const failingParts = (storage) =>
    intercept(storage, (_, key, proceed) =>
      key.startsWith('parts/') ? Promise.reject(new Error('secret')) : proceed(),
    );

  it.each([
    [
      'another writer',
      'FENCED',
      /"here".*Another writer/,
      () => saveAfter((storage) => CheckpointStore.open(storage)),
    ],
    [
      'a deleted claim',
      'FENCED',
      /claim was deleted/,
      () => saveAfter((storage) => storage.deletePrefix('writers/')),
    ],
    [
      'no manifests',
      'DAMAGED_CHECKPOINT',
      /manifests are gone/,
      () => ruined((storage) => storage.deletePrefix('manifests/')),
    ],
    [
      'a damaged first save',
      'DAMAGED_CHECKPOINT',
      /0000000002" is damaged/,
      () => ruined((storage) => flipBit(storage, 'manifests/0000000002')),
    ],
    [
      'a folder of other things',
      'NOT_A_STORE',
      /a\.txt/,
      () =>
        ruined(
          async (storage) => (await storage.deletePrefix(''), storage.put('a.txt', Buffer.of(1))),
        ),
    ],
    [
      'absent ranks',
      'MISSING_RANKS',
      /for ranks 1, 2/,
      async () => rank(await named(), 0, 3, soon),
    ],
    [
      'an absent rank 0',
      'MISSING_RANKS',
      /for rank 0/,
      async () => rank(await named(), 1, 2, soon),
    ],
    ['two steps', 'WRONG_STEP', /step 1.*step 2/, () => saveOnTwo([1, 2])],
    [
      "another rank's own error",
      'MISSING_RANKS',
      /^(?!.*secret).*rank 1/,
      () => saveOnTwo([1, 1], failingParts),
    ],
  ])('name %s', async (_, code, cause, attempt) => {
    expect(await rejection(attempt(), code)).toMatch(cause);
  });

  it('name two world sizes', async () => {
    const [storage, stop] = [await named(), new AbortController()];
    const other = rank(storage, 1, 3, { signal: stop.signal }).catch(() => {});
    expect(await rejection(rank(storage, 0, 2), 'WRONG_WORLD_SIZE')).toMatch(
      /2 on rank 0.*3 on rank 1/,
    );
    stop.abort();
    await other;
  });

  it('name old files that stay', async () => {
    const warnings = catchWarnings();
    const locked = intercept(await named(), (method, _, proceed) =>
      method === 'delete' ? Promise.reject(new Error('locked')) : proceed(),
    );
    await saveSteps(
      locked,
      times(2, (step) => step),
    );
    expect(warnings.join()).toMatch(/^CHECKPOINT_NOT_COLLECTED: .*could not be deleted/);
  });
});
