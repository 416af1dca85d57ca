import { cpus } from 'node:os';
import type { Tensor } from '@tensorflow/tfjs';
import { decodeDelta, encodeDelta, IncrementalState } from 'dogear';
import { useTensorflow } from 'dogear/tfjs';
import { findOnDevice, type DeviceTensor } from '../../lib/tfjs/tensorflow/binding.js';
import { Mirror } from '../../lib/tfjs/tensorflow/mirror.js';
import { race, timed, type Entrant } from '../race.js';
import { atLeast, figure, printTable } from '../report.js';
import { loadTensorflow } from './tensorflow.js';
import { requireRight } from '../trial.js';
import { random } from '../workloads.js';

const ROUNDS = 21;
const COLUMNS = 256;
const KIB = 1024;

const { tf, binding, downloaded } = loadTensorflow();
const next = random(1);
const idle = (): void => undefined;

/** A table that an op produced, so that its values are in TensorFlow's memory. */
function table(bytes: number): Tensor {
  const values = new Float32Array(bytes / 4).map(() => next(1e6) / 7);
  return tf.tidy(() => tf.tensor(values, [bytes / 4 / COLUMNS, COLUMNS]).add(1));
}

function changeRows(tensor: Tensor, rows: number): Tensor {
  const steps = new Float32Array(tensor.shape[0]);
  for (let i = 0; i < rows; i++) steps[next(steps.length)] = 1;
  return tf.tidy(() => tensor.add(tf.tensor(steps, [steps.length, 1])));
}

function download(tensor: Tensor): Buffer {
  return Buffer.from(tensor.dataSync().buffer);
}

/** Times `work`, and counts the bytes that it downloads. */
function counted(prepare: () => void, work: () => void): Entrant {
  return timed(prepare, () => {
    const before = downloaded.bytes;
    work();
    return downloaded.bytes - before;
  });
}

async function raceState(
  name: string,
  tensors: Tensor[],
  change?: (tensor: Tensor) => Tensor,
  target?: number,
): Promise<Record<string, string>> {
  const step = (): void => {
    if (change) tf.dispose(tensors.splice(0, Infinity, ...tensors.map(change)));
  };
  const receiver = new IncrementalState<Tensor[]>(tensors);
  const sender = new IncrementalState<Tensor[]>(tensors);
  const sent: Uint8Array[] = [];
  const deliver = (): void =>
    sent.splice(0).forEach((bytes) => receiver.applyDelta(decodeDelta(bytes)));
  const ours = counted(
    () => (deliver(), step()),
    () => sent.push(encodeDelta(sender.generateDelta(tensors))),
  );
  let baselines = tensors.map(download);
  const plain = counted(step, () => {
    baselines = tensors
      .map(download)
      .map((bytes, i) => (bytes.equals(baselines[i]) ? baselines[i] : bytes));
  });
  // The other's turn changes the tensors too, so a turn starts by catching up, off the clock.
  const caughtUp: Entrant = (millis) => (
    sent.push(encodeDelta(sender.generateDelta(tensors))),
    ours(millis)
  );
  const costs = await race({ plain, ours: caughtUp }, ROUNDS);

  await caughtUp(1);
  const deltaBytes = sent[sent.length - 1].length;
  deliver();
  const received = receiver.getState();
  requireRight(name, {
    isRight: () => tensors.every((each, i) => download(each).equals(download(received[i]))),
  });
  tf.dispose([tensors, received]);
  sender.dispose();
  return {
    State: name,
    'Dogear, µs': figure(costs.ours.micros),
    'Download and compare, µs': figure(costs.plain.micros),
    Speed: atLeast(costs.plain.micros / costs.ours.micros, target),
    // A download is quick only in the turns where the allocator has warm memory to hand out.
    'Speed, all turns': atLeast(costs.plain.meanMicros / costs.ours.meanMicros, target),
    'Bytes downloaded': figure(costs.ours.bytes),
    'Delta, bytes': figure(deltaBytes),
  };
}

/** Uses the device at any size, which `useTensorflow` does not, to find where that starts to pay. */
async function raceSize(bytes: number): Promise<Record<string, string>> {
  const tensor = table(bytes);
  const baseline = download(tensor);
  const found = findOnDevice(tf.engine(), tensor as never) as DeviceTensor;
  const mirror = new Mirror(tensor.dataSync(), found);

  const device = counted(idle, () => (mirror.equals(found), found.ops.free()));
  const host = counted(idle, () => download(tensor).equals(baseline));
  const costs = await race({ device, host }, ROUNDS);
  mirror.free();
  tensor.dispose();
  return {
    KiB: String(bytes / KIB),
    'Device, µs': figure(costs.device.micros),
    'Host, µs': figure(costs.host.micros),
  };
}

/** Reads 200 verdicts one by one, or packs them on the device and reads once. */
async function raceReadBack(): Promise<Record<string, string>[]> {
  const verdicts = Array.from({ length: 200 }, () => tf.tidy(() => tf.ones([8]).equal(0).any()));
  const each = counted(idle, () => verdicts.forEach((verdict) => verdict.dataSync()));
  const once = counted(idle, () => tf.tidy(() => void tf.stack(verdicts).dataSync()));
  const costs = await race({ each, once }, ROUNDS);
  return [
    { 'One by one, µs': figure(costs.each.micros), 'At once, µs': figure(costs.once.micros) },
  ];
}

useTensorflow(tf);
const hardware = binding.isUsingGpuDevice() ? 'a GPU' : 'no GPU';
console.log(
  `Node ${process.version} on ${cpus().length} cores of ${cpus()[0].model}, with ${hardware}`,
);
const many = (count: number, bytes: number): Tensor[] =>
  Array.from({ length: count }, () => table(bytes));
printTable('generateDelta and encodeDelta', [
  await raceState('64 MiB, unchanged', many(1, 64 * KIB * KIB), undefined, 2.5),
  await raceState('64 MiB, 8 rows changed', many(1, 64 * KIB * KIB), (tensor) =>
    changeRows(tensor, 8),
  ),
  await raceState('200 of 256 KiB, unchanged', many(200, 256 * KIB)),
  await raceState('200 of 256 KiB, all changed', many(200, 256 * KIB), (tensor) =>
    tf.tidy(() => tensor.mul(1.001)),
  ),
]);
const sizes = [];
for (const kib of [16, 256, 1024, 2048, 4096]) sizes.push(await raceSize(kib * KIB));
printTable('Comparing one unchanged tensor', sizes);
printTable('Reading back 200 verdicts', await raceReadBack());
