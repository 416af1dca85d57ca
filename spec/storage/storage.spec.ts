import { join } from 'node:path';
import { newFolder } from '../folders.js';
import { describeStorage } from './storage-suite.js';

describeStorage('Memory', () => 'memory:');
describeStorage('File', () => join(newFolder(), 'not yet', '100% #1'));
describeStorage('Debug', () => `debug:${newFolder()}?storage=memory:`);
