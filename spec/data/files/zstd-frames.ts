/** A zstd frame that stores its content as it is, in raw blocks (RFC 8878). */
export function storedFrame(content: string | Uint8Array, windowLog = 17): Buffer {
  const bytes = Buffer.from(content);
  const parts = [Buffer.of(0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3)];
  for (let at = 0; at === 0 || at < bytes.length; at += 50_000) {
    const block = bytes.subarray(at, at + 50_000);
    const header = Buffer.alloc(3);
    header.writeUIntLE((block.length << 3) | Number(at + 50_000 >= bytes.length), 0, 3);
    parts.push(header, block);
  }
  return Buffer.concat(parts);
}

export function skippableFrame(length: number): Buffer {
  const frame = Buffer.alloc(8 + length, 'x');
  frame.writeUInt32LE(0x184d2a50);
  frame.writeUInt32LE(length, 4);
  return frame;
}
