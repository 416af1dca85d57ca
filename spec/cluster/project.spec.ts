import { symlinkSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { describe, expect, it } from 'vitest';
import { packProject } from '../../lib/cluster/ray/project.js';
import { writeFiles } from './launch.js';

const pack = (cwd, setup?) => packProject({ cwd, setup });
const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, '']));

describe('the project that Ray is sent', () => {
  it('follows ignore files, the nearest and .rayignore first, and holds no .env', () => {
    const sent = [
      'dist/main.js',
      'deep/keep.log',
      'deep/data',
      'deep/[x]/tmp/a',
      'é 😀.js',
      '...',
      'A.LOG',
    ];
    const leftOut = [
      'a.log',
      'deep/[x]/tmp/b.log',
      'data/x',
      'deep/own',
      '.env',
      'deep/.env.local',
      '.git/HEAD',
      'node_modules/x/y.js',
    ];
    const rules = {
      '.gitignore': '*.log\ndist/\ntmp',
      '.rayignore': '!dist/\n/data',
      'deep/.gitignore': '!keep.log\n/own\n!tmp',
    };
    const { zip } = pack(writeFiles({ ...empty(...sent, ...leftOut), ...rules }));
    expect(Object.keys(unzipSync(zip)).sort()).toEqual([...sent, ...Object.keys(rules)].sort());
  });

  it('follows links, but not in circles', () => {
    const cwd = writeFiles(empty('real/a'));
    for (const [name, target] of Object.entries({
      link: 'real',
      'real/up': '..',
      broken: 'none',
    })) {
      symlinkSync(target, join(cwd, name));
    }
    expect(Object.keys(unzipSync(pack(cwd).zip))).toEqual(['link/a', 'real/a']);
  });

  it('is named for its contents and its setup, not for its dates', () => {
    const cwd = writeFiles({ a: 'one' });
    const { name } = pack(cwd);
    utimesSync(join(cwd, 'a'), 1, 1);
    expect(pack(cwd).name).toBe(name);
    expect(pack(cwd, 'make').name).not.toBe(name);
    writeFileSync(join(cwd, 'a'), 'two');
    expect(pack(cwd).name).not.toBe(name);
  });

  it.each([
    [empty('package.json', 'package-lock.json'), /^npm ci/],
    [empty('package.json'), /^npm install/],
    [{ ...empty('package.json', 'node_modules/x/y.js'), '.rayignore': '!node_modules' }, /^$/],
    [empty('main.js'), /^$/],
  ])('with %j is set up by %s', (files, setup) => {
    expect(pack(writeFiles(files)).setup).toMatch(setup);
  });

  it('is refused when it holds the data, which the error names', () => {
    const cwd = writeFiles(empty('main.js', 'rows.jsonl'));
    truncateSync(join(cwd, 'rows.jsonl'), 2 ** 30);
    expect(() => pack(cwd)).toThrow(/largest files are "rows.jsonl" .* \.rayignore/);
  });
});
