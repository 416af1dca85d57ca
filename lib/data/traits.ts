/** What is known of a pipeline without a look at its data, and so also of one that is not read. */
import type { Resource } from './close.js';
import type { Plannable } from './plan.js';

/** Global, since a dataset's module may load a copy of Dogear of its own. */
export const TRAITS: unique symbol = Symbol.for('dogear.traits');

/** Those of a pipeline's last part: its source, its mix or its last stage. */
export interface Traits {
  /** The pipelines that it reads. */
  inputs?: readonly Plannable<unknown>[];
  /** It is a source that cannot be split over partitions. */
  undivided?: boolean;
  /** It outlives a cursor, which `repeat` closes after each round. */
  resource?: Resource;
}

function traitsOf(pipeline: Plannable<unknown>): Traits {
  return (pipeline as { [TRAITS]?: Traits })[TRAITS] ?? {};
}

/** The pipeline up to each of its sources and stages. Each comes once, and after all that it reads. */
export function partsOf(pipeline: Plannable<unknown>): Plannable<unknown>[] {
  const parts = new Set<Plannable<unknown>>();
  function add(part: Plannable<unknown>): void {
    if (parts.has(part)) return;
    traitsOf(part).inputs?.forEach(add);
    parts.add(part);
  }
  add(pipeline);
  return [...parts];
}

/** Whether it contains a source that cannot be split over partitions. */
export function isUndivided(pipeline: Plannable<unknown>): boolean {
  return partsOf(pipeline).some((part) => traitsOf(part).undivided);
}

/** Keeps a pipeline's resources open. Each that it returns must be closed once. */
export function holdResources(pipeline: Plannable<unknown>): Resource[] {
  const resources = partsOf(pipeline).flatMap((part) => traitsOf(part).resource ?? []);
  for (const resource of resources) resource.hold();
  return resources;
}
