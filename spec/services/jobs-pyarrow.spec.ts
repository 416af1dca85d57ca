import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { RowLedger } from '../../lib/jobs/index.js';
import { newJob, range, refused, stopAfter } from '../jobs/jobs.js';
import { newFolder } from '../folders.js';

const PYTHON = fileURLToPath(new URL('../../.ci/python/prefix/bin/python', import.meta.url));
const PRELUDE = 'import sys, uuid, pyarrow as pa, pyarrow.parquet as pq\nfolder = sys.argv[1]\n';

const python = (script, folder) =>
  execFileSync(PYTHON, ['-c', PRELUDE + script, folder], { encoding: 'utf8' })
    .trim()
    .split('\n');

describe('pyarrow', () => {
  it.each([
    [[-1, 2n ** 63n - 1n], 'int64', '[-1, 9223372036854775807]'],
    [['a', 'Zoë'], 'string', "['Zoë', 'a']"],
  ])('reads a ledger of %o', async (ids, type, printed) => {
    const folder = newFolder();
    const ledger = await RowLedger.open(folder, { idColumn: 'key' });
    for (const key of ids) await ledger.write([{ key, other: 1 }]);
    const script = `t = pq.read_table(folder)
print(*t.column_names, t['key'].type); print(sorted(t['key'].to_pylist()))`;
    expect(python(script, folder)).toEqual([`key ${type}`, printed]);
  });

  it("reads the output of a job's runs as one table", async () => {
    const output = newFolder();
    const process = ([{ id }]) => [
      id === 0
        ? {
            id,
            vector: new Float32Array([0.5, 1]),
            meta: { tags: ['a'], yes: true, n: -0 },
            at: new Date(1),
            raw: Buffer.of(255),
          }
        : { id, vector: [], meta: { tags: [null], n: 0 }, big: 2n ** 63n - 1n },
    ];
    const schema = { id: 'int32', big: 'int64' };
    const job = await newJob(2, { output, process, batchSize: 1, format: 'parquet', schema });
    await job.run(stopAfter(1));
    await job.run();
    const script = `t = pq.read_table(folder)
for name in t.column_names: print(name, t[name].type, t[name].to_pylist() if name != 'at' else t[name].cast('int64').to_pylist())`;
    expect(python(script, output)).toEqual([
      'id int32 [0, 1]',
      'big int64 [None, 9223372036854775807]',
      'vector list<element: float> [[0.5, 1.0], []]',
      "meta struct<tags: list<element: string>, yes: bool, n: double> [{'tags': ['a'], 'yes': True, 'n': -0.0}, {'tags': [None], 'yes': None, 'n': 0.0}]",
      'at timestamp[ms, tz=UTC] [1, None]',
      "raw binary [b'\\xff', None]",
    ]);
  });
});

describe("a ledger that pyarrow wrote in Ray Data's layout", () => {
  const WRITE = `
def write(ids, type, suffix='', **options):
  table = pa.table({'id': pa.array(ids, type)})
  pq.write_table(table, f'{folder}/{uuid.uuid4()}{suffix}.parquet', **options)
`;

  it('keeps a job from its rows, whatever its types and codecs', async () => {
    const ledger = newFolder();
    const script = `
write(range(0, 30000), pa.int64(), row_group_size=7000, data_page_size=1000)
write([30000, 30001], pa.int32(), compression='zstd')
write([30002], pa.uint64(), compression='gzip', data_page_version='2.0')
write([30003.0], pa.float64())
write([], pa.int64())
write([30004], pa.int64(), '.pending')`;
    python(WRITE + script, ledger);
    const job = await newJob(30_006, { idColumn: 'id', ledger, batchSize: 1000 });
    await job.run();
    expect(await job.ids()).toEqual(range(2, 30_004));
    expect(
      python(`print(len(pq.read_table(folder, schema=pa.schema({'id': 'int64'}))))`, ledger),
    ).toEqual(['30007']);
  });

  it('may hold strings, but no null', async () => {
    const folder = join(newFolder(), 'ledger');
    const ledger = await RowLedger.open(folder, { idColumn: 'id' });
    const script = `
write(['a', 'a', 'Zoë'], pa.string())
write(['b'], pa.large_string())
write(['c'], pa.dictionary(pa.int32(), pa.string()))`;
    python(WRITE + script, folder);
    expect([...(await ledger.ids())].sort()).toEqual(['Zoë', 'a', 'b', 'c']);
    python(`${WRITE}write([None], pa.string())`, folder);
    await refused(ledger.ids(), 'DAMAGED_LEDGER', 'null');
  });
});
