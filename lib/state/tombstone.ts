import type { Delta } from './delta.js';
import type { Path } from './path.js';
import { leaves, type Node } from './trie.js';

/**
 * Adds a tombstone for each leaf at or below a path that has left the state. A path that a delta
 * does not mention is unchanged, so a removal has to be said.
 */
export function addTombstones(changes: Delta['changes'], node: Node, path: Path): void {
  for (const [leafPath] of leaves(node, path)) changes.push([leafPath, { op: 'tombstone' }]);
}
