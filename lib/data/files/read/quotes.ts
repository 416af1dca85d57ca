import type { LineRules } from './frame.js';

/**
 * Follows whether CSV text is inside a quoted field. Only a run of an odd number of quotes matters.
 * Where a field could start, it opens a field or closes the open one. Anywhere else it closes the
 * open one or is plain text, so that what follows is outside, whatever came before.
 */
export class Quotes {
  /** Whether any run has mattered. */
  met = false;
  /** Whether `inside` no longer depends on how it began. */
  certain = false;
  #next: number;

  /** `units` begins at the start of a line. */
  constructor(
    private readonly units: string,
    private readonly rules: LineRules,
    public inside = false,
  ) {
    this.#next = units.indexOf('"');
  }

  /** Moves on to `end`, which is a line end, and says whether that lies inside a field. */
  passTo(end: number): boolean {
    const { units } = this;
    while (this.#next >= 0 && this.#next < end) {
      const start = this.#next;
      let after = start + 1;
      while (units[after] === '"') after++;
      this.#next = units.indexOf('"', after);
      if ((after - start) % 2 === 0) continue;
      const startsField = this.#startsField(start);
      this.inside = startsField && !this.inside;
      this.certain ||= !startsField;
      this.met = true;
    }
    return this.inside;
  }

  #startsField(at: number): boolean {
    const { units } = this;
    const { newline, delimiter = '', spaced } = this.rules;
    if (at === 0 || units[at - 1] === newline) return true;
    if (!spaced) return units.endsWith(delimiter, at);
    return units[at - (units[at - 1] === ' ' ? 2 : 1)] === delimiter[0];
  }
}
