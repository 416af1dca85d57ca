/**
 * A door for the other folders of lib/.
 * Following a state as it changes: trackers, tracked writes, revisions, and applying deltas.
 */
export { adopt, applyChanges } from './apply/state.js';
export { captureIfRemote, hasAsyncBackend } from './async/capture.js';
export { CaptureReader } from './async/reader.js';
export type { Change, Delta, Edit, Patch, Piece } from './delta.js';
export { equal } from './diff/equal.js';
export { diffState } from './diff/state.js';
export { branchKeys, fromTrie, toTrie } from './flatten.js';
export type { Frozen } from './frozen.js';
export { decodeChanges, History, OUTLINE, Revision, Snapshot, type Outlined } from './revision.js';
export { watcherOf } from './tracked/contract.js';
export { TrackedList } from './tracked/list.js';
export { OwnedState } from './tracked/owned.js';
export { Tracker } from './tracker.js';
export { ABSENT, Branch, type Node } from './trie.js';
export type { WorkerState } from './worker-state.js';
