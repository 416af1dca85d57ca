#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { isReaderGone } from '../cluster/lines.js';
import { DogearError } from '../errors.js';
import { addClusterDown } from './commands/cluster-down.js';
import { addClusterUp } from './commands/cluster-up.js';
import { addExport } from './commands/export.js';
import { addInspect } from './commands/inspect.js';
import { addRun } from './commands/run.js';
import { addStatus } from './commands/status.js';
import { addVerify } from './commands/verify.js';
import { escapeControls } from './terminal.js';

const { version } = createRequire(import.meta.url)('../../../package.json');

const program = new Command('dogear')
  .description('Look into checkpoints, check and export them, follow jobs, and run ranks.')
  .version(version)
  .enablePositionalOptions()
  .showHelpAfterError('Add --help for usage.');
for (const addCommand of [addInspect, addVerify, addExport, addStatus, addRun]) addCommand(program);
const cluster = program.command('cluster').description('create and remove Ray clusters');
for (const addCommand of [addClusterUp, addClusterDown]) addCommand(cluster);

// A reader such as `head` has seen enough, which is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (!isReaderGone(error, stream)) throw error;
  });
}

program.parseAsync().catch((error: unknown) => {
  if (!(error instanceof DogearError)) throw error;
  console.error(escapeControls(`dogear: ${error.code}: ${error.message}`));
  process.exitCode ||= 1;
});
