/**
 * A door for the other folders of lib/.
 * What a state may hold, and how to name, copy and measure it. Every worker loads this, so
 * it leads to none of the code for deltas, which would double a worker's time to start.
 */
export { bufferOf, bytesOf, bytesPerElement, copyBinary, viewAs, type Binary } from './bytes.js';
export { copy, copyFromDelta, copyIntoDelta, mapChildren, type Copy } from './copy.js';
export { weigh } from './diff/weigh.js';
export {
  builtInKindOf,
  childrenOf,
  isBinary,
  isContainer,
  isObject,
  kindOf,
  MARK,
  setOwn,
  type BinaryKind,
  type Kind,
  type PlainObject,
} from './kind.js';
export { SizeGuard } from './limits.js';
export { formatPath, MAX_DEPTH, Trail, type Key, type Path } from './path.js';
export {
  dataKind,
  dataLength,
  isLive,
  samplePositions,
  toRecord,
  tryReadTensor,
  type HostTensor,
  type LiveTensor,
  type Tensor,
} from './tensor.js';
export { untracked } from './tracked/contract.js';
