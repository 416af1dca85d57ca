import { DataLoader, type LoaderState } from 'dogear/loader';
import { bytesInUse } from '../memory.js';
import { race, type Entrant } from '../race.js';
import { figure, printTable, spread } from '../report.js';

const LOADERS_WEIGHED = 500;

/** Times a resume, from making the loader to its first batch, on shuffled datasets of several sizes. */
export async function measureResume(): Promise<void> {
  const cases = [
    { length: 1e4, share: 0.01 },
    { length: 1e9, share: 0.01 },
    { length: 1e9, share: 0.99 },
    { length: 1e15, share: 0.99 },
  ];
  const resumes = await Promise.all(cases.map(({ length, share }) => resumer(length, share)));
  const costs = await race(Object.fromEntries(resumes.map(toEntrant).entries()), 21);
  const rows = [];
  for (const [index, { length, share }] of cases.entries()) {
    const loaders = [];
    const before = await bytesInUse();
    while (loaders.length < LOADERS_WEIGHED) loaders.push(await resumes[index]());
    rows.push({
      Rows: length.toLocaleString('en-US'),
      'Resumed at': `${100 * share}%`,
      µs: spread(costs[index].quartiles),
      'Times the first': figure(costs[index].micros / costs[0].micros),
      'kB a loader': figure(((await bytesInUse()) - before) / loaders.length / 1000),
    });
  }
  printTable('Resuming a shuffled indexed dataset', rows);
}

type Resume = () => Promise<DataLoader<number>>;

async function resumer(length: number, share: number): Promise<Resume> {
  const options = { dataset: () => ({ length, get: (index: number) => index }), shuffle: true };
  const resume = async (state?: LoaderState): Promise<DataLoader<number>> => {
    const loader = new DataLoader(options);
    if (state) loader.loadStateDict(state);
    await loader[Symbol.asyncIterator]().next();
    return loader;
  };
  const state = (await resume()).stateDict();
  state.positions[0].given = length * share; // To read that far would take too long.
  return () => resume(state);
}

function toEntrant(resume: Resume): Entrant {
  return async (millis) => {
    const start = performance.now();
    let count = 0;
    for (; performance.now() - start < millis; count++) await resume();
    return { micros: (1000 * (performance.now() - start)) / count, bytes: 0 };
  };
}
