import { spawn } from 'node:child_process';

/**
 * Has a shell run `script` if this process ends in any way, `kill -9` too, before it has called
 * the function that is returned. The shell waits on a pipe, which the system closes at our end.
 */
export function guard(script: string, env?: NodeJS.ProcessEnv): () => void {
  const shell = spawn('/bin/sh', ['-c', `read -r released || { ${script}; }`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env,
  });
  // A guard that cannot start, or has been killed, is no reason to stop the work.
  shell.on('error', () => {}).unref();
  shell.stdin?.on('error', () => {});
  return () => void shell.stdin?.end('\n');
}
