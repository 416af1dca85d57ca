/** Shows a state to a person. */
import { quote } from '../errors.js';
import {
  isBinary,
  isContainer,
  kindOf,
  type Binary,
  type HostTensor,
  type PlainObject,
} from '../state/values.js';
import { formatBytes } from './terminal.js';

export interface TreeLimits {
  depth: number;
  /** How many children of each container to show. */
  items: number;
}

/** One line about a value, without what it holds. */
export function summarise(value: unknown): string {
  const kind = kindOf(value);
  if (isContainer(kind)) return `${kind}(${sizeOf(value as object)})`;
  if (isBinary(kind)) {
    const { length, byteLength } = value as Binary & { length?: number };
    return `${kind}(${length ?? byteLength}), ${formatBytes(byteLength)}`;
  }
  if (kind === 'tensor') {
    const { dtype, shape, data } = value as HostTensor;
    const bytes = [data].flat().reduce((sum, { byteLength }) => sum + byteLength, 0);
    return `tensor ${dtype} [${shape.join(', ')}], ${formatBytes(bytes)}`;
  }
  if (kind === 'Date') return (value as Date).toJSON() ?? 'Invalid Date';
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'bigint') return `${value}n`;
  return Object.is(value, -0) ? '-0' : String(value);
}

export function drawTree(label: string, value: unknown, { depth, items }: TreeLimits): string[] {
  const line = `${label}: ${summarise(value)}`;
  if (depth === 0 || !isContainer(kindOf(value))) return [line];
  const branches: string[][] = [];
  for (const [key, child] of entriesOf(value as object)) {
    if (branches.length === items) break;
    const isWord = typeof key === 'string' && /^[\w$./-]{1,80}$/.test(key);
    branches.push(drawTree(isWord ? key : summarise(key), child, { depth: depth - 1, items }));
  }
  const hidden = sizeOf(value as object) - branches.length;
  if (hidden > 0) branches.push([`… ${hidden} more`]);
  const indented = branches.flatMap((lines, index) => {
    const [fork, stem] = index + 1 < branches.length ? ['├─ ', '│  '] : ['└─ ', '   '];
    return lines.map((text, row) => (row === 0 ? fork : stem) + text);
  });
  return [line, ...indented];
}

function entriesOf(container: object): Iterable<[unknown, unknown]> {
  if (container instanceof Set) return [...container].entries();
  if (container instanceof Map || Array.isArray(container)) return container.entries();
  return Object.entries(container as PlainObject);
}

function sizeOf(container: object): number {
  if (container instanceof Map || container instanceof Set) return container.size;
  return (Array.isArray(container) ? container : Object.keys(container)).length;
}
