import { loadTensorflow } from '../../bench/tensors/tensorflow.js';
import { tensorSuite } from '../tfjs/tensor-suite.js';

tensorSuite(loadTensorflow('@tensorflow/tfjs-node').tf);
