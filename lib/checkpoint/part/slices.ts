/**
 * A file is made and checked in memory, beside the array that it holds. So a huge array is stored in
 * slices, one to a file, and neither a save nor a load needs room for it once more.
 */
import pMap from 'p-map';
import { quote } from '../../errors.js';
import { damaged } from '../../storage/checksum.js';
import type { NamedTensor } from '../safetensors.js';
import { FILES_AT_ONCE, type TensorReadRequest } from '../metadata.js';
import type { PartReader } from '../storage-reader.js';

const LARGEST_UNSLICED = 256 * 1024 * 1024;

/** The tensor itself, or flat slices of `bytes` each, which all have its name. */
export function slicesOf(tensor: NamedTensor, bytes: number): NamedTensor[] {
  const { name, dtype, shape, data } = tensor;
  if (data.length <= LARGEST_UNSLICED) return [tensor];
  const elementBytes = data.length / shape.reduce((product, size) => product * size, 1);
  return Array.from({ length: Math.ceil(data.length / bytes) }, (_, index) => {
    const slice = data.subarray(index * bytes, (index + 1) * bytes);
    return { name, dtype, shape: [slice.length / elementBytes], data: slice };
  });
}

/** Reads a part's arrays by name, each in memory of its own. */
export async function readArrays(
  reader: PartReader,
  requests: readonly TensorReadRequest[],
): Promise<Map<string, ArrayBuffer>> {
  const groups = new Map(requests.map(({ name }) => [name, [] as TensorReadRequest[]]));
  for (const request of requests) groups.get(request.name)?.push(request);
  const unsliced = [...groups.values()].filter(({ length }) => length === 1).flat();
  const arrays = new Map<string, ArrayBuffer>();
  for (const [index, data] of (await read(reader, unsliced)).entries()) {
    const isAlone = data.buffer.byteLength === data.byteLength;
    arrays.set(unsliced[index].name, (isAlone ? data : new Uint8Array(data)).buffer as ArrayBuffer);
  }
  for (const [name, slices] of groups) {
    if (slices.length > 1) arrays.set(name, await join(reader, slices));
  }
  return arrays;
}

async function join(reader: PartReader, slices: TensorReadRequest[]): Promise<ArrayBuffer> {
  let length = 0;
  const starts = slices.map(({ byteLength }) => (length += byteLength) - byteLength);
  const whole = new Uint8Array(length);
  const place = async (slice: TensorReadRequest, index: number): Promise<void> =>
    whole.set((await read(reader, [slice]))[0], starts[index]);
  await pMap(slices, place, FILES_AT_ONCE);
  return whole.buffer;
}

async function read(reader: PartReader, requests: TensorReadRequest[]): Promise<Uint8Array[]> {
  const results = await reader.readTensors(requests);
  return requests.map(({ key, name, byteLength }, index) => {
    if (results[index]?.byteLength === byteLength) return results[index];
    throw damaged(key, `does not have the ${byteLength} bytes of ${quote(name)}`);
  });
}
