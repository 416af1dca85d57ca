import { constants } from 'node:buffer';
import { Option, type Command } from 'commander';
import { findArrays, nameArrays } from '../../checkpoint/part/arrays.js';
import { groupTensors } from '../../checkpoint/part/encode.js';
import { encodeSafetensors, type NamedTensor } from '../../checkpoint/safetensors.js';
import { DogearError, quoteWhole } from '../../errors.js';
import { bufferOf } from '../../state/values.js';
import { openStorage, type Storage } from '../../storage/index.js';
import {
  loadSelection,
  LOCATION,
  openLocation,
  parseCount,
  type Selected,
  type Selection,
} from '../arguments.js';
import { jsonText } from '../json-text.js';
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
    .addOption(new Option('--tag <tag>', 'the checkpoint with this tag').conflicts('step'))
    .option('--rank <rank>', 'whose state (default: all)', parseCount)
    .action(async (location: string, folder: string, selection: Selection) => {
      const storage = await openLocation(location);
      const output = await openEmpty(folder);
      const { step, states } = await loadSelection(storage, selection);
      await writeAll(output, states);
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

/** After a failure it takes back what it wrote, so that the folder can be used again. */
async function writeAll(output: Storage, states: Selected['states']): Promise<void> {
  const begun: string[] = [];
  try {
    for (const { rank, state } of states) {
      for (const [file, bytes] of filesOf(states.length > 1 ? `rank-${rank}` : 'state', state)) {
        begun.push(file);
        await output.put(file, bytes);
        printLines([`${file}  ${formatBytes(bytes.length)}`]);
      }
    }
  } catch (error) {
    for (const file of begun.reverse()) await output.delete(file).catch(() => {});
    throw error;
  }
}

/** The JSON comes last, so that where it exists, all that it refers to does. */
function* filesOf(stem: string, state: unknown): Generator<[file: string, bytes: Uint8Array]> {
  const groups = groupTensors(nameArrays(findArrays(state, [], 0)), FILE_LIMITS);
  const places = new Map<unknown, Pick<NamedTensor, 'name'> & { file: string }>();
  for (const [index, tensors] of groups.entries()) {
    const file = `${stem}${groups.length > 1 ? `-${index}` : ''}.safetensors`;
    for (const { value, name } of tensors) places.set(value, { file, name });
    yield [file, encodeSafetensors(file, tensors)];
  }
  const json = toJson(state, (binary) => places.get(binary) ?? { base64: bufferOf(binary) });
  yield [`${stem}.json`, encodeJson(json)];
}

function encodeJson(json: unknown): Uint8Array {
  const pieces: Buffer[] = [];
  let length = 0;
  for (const text of jsonText(json)) {
    const piece = Buffer.from(text);
    pieces.push(piece);
    length += piece.length;
    if (length <= constants.MAX_LENGTH) continue;
    const problem = `The state's JSON is over ${formatBytes(constants.MAX_LENGTH)}, the most for a file.`;
    const advice = 'Use a later Node, or print it with dogear inspect --step N --json.';
    throw new DogearError('STORAGE_UNSUPPORTED', `${problem} ${advice}`);
  }
  return Buffer.concat(pieces, length);
}
