import { isDraft } from 'immer';

/**
 * immer skips a write that is `===` to what it overwrites, which loses the sign of a zero. This
 * wraps a draft, and each draft reached through it, so that such a write clears its slot first.
 */
export function keepSignOfZero<T>(value: T): T {
  if (!isDraft(value)) return value;
  const draft = value as object;
  if (drafts.has(draft)) return value;
  let wrapper = wrappers.get(draft);
  if (!wrapper) {
    wrapper = new Proxy(draft, draft instanceof Map || draft instanceof Set ? methods : properties);
    wrappers.set(draft, wrapper);
    drafts.set(wrapper, draft);
  }
  return wrapper as T;
}

const wrappers = new WeakMap<object, object>();
const drafts = new WeakMap<object, object>();
const unwrap = (value: unknown): unknown => drafts.get(value as object) ?? value;

const properties: ProxyHandler<object> = {
  get: (draft, key) => keepSignOfZero(Reflect.get(draft, key)),
  set(draft, key, value) {
    if (value === 0 && Object.is(Reflect.get(draft, key), -value)) Reflect.set(draft, key, null);
    return Reflect.set(draft, key, unwrap(value));
  },
};

/** The other methods of immer's Maps and Sets go through these. */
const methods: ProxyHandler<object> = {
  get(draft, name, wrapper) {
    const method = Reflect.get(draft, name);
    if (draft instanceof Map) {
      if (name === 'get') return (key: unknown) => keepSignOfZero(draft.get(key));
      if (name !== 'set') return method;
      return (key: unknown, value: unknown) => {
        if (value === 0 && Object.is(draft.get(key), -value)) draft.set(key, null);
        draft.set(key, unwrap(value));
        return wrapper;
      };
    }
    if (name === 'values') return () => mapLive(method.call(draft), keepSignOfZero);
    if (name === 'entries') return () => mapLive(wrapper, (member) => [member, member]);
    if (name !== 'has' && name !== 'add' && name !== 'delete') return method;
    return (member: unknown) => method.call(wrapper, unwrap(member));
  },
};

/** Keeps up with members that are added or deleted during a loop, as a Set's own iterator does. */
function* mapLive(
  members: Iterable<unknown>,
  map: (member: unknown) => unknown,
): Iterable<unknown> {
  for (const member of members) yield map(member);
}
