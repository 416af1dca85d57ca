/** All that the commands print goes through here, so that no stored text can act on a terminal. */
import { jsonText } from './json-text.js';

/** Escapes as JSON does, so that JSON text keeps its meaning. */
export function escapeControls(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );
}

export function printLines(lines: readonly string[]): void {
  for (const line of lines) process.stdout.write(`${escapeControls(line)}\n`);
}

/** Keeps pace with the reader, and stops if it is gone. */
export async function printJson(value: unknown): Promise<void> {
  for (const piece of jsonText(value)) {
    const text = piece.replace(/[^\n -~]+/g, escapeControls);
    const error = await new Promise((resolve) => process.stdout.write(text, resolve));
    if (error) return;
  }
}

export function printTable(rows: readonly string[][]): void {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const pad = (row: string[]): string[] => row.map((cell, column) => cell.padEnd(widths[column]));
  printLines(rows.map((row) => pad(row).join('  ').trimEnd()));
}

export function formatBytes(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}
