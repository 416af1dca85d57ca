/** The one key that a state may not use. It marks the plain records that stand for other values. */
export const MARK = '$dogear';

export const BINARY_KINDS = [
  'ArrayBuffer',
  'Buffer',
  'Uint8Array',
  'Uint8ClampedArray',
  'Uint16Array',
  'Uint32Array',
  'BigUint64Array',
  'Int8Array',
  'Int16Array',
  'Int32Array',
  'BigInt64Array',
  'Float16Array',
  'Float32Array',
  'Float64Array',
] as const;

export type BinaryKind = (typeof BINARY_KINDS)[number];
export type ContainerKind = 'Object' | 'Array' | 'Map' | 'Set';
export type Kind = 'scalar' | ContainerKind | BinaryKind | 'Date' | 'tensor' | 'unsupported';
export type PlainObject = Record<string, unknown>;

const CLASSES: readonly Kind[] = ['Object', 'Array', 'Map', 'Set', 'Date', ...BINARY_KINDS];
const BY_PROTOTYPE = new Map<unknown, Kind>(
  CLASSES.map((name) => [Reflect.get(globalThis, name)?.prototype, name]),
).set(null, 'Object');
const BINARY = new Set<Kind>(BINARY_KINDS);

export function kindOf(value: unknown): Kind {
  const kind = builtInKindOf(value);
  if (kind !== 'Object' || !(MARK in (value as object))) return kind;
  return (value as PlainObject)[MARK] === 'tensor' ? 'tensor' : 'unsupported';
}

/** As `kindOf`, for data outside a state, where `MARK` is a key like any other. */
export function builtInKindOf(value: unknown): Kind {
  if (!isObject(value)) {
    return typeof value === 'function' || typeof value === 'symbol' ? 'unsupported' : 'scalar';
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Array.prototype) return 'Array';
  if (prototype === Object.prototype) return 'Object';
  return BY_PROTOTYPE.get(prototype) ?? guessKind(value);
}

/** Recognises tfjs tensors, and built-in values from another realm, as under Jest or `node:vm`. */
function guessKind(value: object): Kind {
  if ('dataId' in value && 'dataSync' in value && 'shape' in value) return 'tensor';
  const { constructor } = Object.getPrototypeOf(value);
  const tag = Object.prototype.toString.call(value).slice('[object '.length, -1) as Kind;
  const builtIn =
    constructor?.name === tag && constructor.prototype === Object.getPrototypeOf(value);
  return builtIn && CLASSES.includes(tag) ? tag : 'unsupported';
}

export function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

export function isBinary(kind: Kind): kind is BinaryKind {
  return BINARY.has(kind);
}

export function isContainer(kind: Kind): kind is ContainerKind {
  return kind === 'Object' || kind === 'Array' || kind === 'Map' || kind === 'Set';
}

/** The values inside a container, a Map's keys among them. It may stop after the first `most`. */
export function childrenOf(container: unknown, kind: ContainerKind, most = Infinity): unknown[] {
  if (kind === 'Array') return container as unknown[];
  if (kind === 'Object') return Object.values(container as PlainObject);
  const children: unknown[] = [];
  for (const entry of container as Iterable<[unknown, unknown]>) {
    if ((kind === 'Map' ? children.push(...entry) : children.push(entry)) >= most) break;
  }
  return children;
}

/** The array index that a key spells, if any. An object lists such keys first, and ascending. */
export function toIndex(key: string): number | undefined {
  const index = Number(key) >>> 0;
  return index < 2 ** 32 - 1 && String(index) === key ? index : undefined;
}

/** Assigns a key, even `__proto__`, where plain assignment would change the prototype. */
export function setOwn(object: PlainObject, key: string, value: unknown): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { ...ORDINARY, value });
}

const ORDINARY = { writable: true, enumerable: true, configurable: true };
