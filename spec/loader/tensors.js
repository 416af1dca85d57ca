import { createRequire } from 'node:module';

const tf = createRequire(import.meta.url)('@tensorflow/tfjs');
tf.env().set('IS_NODE', false); // Keeps its advice to install a native backend off the terminal.

export default () => [{ x: tf.ones([2]) }];
