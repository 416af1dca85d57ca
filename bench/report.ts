/** Three significant digits, with thousands separated. */
export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

/** A median, and the quartiles around it. */
export function spread([lower, median, upper]: number[]): string {
  return `${figure(median)} (${figure(lower)} to ${figure(upper)})`;
}

/** A ratio beside the target that it must reach, if it has one. */
export function atLeast(ratio: number, target?: number): string {
  if (target === undefined) return `${figure(ratio)} ×`;
  return `${figure(ratio)} × (${ratio >= target ? '≥' : 'MISSES'} ${target})`;
}

export function atMost(value: number, limit: number): string {
  return `${figure(value)} (${value <= limit ? '≤' : 'MISSES'} ${figure(limit)})`;
}

/** Prints rows as a Markdown table, ready for the docs. */
export function printTable(title: string, rows: Record<string, string>[]): void {
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const cells = [columns, ...rows.map((row) => columns.map((column) => row[column] ?? ''))];
  const widths = columns.map((_, i) => Math.max(...cells.map((line) => line[i].length)));
  cells.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  const lines = cells.map(
    (line) => `| ${line.map((cell, i) => cell.padEnd(widths[i])).join(' | ')} |`,
  );
  console.log(`\n## ${title}\n\n${lines.join('\n')}`);
}
