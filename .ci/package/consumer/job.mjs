/** The main job, on workers of both kinds, stopped half-way and run again. */
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { runJob } from 'dogear/jobs';
import { openStorage } from 'dogear/storage';
import dataset from './dataset.mjs';

const ids = Array.from({ length: 5000 }, (_, id) => `id-${id}`);
writeFileSync('rows.csv', ['id,text', ...ids.map((id) => `${id},"a, b"`)].join('\n'));

for (const mode of ['thread', 'process']) {
  const stop = new AbortController();
  let seen = 0;
  const job = {
    ...{ dataset, args: { file: 'rows.csv' }, workers: 2, mode, progress: false },
    ...{ checkpoint: `checkpoint-${mode}`, output: `output-${mode}` },
    process(rows) {
      if ((seen += rows.length) >= ids.length / 2) stop.abort();
      return rows;
    },
  };
  assert.equal((await runJob({ ...job, signal: stop.signal })).finished, false);
  assert.equal((await runJob(job)).finished, true);
  assert.equal(seen, ids.length);

  const lines = readdirSync(job.output)
    .filter((name) => name.endsWith('.jsonl'))
    .flatMap((name) => readFileSync(`${job.output}/${name}`, 'utf8').trim().split('\n'));
  assert.deepEqual(lines.map((line) => JSON.parse(line).id).sort(), ids.toSorted());
}

await assert.rejects(openStorage('s3://bucket/prefix'), { code: 'MISSING_PEER' });
