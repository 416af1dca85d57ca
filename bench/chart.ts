import { figure } from './report.js';
import type { Result } from './speed.js';

const LEFT = 80;
const DECADE = 90;
const BAR = 13;
const SERIES = [
  { label: 'Dogear', colour: '#0b6e99', entrant: () => 'Dogear' },
  { label: 'fastest JS peer', colour: '#9aa5ad', entrant: (result: Result) => result.fastestPeer },
  { label: 'torchdata', colour: '#e08e45', entrant: () => 'torchdata' },
];

/** Draws the time per step as an SVG bar chart on a logarithmic scale, for the workloads that torchdata ran. */
export function drawChart(results: Result[]): string {
  const marks: string[] = [];
  let y = 60;
  for (const result of results.filter(({ costs }) => costs.torchdata)) {
    marks.push(text(LEFT - 8, y + BAR - 3, result.name, 'end'));
    for (const { colour, entrant } of SERIES) {
      const name = entrant(result);
      if (!result.costs[name]) continue;
      const { micros } = result.costs[name];
      const width = Math.max(1, Math.round(Math.log10(micros) * DECADE));
      const label = name === result.fastestPeer ? `${figure(micros)} (${name})` : figure(micros);
      marks.push(box(LEFT, y, width, colour), text(LEFT + width + 5, y + BAR - 3, label));
      y += BAR;
    }
    y += 10;
  }
  const grid = [0, 1, 2, 3, 4, 5].map((power) => {
    const x = LEFT + power * DECADE;
    return `<path d="M${x} 54V${y}" stroke="#e3e6e8"/>${text(x, y + 14, figure(10 ** power), 'middle')}`;
  });
  const legend = SERIES.map(({ label, colour }, i) => {
    const x = LEFT + 120 * i;
    return box(x, 32, BAR, colour) + text(x + BAR + 5, 42, label);
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="640" height="${y + 26}" font-family="sans-serif" font-size="11">`,
    '<rect width="100%" height="100%" fill="white"/>',
    text(
      LEFT,
      20,
      'Microseconds to snapshot a changed state (medians on a log scale; shorter is faster)',
    ),
    ...legend,
    ...grid,
    ...marks,
    '</svg>\n',
  ].join('\n');
}

function box(x: number, y: number, width: number, colour: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${BAR - 2}" fill="${colour}"/>`;
}

function text(x: number, y: number, content: string, anchor = 'start'): string {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${content}</text>`;
}
