/** This is promised for good. After an addition: `npm run test:long -- spec/api --update`. */
import { execFileSync } from 'node:child_process';
import { resolve } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { describe, expect, it } from 'vitest';
import manifest from '../../package.json';
import { read } from '../docs/pages.js';
import { newFolder } from '../folders.js';

const ENTRIES = Object.entries(manifest.exports)
  .filter(([, target]) => target.types)
  .map(([path, { types }]) => [`dogear${path.slice(1)}`, resolve(types)]);
const TYPES = ENTRIES.map(([, types]) => types);
let compilerState;

function report(types) {
  const folder = newFolder();
  const config = ExtractorConfig.prepare({
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: types,
      compiler: { overrideTsconfig: { extends: './tsconfig.json', include: [], files: TYPES } },
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: 'dogear',
        reportFolder: folder,
        reportTempFolder: folder,
      },
      newlineKind: 'lf',
    },
    configObjectFullPath: undefined,
    packageJsonFullPath: resolve('package.json'),
  });
  compilerState ??= CompilerState.create(config, { additionalEntryPoints: TYPES });
  Extractor.invoke(config, { compilerState, messageCallback: (each) => (each.handled = true) });
  const [, code] = /^```ts\n(.*)^```/ms.exec(read(`${folder}/dogear.api.md`));
  return code.replace(/^ *\/\/ .*\n/gm, '').trim() + '\n';
}

describe.each(ENTRIES)('%s', (name, types) => {
  it('has the types of its report', () =>
    expect(report(types)).toMatchFileSnapshot(`${name.replace('/', '-')}.txt`));

  it('has its exports listed in the reference', () => {
    const exported = Array.from(read(types).matchAll(/\{(.*?)\}/gs), ([, names]) =>
      names.split(',').flatMap((each) => /\w+(?=\s*$)/.exec(each) ?? []),
    ).flat();
    const section = read('docs/api.md').split(`## \`${name}\`\n`)[1].split('\n## ')[0];
    expect(exported).not.toEqual([]);
    expect(exported.filter((each) => !new RegExp(`\`${each}\\b`).test(section))).toEqual([]);
  });
});

it('the command has the flags of its report', () => {
  const helpOf = (...words) => {
    const args = [manifest.bin.dogear, ...words, '--help'];
    const help = execFileSync(process.execPath, args, { encoding: 'utf8' });
    const commands = help.split('Commands:\n')[1]?.match(/(?<=^ {2})(?!help)\w+/gm) ?? [];
    return [help, ...commands.map((command) => helpOf(...words, command))].join('\n');
  };
  return expect(helpOf()).toMatchFileSnapshot('command.txt');
});
