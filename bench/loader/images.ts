/** Rows as large as a decoded image. As a bare worker's script, it sends its share by transfer lists. */
import { parentPort, workerData } from 'node:worker_threads';
import type { Indexed } from '../../lib/data/index.js';

export const IMAGES = { rows: 6400, bytes: 224 * 224 * 3, batch: 32 };

export interface Image {
  id: number;
  pixels: Uint8Array<ArrayBuffer>;
}

function decode(id: number): Image {
  return { id, pixels: new Uint8Array(IMAGES.bytes).fill(id) };
}

export default (): Indexed<ReturnType<typeof decode>> => ({ length: IMAGES.rows, get: decode });

const bare: { worker: number; workers: number } | undefined = workerData?.bare;
if (bare) {
  let start = bare.worker * IMAGES.batch;
  parentPort?.on('message', () => {
    if (start >= IMAGES.rows) return;
    const rows = Array.from({ length: IMAGES.batch }, (_, row) => decode(start + row));
    start += bare.workers * IMAGES.batch;
    parentPort?.postMessage(
      rows,
      rows.map(({ pixels }) => pixels.buffer),
    );
  });
}
