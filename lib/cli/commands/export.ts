import type { Command } from 'commander';
import { encodeSafetensors, type NamedTensor } from '../../checkpoint/format/safetensors.js';
import { findArrays, nameArrays } from '../../checkpoint/part/arrays.js';
import { groupTensors } from '../../checkpoint/part/encode.js';
import { DogearError, quoteWhole } from '../../errors.js';
import { bufferOf } from '../../state/bytes.js';
import { openStorage, type Storage } from '../../storage/index.js';
import { loadSelection, LOCATION, openLocation, parseCount, type Selection } from '../arguments.js';
import { toJson } from '../json.js';
import { formatBytes, printLines } from '../terminal.js';

/** Most models fit one file, and the copy that makes it still fits in memory. */
const FILE_LIMITS = { bytes: 2e9, tensors: 100_000 };

export function addExport(program: Command): void {
  program
    .command('export')
    .description('write one step as JSON and safetensors')
    .addArgument(LOCATION)
    .argument('<output>', 'a new or empty folder, or its URL')
    .option('--step <step>', 'which step (default: the newest sound one)', parseCount)
    .option('--rank <rank>', 'whose state (default: all)', parseCount)
    .action(async (location: string, folder: string, selection: Selection) => {
      const storage = await openLocation(location);
      const output = await openEmpty(folder);
      const { step, states } = await loadSelection(storage, selection);
      for (const { rank, state } of states) {
        await exportState(output, states.length > 1 ? `rank-${rank}` : 'state', state);
      }
      printLines([`Exported step ${step} to ${output.url}`]);
    });
}

async function openEmpty(folder: string): Promise<Storage> {
  const output = await openStorage(folder);
  const [existing] = await output.list('');
  if (existing === undefined) return output;
  const problem = `Expected nothing in ${quoteWhole(output.url)}; found ${quoteWhole(existing)}.`;
  throw new DogearError('INVALID_ARGUMENT', `${problem} Export to a new folder.`);
}

/** The JSON comes last, so that where it exists, all that it refers to does. */
async function exportState(output: Storage, stem: string, state: unknown): Promise<void> {
  const write = async (file: string, bytes: Uint8Array): Promise<void> => {
    await output.put(file, bytes);
    printLines([`${file}  ${formatBytes(bytes.length)}`]);
  };
  const groups = groupTensors(nameArrays(findArrays(state, [], 0)), FILE_LIMITS);
  const places = new Map<unknown, Pick<NamedTensor, 'name'> & { file: string }>();
  for (const [index, tensors] of groups.entries()) {
    const file = `${stem}${groups.length > 1 ? `-${index}` : ''}.safetensors`;
    for (const { value, name } of tensors) places.set(value, { file, name });
    await write(file, encodeSafetensors(file, tensors));
  }
  const json = toJson(
    state,
    (binary) => places.get(binary) ?? { base64: bufferOf(binary).toString('base64') },
  );
  await write(`${stem}.json`, Buffer.from(`${JSON.stringify(json, null, 2)}\n`));
}
