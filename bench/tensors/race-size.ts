import { findOnDevice, type DeviceTensor } from '../../lib/tfjs/tensorflow/binding.js';
import { Mirror } from '../../lib/tfjs/tensorflow/mirror.js';
import { race, timed } from '../race.js';
import { spread } from '../report.js';
import type { Backend } from './race-state.js';

const idle = (): void => undefined;

/** Uses TensorFlow's ops at any size, which `useTensorflow` does not, to find where they start to pay. */
export async function raceSize(
  { tf }: Backend,
  bytes: number,
  rounds: number,
): Promise<Record<string, string>> {
  const tensor = tf.tidy(() => tf.randomUniform([bytes / 4]).add(1));
  const download = (): Buffer => Buffer.from(tensor.dataSync().buffer);
  const baseline = download();
  const found = findOnDevice(tf.engine(), tensor as never) as DeviceTensor;
  const mirror = new Mirror(tensor.dataSync(), found);

  const device = timed(idle, () => (mirror.compare(found, found.ops), found.ops.free(), 1));
  const host = timed(idle, () => (download().equals(baseline), bytes));
  const costs = await race({ device, host }, rounds);
  mirror.free();
  tensor.dispose();
  return {
    KiB: String(bytes / 1024),
    'Device, µs': spread(costs.device.quartiles),
    'Host, µs': spread(costs.host.quartiles),
  };
}
