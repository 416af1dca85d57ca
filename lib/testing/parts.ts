import { closeAll } from '../data/close.js';
import type { DatasetFunction } from '../data/dataset.js';
import { Pipeline } from '../data/pipeline.js';
import { isPipeline, PLAN, type Plannable } from '../data/plan.js';
import { holdResources, partsOf } from '../data/traits.js';
import { quote } from '../errors.js';
import { importDataset } from '../loader/host/import-dataset.js';
import { readSettings, type LoaderOptions } from '../loader/settings.js';

/** A source or stage of a pipeline. */
export interface PipelinePart {
  /** As a user would write it, such as `sharded("arrow")`, with a stage's number. */
  name: string;
  /** Such as `sharded` or `through`. */
  kind: string;
}

/**
 * Each source and stage of a dataset that is a pipeline, after all that it reads, with a dataset
 * that ends there. Those call the whole function anew, so they start with nothing remembered.
 */
export async function* partsOfDataset(
  options: LoaderOptions,
): AsyncIterable<{ dataset: DatasetFunction<unknown, unknown>; part: PipelinePart }> {
  const { module, args, seed, create: given } = readSettings(options);
  const create = given ?? (await importDataset(module as NonNullable<typeof module>));
  const first = await create({ args, partition: 0, partitions: 1, epoch: 0, seed });
  if (!isPipeline(first)) return;
  const resources = holdResources(first);
  try {
    for (const [index, pipeline] of partsOf(first).entries()) {
      const part = await describePart(pipeline);
      if (!part) continue;
      const dataset: typeof create = async (context) => {
        const whole = (await create(context)) as Plannable<unknown>;
        return new Pipeline(partsOf(whole)[index][PLAN], { inputs: [whole] });
      };
      yield { dataset, part };
    }
  } finally {
    await closeAll(resources);
  }
}

/** Nothing for a part whose data is not there, as that of a retired branch need not be. */
async function describePart(pipeline: Plannable<unknown>): Promise<PipelinePart | undefined> {
  const plan = await Promise.resolve()
    .then(() => pipeline[PLAN]())
    .catch(() => undefined);
  if (!plan) return undefined;
  const [{ source, name }, ...stages] = [plan.fingerprint].flat() as [
    { source: string; name?: string },
    ...string[],
  ];
  const origin = `${source}(${name === undefined ? '' : quote(name)})`;
  const stage = stages.at(-1);
  if (stage === undefined) return { name: origin, kind: source };
  return {
    name: `${stage}, which is stage ${stages.length} after ${origin}`,
    kind: stage.split('(')[0],
  };
}
