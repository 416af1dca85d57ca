import { loadTensorflow } from '../../bench/tensors/tensorflow.js';
import { useTensorflow } from '../../lib/tfjs/index.js';
import { modelSuite } from '../tfjs/model-suite.js';

const { tf } = loadTensorflow();
useTensorflow(tf); // From Node 23 on, its ops need this.

modelSuite(tf);
