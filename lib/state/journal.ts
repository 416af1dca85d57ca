export { TrackedList as Journal } from './tracked/list.js';
