// A `node --import` preload. Kills its own process half-way through a write to a file whose name holds KILL_IN_WRITE.
import fs from 'node:fs';
import { basename } from 'node:path';

const { writeFileSync } = fs;
fs.writeFileSync = (path, content, options) => {
  if (!basename(String(path)).includes(process.env.KILL_IN_WRITE)) return writeFileSync(path, content, options);
  writeFileSync(path, content.slice(0, content.length >> 1), options);
  process.kill(process.pid, 'SIGKILL');
};
