import { readdirSync, readFileSync } from 'node:fs';

export const read = (path) => readFileSync(path, 'utf8');

export const PAGES = [
  'README.md',
  ...readdirSync('docs', { recursive: true }).flatMap((name) =>
    name.endsWith('.md') ? `docs/${name}` : [],
  ),
];

/** A page's blocks of JavaScript or TypeScript. One whose first line is `// a.mjs` is that file. */
export function samplesOf(page) {
  return Array.from(read(page).matchAll(/^```([jt]s)\n(.*?)^```/gms), ([, kind, code], index) => {
    const file = /^\/\/ ([\w-]+\.m?[jt]s)\n/.exec(code)?.[1];
    return { name: file ?? `sample-${index + 1}.${kind}`, isFile: file !== undefined, code };
  });
}
