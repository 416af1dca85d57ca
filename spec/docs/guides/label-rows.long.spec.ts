import { expect, it } from 'vitest';
import { SimulatedService } from '../../../examples/label/service.js';
import { openStorage } from '../../../lib/storage/index.js';
import { readRows } from '../../jobs/jobs.js';
import { openGuide } from '../guide.js';

it('labels each review once through a kill, and then only a corrected and a new one', async () => {
  const guide = openGuide('label-rows');
  const reviews = Array.from({ length: 40 }, (_, id) => ({ id, text: `A bird, number ${id}` }));
  reviews[30].text = 'Refused, number 30';
  const writeReviews = () =>
    guide.write('reviews.jsonl', reviews.map((row) => `${JSON.stringify(row)}\n`).join(''));
  const idIn = (text) => Number(/\d+$/.exec(text)[0]);

  const asked = [];
  let hangsFrom = 20;
  await using service = await SimulatedService.start({
    requestsPerMinute: 1200,
    latencyMs: (text) => (idIn(text) >= hangsFrom ? Infinity : 0),
    isBad: (text) => text.includes('Refused'),
    onAccepted: (text) => asked.push(idIn(text)),
  });
  const env = { OPENAI_BASE_URL: service.url, OPENAI_API_KEY: 'dummy' };
  const folder = await openStorage(guide.path('.'));
  const labels = async () => (await readRows(folder, 'labels/')).sort((a, b) => a.id - b.id);
  const labelled = (rows) => rows.map(({ id }) => ({ id, label: 'animal' }));
  const hasKeptALabel = async () =>
    (await folder.list('checkpoint/staging/')).some((key) => key.includes('/log/')) ||
    (await folder.list('labels/')).length > 0;

  writeReviews();
  await guide.node(['label.mjs'], {
    env,
    killWhen: () => asked.some((id) => id >= hangsFrom) && hasKeptALabel(),
  });

  [asked.length, hangsFrom] = [0, Infinity];
  await guide.node(['label.mjs'], { env });
  expect(asked.length).toBeLessThan(reviews.length);
  expect(await labels()).toEqual(labelled(reviews.toSpliced(30, 1)));
  expect(await readRows(folder, 'labels/failed/')).toMatchObject([
    { row: reviews[30], error: { status: 400 } },
  ]);
  const status = await guide.dogear(['status', 'checkpoint', '--json']);
  expect(JSON.parse(status.stdout)).toMatchObject({ finished: true, rows: 39, failed: 1 });

  asked.length = 0;
  reviews[30].text = 'A fish, number 30';
  reviews.push({ id: 40, text: 'An insect, number 40' });
  writeReviews();
  const { stdout } = await guide.node(['label.mjs', '--retry-failed'], { env });
  expect(asked.sort()).toEqual([30, 40]);
  expect(await labels()).toEqual(labelled(reviews));
  expect(await readRows(folder, 'labels/failed/')).toEqual([]);
  expect(stdout).toContain('41 labelled, 0 failed');
});
