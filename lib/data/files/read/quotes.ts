/** How lines make rows. */
export interface LineRules {
  newline: string;
  keepBlank?: boolean;
  /** What separates fields. A line of nothing else counts as blank, unless `keepEmpty` is set. */
  delimiter?: string;
  keepEmpty?: boolean;
  /** Whether a field in quotes may run over several lines. */
  quoted?: boolean;
  /** In a quoted field, it makes text of a quote or of itself. */
  escape?: string;
  /** Whether the delimiter, a comma or semicolon, may come with or without a space after it. */
  spaced?: boolean;
}

/**
 * Follows whether CSV text is inside a quoted field. Only a run of an odd number of quotes matters.
 * Where a field could start, it opens a field or closes the open one. Anywhere else it closes the
 * open one or is plain text, so that what follows is outside, whatever came before. An escaped
 * quote is text both inside a field and outside, and so is not counted.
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
    const { escape } = this.rules;
    while (this.#next >= 0 && this.#next < end) {
      const start = this.#next;
      let after = start + 1;
      while (units[after] === '"') after++;
      this.#next = units.indexOf('"', after);
      const escaped = escape !== undefined && isEscaped(units, start, escape);
      if ((after - start - Number(escaped)) % 2 === 0) continue;
      const startsField = this.#startsField(start);
      this.inside = startsField && !this.inside;
      this.certain ||= !startsField;
      this.met = true;
    }
    return this.inside;
  }

  /** The first line end from `end` on that lies outside all fields, or -1. */
  endOfRow(end: number): number {
    while (end >= 0 && this.passTo(end)) {
      end = this.#next < 0 ? -1 : this.units.indexOf(this.rules.newline, this.#next);
    }
    return end;
  }

  #startsField(at: number): boolean {
    const { units } = this;
    const { newline, delimiter = '', spaced } = this.rules;
    if (at === 0 || units[at - 1] === newline) return true;
    if (!spaced) return units.endsWith(delimiter, at);
    return units[at - (units[at - 1] === ' ' ? 2 : 1)] === delimiter[0];
  }
}

/** Whether an odd number of `escape` characters lies right before `at`. */
export function isEscaped(text: string, at: number, escape: string): boolean {
  let start = at;
  while (start > 0 && text[start - 1] === escape) start--;
  return (at - start) % 2 === 1;
}
