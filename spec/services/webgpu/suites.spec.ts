import { tensorSuite } from '../../tfjs/tensor-suite.js';
import { tf } from './backend.js';

tensorSuite(tf, 'generateDeltaAsync');
