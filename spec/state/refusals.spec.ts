/** Each way to be refused, with the code that it must have and a message of one line. */
import { describe, expect, it } from 'vitest';
import { hashDelta } from '../../lib/state/codec/encode.js';
import { decodeDelta, encodeDelta, IncrementalState } from '../../lib/state/index.js';
import { IncrementalWorkerState, PathMap, unflatten } from '../../lib/state/index.js';
import { expectExact, link, refusal, times } from './exact.js';
import { START, withChecksum } from './forgery.js';

function refuses(title, code, attempt, cases) {
  describe(`${title} is refused`, () => {
    it.each(Object.entries(cases))('with %s', (_, input) => {
      const { message } = refusal(() => attempt(input), code);
      expect(message).toMatch(/^.{20,400}\.$/);
      expect(message).not.toContain('[object ');
    });
  });
}

const nest = (depth, wrap, inner?) => times(depth, () => 0).reduce(wrap, inner);
const call = (action) => action();
const set = (value) => ({ op: 'set', value });
const pieces = (...all) => all.map(([from, count, added = []]) => ({ from, count, added }));
const patch = (all, edits = []) => ({ op: 'patch', edits, pieces: pieces(...all) });
const tensor = (dtype, shape, data) => ({ $dogear: 'tensor', dtype, shape, data });
const NO_BYTES = new Uint8Array();

refuses('a buffer', 'DAMAGED_BYTES', decodeDelta, {
  'ten bytes': withChecksum([0xd0, 1]),
  'another start': withChecksum([0xd1, ...START.slice(1), 0, 0xff]),
  'a wrong checksum': withChecksum([...START, 0, 0xff]).fill(1, 9, 10),
});

const PATCH = [0xd9, 0xd0, 0];
refuses('an encoding', 'MALFORMED_DELTA', (body) => decodeDelta(withChecksum(body)), {
  'a short header': START.with(2, 0x84),
  'no changes': START.slice(0, 7).concat(0),
  'a number for its flag': [...START.with(5, 1), 0, 0xff],
  'more after its end': [...START, 0, 0xff, 0],
  'no end': [...START, 0],
  'too long a path': [...START.slice(0, 8), ...times(257, () => [0x60, 0xbf]).flat()],
  'a key that is no text': [...START.slice(0, 8), 0xc2, 0x40],
  'a key that is a number': [...START.slice(0, 8), 0, 0, 0xff],
  'an open length': [...START, 0x9f, 0xff],
  'too large an integer': [...START, 0x1b, ...times(8, () => 0xff), 0xff],
  'text that is not UTF-8': [...START, 0x61, 0xff, 0xff],
  'text past the end': [...START, 0x63, 0x61, 0xff],
  'text up to the end': [...START, 0x62, 0x61, 0x61],
  'an unknown tag': [...START, 0xd8, 99, 0x40, 0xff],
  'half an element': [...START, 0xd8, 85, 0x42, 0, 0, 0xff],
  'detached data': [...START, 0xd9, 0xd0, 5, 0x82, 0x66, ...Buffer.from('Buffer'), 0x60, 0xff],
  'endless lists': [...START, ...times(300, () => 0x81)],
  'endless keys of Maps': [...START, ...times(300, () => [0xd9, 1, 3, 0xa1]).flat()],
  'endless values of Maps': [...START, ...times(300, () => [0xd9, 1, 3, 0xa1, 0]).flat()],
  'endless patches': [...START, ...times(300, () => [...PATCH, 0x82, 0xa1, 0]).flat()],
  'a short patch': [...START, ...PATCH, 0x81, 0xa0, 0xff],
  'a third of a piece': [...START, ...PATCH, 0x82, 0xa0, 0x81, 0, 0, 0x80, 0xff],
  'a piece before the start': [...START, ...PATCH, 0x82, 0xa0, 0x83, 0x20, 0, 0x80, 0xff],
});

const SOUND = new IncrementalState().generateDelta(1);
const changing = (change) => ({ changes: [[['a'], change]] });
refuses('an object', 'MALFORMED_DELTA', (fields) => encodeDelta({ ...SOUND, ...fields }), {
  'no list of changes': { changes: 5 },
  'a text for its flag': { snapshot: 'no' },
  'a negative base': { base: -1 },
  'a fraction for its sequence': { sequence: 0.5 },
  'a missing change': { changes: [[[], set(1)], undefined] },
  'a text for a path': { changes: [['a', set(1)]] },
  'a number in a path': { changes: [[['a', 1], set(1)]] },
  'too long a path': { changes: [[times(257, () => 'a'), set(1)]] },
  'the longest path and a wrong hash': { changes: [[times(256, () => 'a'), set(1)]] },
  'nothing for a change': changing(undefined),
  'an unknown change': changing({ ...patch([]), op: 'move' }),
  'a patch without edits': changing({ op: 'patch', pieces: [] }),
  'a patch without pieces': changing({ op: 'patch', edits: [] }),
  'a tombstone inside a leaf': changing(patch([], [[0, { op: 'tombstone' }]])),
  'an order inside a leaf': changing(patch([], [[0, { op: 'order', pieces: [] }]])),
  'an edit without a position': changing(patch([], [['first', set(1)]])),
  'nothing for a piece': changing({ op: 'order', pieces: [undefined] }),
  'a piece that adds a text': changing(patch([[0, 0, 'text']])),
  'a piece from before the start': changing(patch([[-1, 0]])),
  'a piece of half an item': changing(patch([[0, 0.5]])),
  'endless patches': changing(nest(261, (inner) => patch([], [[0, inner]]), set(1))),
  'the deepest patches and a wrong hash': changing(
    nest(260, (inner) => patch([], [[0, inner]]), set(1)),
  ),
  'endless lists': changing(set(nest(300, (inner) => [inner]))),
  'a function': changing(set(call)),
  'a Buffer that holds no bytes': changing(set({ $dogear: 'buffer', data: 'text' })),
});

const INITIAL = {
  leaf: 1,
  empty: {},
  branch: { a: 1, b: 2 },
  list: [1, { a: 1 }],
  map: new Map([['a', 1]]),
  members: new Set([1]),
  ints: Int32Array.of(1, 2),
  row: tensor('int32', [1, 2], Int32Array.of(1, 2)),
  scalar: tensor('int32', [], Int32Array.of(1)),
  texts: tensor('string', [1], [Uint8Array.of(1)]),
};

function applyForged(changes) {
  const { sender, receiver } = link(INITIAL);
  const forged = { ...sender.generateDelta(INITIAL), changes };
  try {
    receiver.applyDelta({ ...forged, hash: hashDelta(forged) });
  } finally {
    expectExact(receiver.getState(), INITIAL);
  }
}

const at = (path, change) => [[path.split('.'), change]];
const inRow = (added) => at('list', patch([[0, 2]], [[1, patch([[0, 1, added]])]]));
const TOMBSTONE = { op: 'tombstone' };
refuses('a forged delta', 'MALFORMED_DELTA', applyForged, {
  'a tombstone for nothing': at('missing', TOMBSTONE),
  'a value for a branch': at('branch', set(1)),
  'a branch for a leaf': at('leaf', set({ a: 1 })),
  'a path below a leaf': at('leaf.a', set(1)),
  'a path below a leaf that it sets': [...at('leaf', set(2)), ...at('leaf.a', set(1))],
  'one path twice': [...at('leaf', set(2)), ...at('list', set(2)), ...at('leaf', set(3))],
  'a later path twice': [...at('leaf', set(2)), ...at('list', set(2)), ...at('list', set(3))],
  'the reserved key': at('branch.$dogear', set(1)),
  'an order of a leaf': at('list', { op: 'order', pieces: pieces([0, 2]) }),
  'an order that drops a key': at('branch', { op: 'order', pieces: pieces([0, 1]) }),
  'an order that adds a key': at('branch', { op: 'order', pieces: pieces([1, 1], [0, 1, ['c']]) }),
  'a patch of a scalar': at('leaf', patch([[0, 0]])),
  'a patch of an empty object': at('empty', patch([[0, 0, ['a', 1]]])),
  'more items than there are': at('list', patch([[0, 3]])),
  'one item twice': at('list', patch([[1, 1], [0, 2]])), // prettier-ignore
  'an edit past the end': at('list', patch([[0, 2]], [[2, set(1)]])),
  'one edit twice': at('list', patch([[0, 2]], [[0, set(1)], [0, set(2)]])), // prettier-ignore
  'an edit of a member': at('members', patch([[0, 1]], [[0, set(2)]])),
  'an edit of bytes': at('ints', patch([[0, 8, NO_BYTES]], [[0, set(2)]])),
  'bytes for a list': at('list', patch([[0, 2, NO_BYTES]])),
  'items for bytes': at('ints', patch([[0, 8, []]])),
  'part of an element': at('ints', patch([[0, 7, NO_BYTES]])),
  'part of a row': at('row', patch([[0, 4, NO_BYTES]])),
  'rows for a scalar tensor': at('scalar', patch([[0, 4, NO_BYTES]])),
  'bytes for a string tensor': at('texts', patch([[0, 1, NO_BYTES]])),
  'a number for a string tensor': at('texts', patch([[0, 1, [NO_BYTES, 5]]])),
  'half an entry': at('map', patch([[0, 1, ['b']]])),
  'a key that a Map has': at('map', patch([[0, 1, ['a', 2]]])),
  'a member that a Set has': at('members', patch([[0, 1, [1]]])),
  'a key that a row has': inRow(['a', 2]),
  'the reserved key for a row': inRow(['$dogear', 2]),
});

function applyToNumber(changes) {
  const forged = { ...SOUND, changes };
  new IncrementalState().applyDelta({ ...forged, hash: hashDelta(forged) });
}
refuses('a forged delta of the root', 'MALFORMED_DELTA', applyToNumber, {
  'a tombstone': [[[], TOMBSTONE]],
  'two values': times(2, (value) => [[], set(value)]),
});

function applyInTurn(order) {
  const sender = new IncrementalState();
  const deltas = {
    ...times(3, (n) => sender.generateDelta(n)),
    other: new IncrementalState(7).generateDelta(8),
  };
  const receiver = new IncrementalState();
  for (const name of order) receiver.applyDelta(deltas[name]);
}
refuses('a history', 'WRONG_BASE', applyInTurn, {
  'a lost delta': [0, 2],
  'a repeated delta': [0, 1, 1],
  'a delta of another': ['other'],
});

const worker = (workerId?) => new IncrementalWorkerState(workerId && { workerId });
refuses('a worker tracker', 'WRONG_WORKER', call, {
  "another worker's state": () => worker(1).generateDelta({ workerId: 2 }),
  "another worker's snapshot": () => worker(1).applyDelta(worker('b').snapshot()),
  'a blank snapshot': () => worker(1).applyDelta(worker().snapshot()),
  'no worker at all': () => worker().applyDelta(SOUND),
});

const update = (recipe) => () => new IncrementalState({ a: 1 }).update(recipe);
refuses('a call', 'INVALID_ARGUMENT', call, {
  'text to decode': () => decodeDelta('text'),
  'a Map to unflatten': () => unflatten(new Map()),
  'a value above a path': () => unflatten(new PathMap([[['a'], 1]]).set(['a', 'b'], 2)),
  'no pairs': () => new PathMap([1]),
  'a text for a path': () => new PathMap().get('a'),
  'a number in a path': () => new PathMap().get([1]),
  'too long a path': () => new PathMap().set(times(256, String), 1).get(times(257, String)),
  'a list for a worker state': () => new IncrementalWorkerState([]),
  'an unknown key of a worker state': () => new IncrementalWorkerState({ workerId: 0, at: 1 }),
  'no recipe': update(5),
  'an async recipe': update(async () => {}),
  'a recipe that returns a state': update(() => ({ a: 2 })),
});

const track = (state) => new IncrementalState(state);
refuses('a state', 'UNSUPPORTED_VALUE', track, {
  'a function in a list': { '9 lives': [0, call] },
  'a function 16 keys down': nest(16, (inner) => [inner], call),
  'a function 20 keys down': nest(20, (inner, _, i) => ({ [`k${i}`]: inner }), call),
  'an unknown dtype': tensor('int64', [], NO_BYTES),
});
refuses('a state', 'TOO_DEEP', track, { 'too many levels': nest(257, (inner) => [inner]) });
refuses('a state', 'CYCLE', (list) => track((list.push(list), list)), { 'itself in it': [] });
