import { readLines } from './lines.js';

const BUFFER_ROWS = 2000;

export interface Row {
  file: number;
  line: number;
  text: string;
}

/** Everything that decides which rows come next. */
export interface ShuffleState {
  position: { file: number; line: number };
  random: number;
  buffer: Row[];
}

export function startingState(seed: number): ShuffleState {
  return { position: { file: 0, line: 0 }, random: seed, buffer: [] };
}

/**
 * Shuffles the lines that `isMine` picks, going on from `state` and changing it in place. Whenever
 * it rests at `yield`, the state already counts that row.
 */
export async function* shuffledRows(
  files: string[],
  isMine: (line: number) => boolean,
  state: ShuffleState,
): AsyncIterable<Row> {
  while (state.position.file < files.length) {
    const { file, line: start } = state.position;
    let line = -1;
    for await (const text of readLines(files[file])) {
      if (++line < start || !isMine(line)) continue;
      state.position.line = line + 1;
      state.buffer.push({ file, line, text });
      if (state.buffer.length > BUFFER_ROWS) yield draw(state);
    }
    state.position = { file: file + 1, line: 0 };
  }
  while (state.buffer.length > 0) yield draw(state);
}

/** Takes a random row out of the buffer, and fills its slot with the last one. */
function draw(state: ShuffleState): Row {
  const { buffer } = state;
  state.random = (state.random * 48_271) % 2_147_483_647;
  const slot = state.random % buffer.length;
  const row = buffer[slot];
  buffer[slot] = buffer[buffer.length - 1];
  buffer.pop();
  return row;
}
