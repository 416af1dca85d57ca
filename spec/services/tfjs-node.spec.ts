import { loadTensorflow } from '../../bench/tensorflow.js';
import { tensorSuite } from '../tfjs/tensor-suite.js';

tensorSuite(loadTensorflow('@tensorflow/tfjs-node').tf);
