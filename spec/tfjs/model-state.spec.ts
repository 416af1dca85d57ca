import * as tf from '@tensorflow/tfjs';
import { modelSuite } from './model-suite.js';

tf.enableProdMode();
await tf.setBackend('cpu');

modelSuite(tf);
