const MOST_CHARACTERS = 1200;

/** Cuts Markdown at its headings, and a long section between its paragraphs or else its words. */
export function toChunks(markdown: string): string[] {
  // PostgreSQL's text cannot hold a NUL.
  const paragraphs = markdown
    .replaceAll('\0', '')
    .replace(/\r\n?/g, '\n')
    .split(/\n\s*\n/);
  const piece = new RegExp(
    `\\S.{0,${MOST_CHARACTERS - 1}}(?!\\S)|\\S{1,${MOST_CHARACTERS}}`,
    'gsu',
  );
  const chunks: string[] = [];
  for (const text of paragraphs.flatMap((paragraph) => paragraph.trim().match(piece) ?? [])) {
    const last = chunks.at(-1);
    const goesOn = last && !/^#+ /.test(text) && last.length + text.length < MOST_CHARACTERS;
    chunks.push(goesOn ? `${chunks.pop()}\n\n${text}` : text);
  }
  return chunks;
}
