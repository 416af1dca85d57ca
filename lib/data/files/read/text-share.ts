/** Stored loader states rely on these sizes, so none may ever change. */
import type { Pass } from '../../plan.js';
import type { SampledFile } from './fingerprint.js';
import { dealer, inOrder, shareOut, weightOf } from './share.js';

const BLOCK_BYTES = 2 ** 20;
/** Blocks grow to keep to about this number. */
const MOST_BLOCKS = 2 ** 14;
/** About how many bytes of text a byte of a compressed file holds. */
const PACKED_WEIGHT = 4;
/** Data this small is read whole by every partition, so that its rows are shared out exactly. */
const SMALL = { bytes: 2 ** 20, files: 256 };

/** The rows of a file that start from byte `start` up to `end`. */
export interface TextPiece {
  file: SampledFile;
  start: number;
  end: number;
  /** Picks rows by their number, where other partitions read the same bytes. */
  owns?: (row: number) => boolean;
  /** Its rows are numbered on from those of the piece before. */
  countsOn?: boolean;
}

interface Block {
  file: SampledFile;
  start: number;
  weight: number;
  uncut: boolean;
}

export function textShare(
  files: SampledFile[],
  pass: Pass,
  { uncut = false, interleaved = false },
): TextPiece[] {
  const { partition, partitions } = pass;
  const wholes = files.map((file) => ({
    file,
    start: 0,
    weight: file.size * (file.compression ? PACKED_WEIGHT : 1),
    uncut: uncut || file.compression !== undefined,
  }));
  const total = weightOf(wholes);
  if (partitions > 1 && total <= SMALL.bytes && files.length <= SMALL.files) {
    // Files that are read side by side cannot count on, so each starts with the next partition.
    return inOrder(files, pass).map((file, index) => ({
      ...whole(file),
      owns: (row) => (row + (interleaved ? index : 0)) % partitions === partition,
      countsOn: !interleaved,
    }));
  }

  const blockBytes = BLOCK_BYTES * Math.ceil(total / BLOCK_BYTES / MOST_BLOCKS);
  const isCut = pass.shuffle || interleaved;
  const blocks = isCut ? wholes.flatMap((block) => cut(block, blockBytes)) : wholes;
  return shareOut(blocks, pass).map((piece) => {
    const { block, from, to } = piece;
    if (!block.uncut) return { file: block.file, start: block.start + from, end: block.start + to };
    if (to - from === block.weight) return whole(block.file);
    const seats = Math.max(1, Math.round((block.weight / total) * partitions));
    return { ...whole(block.file), owns: dealer(piece, seats) };
  });
}

function whole(file: SampledFile): TextPiece {
  return { file, start: 0, end: Infinity };
}

function cut(block: Block, bytes: number): Block[] {
  if (block.uncut) return [block];
  return Array.from({ length: Math.ceil(block.weight / bytes) }, (_, i) => ({
    ...block,
    start: i * bytes,
    weight: Math.min(bytes, block.weight - i * bytes),
  }));
}
