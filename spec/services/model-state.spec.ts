import { loadTensorflow } from '../../bench/tensorflow.js';
import { modelSuite } from '../tfjs/model-suite.js';

modelSuite(loadTensorflow().tf);
