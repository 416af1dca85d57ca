import { InvalidArgumentError, Option, type Command } from 'commander';
import { warnOfDamagedHead } from '../../checkpoint/choose.js';
import { readHead } from '../../checkpoint/commit/head.js';
import { partsFolder } from '../../checkpoint/commit/keys.js';
import { namedBy } from '../../checkpoint/commit/manifest.js';
import { formatPath } from '../../state/values.js';
import type { Storage } from '../../storage/index.js';
import { loadSelection, LOCATION, openLocation, parseCount } from '../arguments.js';
import { listDifferences, type PathDifference } from '../differences.js';
import { toJson } from '../json.js';
import { formatBytes, printJson, printLines, printTable } from '../terminal.js';
import { drawTree, type TreeLimits } from '../tree.js';

interface Options extends TreeLimits {
  step?: number | 'newest';
  tag?: string;
  diff?: number[];
  rank: number;
  json?: boolean;
}

export function addInspect(program: Command): void {
  const step = new Option('--step <step>', 'show the state at a step, or at "newest", as a tree');
  const tag = new Option('--tag <tag>', 'show the state with a tag as a tree');
  const diff = new Option('--diff <from..to>', 'show what changed between two steps');
  program
    .command('inspect')
    .description('list the checkpoints, show one state, or compare two')
    .addArgument(LOCATION)
    .addOption(step.argParser((text) => (text === 'newest' ? text : parseCount(text))))
    .addOption(tag.conflicts(['step', 'diff']))
    .addOption(diff.argParser(parseSteps).conflicts('step'))
    .option('--rank <rank>', 'whose state to show or compare', parseCount, 0)
    .option('--depth <levels>', 'how deep the tree goes', parseCount, 4)
    .option('--items <count>', 'how many items of each container the tree shows', parseCount, 20)
    .option('--json', 'print JSON')
    .action(async (location: string, options: Options, command: Command) => {
      const isOfAll = options.step === undefined && options.tag === undefined && !options.diff;
      if (isOfAll && command.getOptionValueSource('rank') === 'cli') {
        command.error(
          'error: --rank needs --step, --tag or --diff, since the list is of all ranks.',
        );
      }
      const storage = await openLocation(location);
      if (options.diff) await showDifferences(storage, options.diff, options);
      else await (isOfAll ? showSteps : showState)(storage, options);
    });
}

function parseSteps(text: string): number[] {
  const steps = text.split('..');
  if (steps.length === 2) return steps.map(parseCount);
  throw new InvalidArgumentError('Expected two steps, as in 100..200.');
}

async function showSteps(storage: Storage, { json }: Options): Promise<void> {
  const head = await readHead(storage);
  warnOfDamagedHead(storage, head);
  const tagged = [...(head.manifest.tags ?? [])];
  const byFolder = new Map(namedBy(head.manifest).map((kept) => [partsFolder(kept), kept]));
  const all = [...byFolder].sort(([, a], [, b]) => a.step - b.step);
  const checkpoints = all.map(([folder, kept]) => ({
    step: kept.step,
    tags: tagged.filter(([, one]) => partsFolder(one) === folder).map(([tag]) => tag),
    ranks: kept.worldSize,
    bytes: kept.bytes,
    bytesWithChain: kept.chainBytes,
    chain: `${kept.generation}.${kept.base}`,
    deltas: kept.sequence - kept.base,
    savedAt: new Date(kept.savedAt).toISOString(),
    folder,
  }));
  if (json) return printJson({ checkpoints });
  if (checkpoints.length === 0) return printLines(['Nothing has been saved yet.']);
  const rows = checkpoints.map((kept) => [
    String(kept.step),
    String(kept.ranks),
    formatBytes(kept.bytes),
    formatBytes(kept.bytesWithChain),
    kept.chain,
    kept.deltas > 0 ? `delta ${kept.deltas}` : 'base',
    kept.savedAt.replace(/\.\d+/, ''),
    ...(tagged.length > 0 ? [kept.tags.join(', ')] : []),
  ]);
  const titles = ['STEP', 'RANKS', 'SIZE', 'WITH CHAIN', 'CHAIN', 'KIND', 'SAVED', 'TAGS'];
  printTable([titles.slice(0, rows[0].length), ...rows]);
}

async function showState(storage: Storage, options: Options): Promise<void> {
  const { tag, rank, json } = options;
  const wanted = options.step === 'newest' ? undefined : options.step;
  const { step, states } = await loadSelection(storage, { step: wanted, tag, rank });
  const [{ state }] = states;
  if (!json) return printLines(drawTree(`step ${step}, rank ${rank}`, state, options));
  await printJson({ step, rank, state: toJson(state, ({ byteLength }) => ({ byteLength })) });
}

async function showDifferences(
  storage: Storage,
  [from, to]: number[],
  { rank, json }: Options,
): Promise<void> {
  const stateAt = async (step: number): Promise<unknown> =>
    (await loadSelection(storage, { step, rank })).states[0].state;
  const changes = listDifferences(await stateAt(from), await stateAt(to));
  if (json) return printJson({ from, to, rank, changes });
  printLines(changes.length > 0 ? changes.map(describeDifference) : ['Nothing changed.']);
}

function describeDifference({
  path,
  change,
  before,
  after,
  changedElements,
}: PathDifference): string {
  const place = formatPath(path);
  if (change === 'added') return `+ ${place}: ${after}`;
  if (change === 'removed') return `- ${place}: ${before}`;
  if (change === 'reordered') return `~ ${place}: the order of its keys`;
  if (before !== after) return `~ ${place}: ${before} → ${after}`;
  return `~ ${place}: ${changedElements ?? 'some'} changed in ${after}`;
}
