/**
 * The arguments of `guide.node` that kill a program once it has logged a line. It stands still from
 * then on, so that it cannot finish first on a busy machine.
 */
export function killAt(line: RegExp, args: string[]) {
  const preload = `
    const { log } = console;
    console.log = (text) => {
      log(text);
      if (${line}.test(text)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    };`;
  const killWhen = (stdout: string) => stdout.split('\n').some((text) => line.test(text));
  const url = `data:text/javascript,${encodeURIComponent(preload)}`;
  return [['--import', url, ...args], { killWhen }] as const;
}
