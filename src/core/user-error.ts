/** Something that the person running the command can fix. Printed as one message, without a stack trace. */
export class UserError extends Error {
  static listing(heading: string, problems: readonly string[]): UserError {
    return new UserError([`${heading}:`, ...problems.map((problem) => `  - ${problem}`)].join('\n'));
  }
}
