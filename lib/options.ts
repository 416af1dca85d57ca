import { describe, DogearError, quote } from './errors.js';

/** What an option must be: a test, and the words for it, such as "true or false". */
export type Rule = readonly [expected: string, test: (value: unknown) => boolean, fault?: Fault];

/** Names what is wrong with a value, if anything is, in words that follow "found". */
type Fault = (value: unknown) => string | undefined;

export const A_BOOLEAN: Rule = ['true or false', (value) => typeof value === 'boolean'];
export const A_FUNCTION: Rule = ['a function', (value) => typeof value === 'function'];
export const A_STRING: Rule = ['a string', (value) => typeof value === 'string'];
export const A_SIGNAL: Rule = [
  'an AbortSignal',
  (value) => typeof (value as AbortSignal | null)?.throwIfAborted === 'function',
];
/** For an option that is checked where it is used. */
export const ANYTHING: Rule = ['anything', () => true];
/** Node fires a longer timer at once. */
export const MILLISECONDS = integer(1, 2 ** 31 - 1);

export function integer(least: number, most = Number.MAX_SAFE_INTEGER): Rule {
  return [
    `an integer from ${least} ${most < Number.MAX_SAFE_INTEGER ? `to ${most}` : 'up'}`,
    (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most,
  ];
}

export function oneOf(...choices: string[]): Rule {
  return [choices.map(quote).join(' or '), (value) => choices.includes(value as string)];
}

/** A rule for a list or an object, whose refusal names the part that is wrong. */
export function withParts(expected: string, fault: Fault): Rule {
  return [expected, (value) => fault(value) === undefined, fault];
}

/** What keeps a value from being a list of `least` or more items that pass a test. */
export function faultOfList(
  list: unknown,
  test: (item: unknown, index: number) => boolean,
  least = 1,
): string | undefined {
  if (!Array.isArray(list)) return describe(list);
  if (list.length < least) return list.length > 0 ? `a list of ${list.length}` : 'an empty list';
  const bad = list.findIndex((item, index) => !test(item, index));
  return bad < 0 ? undefined : `${describe(list[bad])} at index ${bad}`;
}

/** `owner` is what was called, as a user would write it. `path` goes into the error. */
export function checkArgument(
  owner: string,
  name: string,
  value: unknown,
  rule: Rule,
  path?: readonly string[],
): void {
  const [expected, test, found = describe] = rule;
  if (test(value)) return;
  refuse(`${owner} takes ${expected} as ${name}; found ${found(value)}.`, path);
}

/** Refuses an unknown option, and one that breaks its rule. Any may be left out or `undefined`. */
export function checkOptions<Options extends object>(
  owner: string,
  options: Options,
  rules: Record<keyof Options, Rule>,
): void {
  if (Object.prototype.toString.call(options) !== '[object Object]') {
    refuse(`${owner} takes an object of options; found ${describe(options)}.`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, name)) {
      refuse(`${owner} has no option ${quote(name)}. It has ${Object.keys(rules).join(', ')}.`);
    }
    if (value !== undefined) checkArgument(owner, name, value, rules[name as keyof Options]);
  }
}

function refuse(message: string, path?: readonly string[]): never {
  throw new DogearError('INVALID_ARGUMENT', message, { path });
}
