/** What to say when a file's quotes do not mean what they were taken to. */
import { quote, quoteWhole } from '../../../../errors.js';
import { countLines, type LineRules } from '../../read/frame.js';
import { warnOnce } from '../../warn-once.js';

const SET_ESCAPE =
  "If a backslash escapes the quotes in this file, as Spark writes them, set the option escape to '\\\\'.";

/** In words that follow "the row". An open quote takes the lines below, and whoever skips should know. */
export function badQuotes(text: string, rules: LineRules): string {
  const mark = rules.escape ? `Put ${rules.escape} before` : 'Double';
  const advice =
    escapeAdvice(text, rules) ||
    ` ${mark} each quote inside a field, or set the option quotes to false if this file never quotes.`;
  const lines = countLines(text.trimEnd(), rules.newline) + 1;
  const extent = lines > 1 ? ` The row runs over ${lines} lines.` : '';
  return `has a quoted field that does not end at a delimiter.${advice}${extent}`;
}

/** A sentence to add about a broken row, if its quotes look escaped. */
export function escapeAdvice(text: string, { quoted, escape }: LineRules): string {
  return quoted && !escape && text.includes('\\"') ? ` ${SET_ESCAPE}` : '';
}

/**
 * Makes the function that warns of a row whose every line would be a row by itself. Two stray quotes
 * join lines in that way, and nothing else shows it.
 */
export function joinedRowWatch(
  location: string,
  { delimiter = ',', newline }: LineRules,
  width: number,
): (text: string) => void {
  // Prose has commas and semicolons, though seldom without a space, and on many lines alike.
  const isInProse = /^[,; ]/.test(delimiter);
  const inProse = `${delimiter.trim()} `;
  const fits = (line: string): boolean =>
    line.split(delimiter).length === width && !(isInProse && line.includes(inProse));
  return (text) => {
    const firstEnd = text.indexOf(newline);
    if (firstEnd < 0 || !fits(text.slice(0, firstEnd))) return;
    const lines = text.split(newline).filter((line) => line.trim() !== '');
    if (lines.length < (isInProse ? 3 : 2) || !lines.every(fits)) return;
    const problem =
      `In ${quoteWhole(location)}, quotes join ${lines.length} lines into one row, ` +
      `though each has ${width} fields by itself. The first is ${quote(lines[0])}.`;
    const advice = 'Set quotes: false if this file never quotes, or quotes: true if it does.';
    warnOnce('ROWS_JOINED', location, `${problem} ${advice}`);
  };
}
