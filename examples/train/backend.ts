import * as tf from '@tensorflow/tfjs';

export const BACKENDS = ['cpu', 'webgpu'] as const;

export async function startBackend(name: (typeof BACKENDS)[number]): Promise<void> {
  tf.enableProdMode();
  if (name === 'webgpu') {
    // The backend looks for WebGPU when it is imported, so Dawn must be in place before that.
    const { create, globals } = await import('webgpu');
    Object.assign(globalThis, globals);
    Object.defineProperty(globalThis, 'navigator', { value: { gpu: create([]) } });
    await import('@tensorflow/tfjs-backend-webgpu');
    // Otherwise an op on weights that were just loaded runs on the CPU, which rounds differently.
    tf.env().set('WEBGPU_CPU_FORWARD', false);
  }
  if (!(await tf.setBackend(name))) throw new Error(`The ${name} backend has found no device.`);
}
