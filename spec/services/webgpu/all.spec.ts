/** All that needs only Node and Dawn. It is one file, so that `bundle/make.js` can carry it. */
import './plain.js';
import './laws.js';
import './traffic.js';
import './saving.js';
import './faults.js';
import { modelSuite } from '../../tfjs/model-suite.js';
import { tensorSuite } from '../../tfjs/tensor-suite.js';
import { tf } from './backend.js';

tensorSuite(tf, 'generateDeltaAsync');
modelSuite(tf);
