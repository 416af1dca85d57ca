import { describe, it } from 'vitest';
import { expectSameEnd } from './train.js';

describe('The training example', () => {
  it.each([
    ['sgd', ['SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGTERM']],
    ['rmsprop', ['SIGKILL', 'SIGKILL', 'SIGKILL']],
  ])(
    'ends with the same bits and best model with %s, after %j',
    { timeout: 300_000 },
    (name, signals) => expectSameEnd(['--optimizer', name], signals),
  );
});
