const SESSION_CHARACTER = /[\w+=,.@-]/;
const CHARACTERS: Partial<Record<string, RegExp>> = { '{{AccountID}}': /\d/, '{{AccessKeyID}}': /[A-Z0-9]/ };

/** Whether some caller's name from this template is `name`, or starts with it. No template's value holds a colon. */
export function couldRender(template: string, name: string, how: 'exactly' | 'as a prefix'): boolean {
  if (!template.includes('{{')) return how === 'exactly' ? template === name : template.startsWith(name);

  // How much of the name the template can have spelt so far.
  let reached = new Set([0]);
  for (const part of template.match(/\{\{\w+\}\}|[^]/g) ?? []) {
    if (how === 'as a prefix' && reached.has(name.length)) return true;
    if (part.length === 1) {
      reached = new Set([...reached].filter((at) => name[at] === part).map((at) => at + 1));
      continue;
    }
    // The set grows while it is read.
    for (const at of reached) if ((CHARACTERS[part] ?? SESSION_CHARACTER).test(name[at] ?? '')) reached.add(at + 1);
  }
  return reached.has(name.length);
}
