import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { PAGES, read } from './pages.js';

const matches = (text, pattern) => [...new Set(text.match(pattern))].sort();

describe('the table of codes', () => {
  const [errors, warnings] = read('docs/errors.md')
    .split('## Warnings')
    .map((part) => matches(part, /(?<=^- `)[A-Z_]+/gm));
  const source = readdirSync('lib', { recursive: true })
    .filter((path) => path.endsWith('.ts') && path !== 'errors.ts')
    .map((path) => read(`lib/${path}`))
    .join('');

  it('has every error, and each is raised somewhere', () => {
    expect(errors).toEqual(matches(read('lib/errors.ts'), /(?<=\| ')[A-Z_]+/g));
    expect(errors.filter((code) => !source.includes(`'${code}'`))).toEqual([]);
  });

  it('has every warning', () => {
    const raised = matches(source, /(?<=(warn\w*|\.once)\(\s*'|'warning', code: ')[A-Z_]+(?=')/g);
    expect(warnings).toEqual(raised.filter((code) => !code.startsWith('SIG')));
  });
});

it.each(PAGES)('every link in %s leads to a file, and to a heading there', (page) => {
  const anchorsOf = (path) =>
    matches(read(path), /(?<=^#+ ).*/gm).map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const prose = read(page).replace(/^```.*?^```/gms, '');
  const broken = matches(prose, /(?<=\]\()(?!https:)[^)]+/g).filter((link) => {
    const [file, anchor] = link.split('#');
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor));
  });
  expect(broken).toEqual([]);
});
