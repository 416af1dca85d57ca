import ts from 'typescript';
import { describe, expect, it } from 'vitest';

describe('the types of rows', () => {
  it('flow through sources and stages', () => {
    const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
    const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, '.');
    const program = ts.createProgram(['spec/data/typed.ts'], options);
    const faults = program.getSemanticDiagnostics(program.getSourceFile('spec/data/typed.ts'));
    expect(ts.formatDiagnostics(faults, ts.createCompilerHost(options))).toBe('');
  });
});
