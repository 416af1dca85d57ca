import * as tf from '@tensorflow/tfjs';
import { threadSuite } from './threads.js';

tf.enableProdMode();
await tf.setBackend('cpu');

threadSuite(tf, '@tensorflow/tfjs');
