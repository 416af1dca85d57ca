import { afterEach, beforeEach, vi } from 'vitest';

/** Collects the warnings of each test in this file, as their code and message. */
export function collectWarnings(): string[] {
  const warnings: string[] = [];
  beforeEach(() => {
    warnings.length = 0;
    vi.spyOn(process, 'emitWarning').mockImplementation(
      (message, { code }) => void warnings.push(`${code}: ${message}`),
    );
  });
  afterEach(() => void vi.restoreAllMocks());
  return warnings;
}
