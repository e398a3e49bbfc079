// The init container's program: the kubelet makes host folders for root, and fsGroup does not apply to them.
// Usage: node own-folders.js <folder>...
import { lchownSync, lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

const SERVER_ID = 65532;

// The server can write here and this runs as root, so it follows no link and enters no subfolder.
for (const folder of process.argv.slice(2)) {
  for (const path of [folder, ...readdirSync(folder).map((name) => join(folder, name))]) {
    if (lstatSync(path).uid !== SERVER_ID) lchownSync(path, SERVER_ID, SERVER_ID);
  }
}
