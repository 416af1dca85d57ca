import type * as Tfjs from '@tensorflow/tfjs';
import { decodeDelta, encodeDelta, IncrementalState } from 'dogear';
import { race, type Entrant, type Standing } from '../race.js';
import { requireRight } from '../trial.js';
import { random } from '../workloads.js';

const COLUMNS = 256;

export interface Backend {
  tf: typeof Tfjs;
  adapter: string;
  isGpu: boolean;
  traffic: { bytesRead: number; waits: number };
  /** The quickest way to read tensors back. It leaves no copy of them with tfjs. */
  download(tensors: Tfjs.Tensor[]): Promise<Buffer[]>;
  /** Waits for the ops that have been started. */
  finish(): Promise<unknown>;
}

/** Some tables, and how many rows of each change at every step. */
export interface Workload {
  count: number;
  bytes: number;
  rows: number;
}

type Result = Record<'ours' | 'plain', Standing> & Record<'waits' | 'deltaBytes', number>;

/** Races a delta against a download with a compare that stops at the first difference. */
export async function raceState(
  backend: Backend,
  workload: Workload,
  rounds: number,
): Promise<Result> {
  const { tf, traffic, download } = backend;
  const next = random(1);
  const height = workload.bytes / 4 / COLUMNS;
  // An op makes each, so that its values are in the backend's own memory.
  const tensors = Array.from({ length: workload.count }, () => {
    const values = new Float32Array(workload.bytes / 4).map(() => next(1e6) / 7);
    return tf.tidy(() => tf.tensor(values, [height, COLUMNS]).add(1));
  });
  function change(tensor: Tfjs.Tensor): Tfjs.Tensor {
    if (workload.rows === Infinity) return tf.tidy(() => tensor.mul(1.001));
    const steps = new Float32Array(height);
    for (let i = 0; i < workload.rows; i++) steps[next(height)] = 1;
    return tf.tidy(() => tensor.add(tf.tensor(steps, [height, 1])));
  }

  /** Times `work`, and counts the bytes that it reads back. The change before it is off the clock. */
  const entrant =
    (work: () => Promise<unknown>): Entrant =>
    async (millis) => {
      const total = { steps: 0, millis: 0, bytes: 0 };
      for (
        const deadline = performance.now() + millis;
        total.steps === 0 || performance.now() < deadline;
        total.steps++
      ) {
        deliver();
        if (workload.rows > 0) tf.dispose(tensors.splice(0, Infinity, ...tensors.map(change)));
        await backend.finish();
        const [start, { bytesRead }] = [performance.now(), traffic];
        await work();
        total.millis += performance.now() - start;
        total.bytes += traffic.bytesRead - bytesRead;
      }
      return { micros: (1000 * total.millis) / total.steps, bytes: total.bytes / total.steps };
    };

  const [sender, receiver] = [0, 1].map(() => new IncrementalState<Tfjs.Tensor[]>());
  const sent: Uint8Array[] = [];
  const send = async (): Promise<number> =>
    sent.push(encodeDelta(await sender.generateDeltaAsync(tensors)));
  const deliver = (): void =>
    sent.splice(0).forEach((bytes) => receiver.applyDelta(decodeDelta(bytes)));
  let baselines = await download(tensors);
  const plain = entrant(async () => {
    baselines = (await download(tensors)).map((bytes, i) =>
      bytes.equals(baselines[i]) ? baselines[i] : bytes,
    );
  });
  // The other's turn changes the tensors too, so a turn starts by catching up, off the clock.
  const ours: Entrant = async (millis) => (await send(), entrant(send)(millis));
  const costs = await race({ plain, ours }, rounds);

  await send();
  const before = traffic.waits;
  await entrant(send)(0);
  const last = { waits: traffic.waits - before, deltaBytes: sent[0].length };
  deliver();
  const [received, expected] = [receiver.getState(), await download(tensors)];
  requireRight('tensors', {
    isRight: () =>
      received.every((each, i) => expected[i].equals(new Uint8Array(each.dataSync().buffer))),
  });
  tf.dispose([tensors, received]);
  sender.dispose();
  return { ours: costs.ours, plain: costs.plain, ...last };
}
