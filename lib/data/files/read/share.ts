/** Who reads what. Stored loader states rely on every choice made here, so none may ever change. */
import { permutation } from '../../permutation.js';
import type { Pass } from '../../plan.js';
import { fold } from '../../random.js';

/** The part of a block from `from` up to `to`, which count in the unit of its weight. */
export interface BlockRange<Block> {
  block: Block;
  from: number;
  to: number;
}

/**
 * Lays the blocks end to end, in a seeded order if the pass shuffles, and cuts them into shares of
 * equal weight. So fewer blocks than partitions are split, and the rest have one reader each.
 */
export function shareOut<Block extends { weight: number }>(
  blocks: Block[],
  pass: Pass,
): BlockRange<Block>[] {
  const total = weightOf(blocks);
  const [start, end] = [pass.partition, pass.partition + 1].map((cut) =>
    Number((BigInt(total) * BigInt(cut) + BigInt(pass.partitions - 1)) / BigInt(pass.partitions)),
  );
  const pieces: BlockRange<Block>[] = [];
  let passed = 0;
  for (const block of inOrder(blocks, pass)) {
    const from = Math.max(start - passed, 0);
    const to = Math.min(end - passed, block.weight);
    if (from < to) pieces.push({ block, from, to });
    passed += block.weight;
  }
  return pieces;
}

/** All partitions of a pass get the same order. */
export function inOrder<Block>(blocks: Block[], pass: Pass): Block[] {
  if (!pass.shuffle) return blocks;
  const order = permutation(fold(pass.key, 0), blocks.length);
  return blocks.map((_, position) => blocks[order(position)]);
}

export function weightOf(blocks: { weight: number }[]): number {
  return blocks.reduce((sum, { weight }) => sum + weight, 0);
}

/**
 * For a block that cannot be cut: whether the row with a given number belongs to the piece. Rows
 * go round `seats` equal parts of the block in turn, and fall within each by the golden ratio, so
 * pieces of any sizes get their proportion without knowing how many rows there are.
 */
export function dealer(
  piece: BlockRange<{ weight: number }>,
  seats: number,
): (row: number) => boolean {
  const { block, from, to } = piece;
  return (row) => {
    const within = (Math.imul(Math.floor(row / seats), 0x9e3779b9) ^ (1 << 31)) >>> 0;
    const turn = ((row % seats) + within / 2 ** 32) / seats;
    const place = Math.min(Math.floor(turn * block.weight), block.weight - 1);
    return place >= from && place < to;
  };
}
