import { readdirSync, readFileSync } from 'node:fs';

export const read = (path) => readFileSync(path, 'utf8');

export const PAGES = [
  'README.md',
  ...readdirSync('docs', { recursive: true }).flatMap((name) =>
    name.endsWith('.md') ? `docs/${name}` : [],
  ),
];

/** A page's blocks of JavaScript or TypeScript. One whose first line is `// a.js` has that name. */
export function samplesOf(page) {
  return Array.from(read(page).matchAll(/^```([jt]s)\n(.*?)^```/gms), ([, kind, code], index) => ({
    name: /^\/\/ (\w+\.[jt]s)\n/.exec(code)?.[1] ?? `sample-${index + 1}.${kind}`,
    code,
  }));
}
