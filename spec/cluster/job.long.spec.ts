import { describe } from 'vitest';
import { newFolder } from '../folders.js';
import { describeJob } from './job-suite.js';

describe('a job on local ranks', () => describeJob(async () => ({ place: newFolder() })));
