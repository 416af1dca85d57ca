import { loadWebGpu, watchTraffic } from '../../../bench/tensors/webgpu.js';

export const { tf, adapter, isGpu } = await loadWebGpu();
export const traffic = watchTraffic();
console.log(`The webgpu backend runs on ${adapter}, which is ${isGpu ? 'a GPU' : 'no GPU'}.`);
