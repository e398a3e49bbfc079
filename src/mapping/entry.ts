import type { BackendName } from '../core/backends.ts';
import type { NodeRule } from '../core/node.ts';
import type { Finding, FindingCode, MappingKey, Position } from './findings.ts';

/** One mapping. The snapshot stores it as it is, so a change to this shape needs a new snapshot version. */
export interface Entry extends Position {
  readonly key: MappingKey;
  /** Whom it matches, normalised: a lower-case canonical ARN, an SSO subject, an account id or an id subject. */
  readonly subject: string;
  /** The ARN as written. */
  readonly arn?: string;
  /** The IAMIdentityMapping that holds it. */
  readonly object?: string;
  readonly hasPath?: boolean;
  readonly principalID?: string;
  /** A template. Absent means the canonical ARN, or for a node its name. */
  readonly username?: string;
  readonly groups: readonly string[];
  readonly node?: NodeRule;
  /** An invalid `mapNodes` entry, which still decides its role: as a refusal. */
  readonly invalid?: boolean;
}

/** What changes how an entry is read. */
export interface Dialect {
  readonly backend: BackendName;
  /** The server's partition, where it is known. */
  readonly partition?: string;
  /** `dynamicfileUserIDStrict`: entries match by `userid`. */
  readonly byUserID?: boolean;
}

/** The ARN of a permission set's role, with a star for the 16 hex digits that AWS appends. */
export function ssoSubject(partition: string, accountID: string, permissionSet: string): string {
  return `arn:${partition}:iam::${accountID}:role/awsreservedsso_${permissionSet}_*`.toLowerCase();
}

/** The SSO subject that a normalised role ARN falls under, if any. */
export function ssoSubjectOf(subject: string): string | undefined {
  const stem = /^(arn:[^/]+:role\/awsreservedsso_.+_)[0-9a-f]{16}$/.exec(subject)?.[1];
  return stem && `${stem}*`;
}

/** The subject of an entry that names a principal by its id. */
export const idSubject = (principalID: string): string => `id:${principalID}`;

export const placeOf = ({ object, key, line }: Entry): string =>
  object ? `the object ${object}` : `${key} line ${line}`;

export function findingAbout(
  entry: Entry,
  severity: Finding['severity'],
  code: FindingCode,
  message: string,
  fix: string,
): Finding {
  const { key, object, subject, line, column } = entry;
  return { severity, code, message, fix, key, object, entry: subject, line, column };
}
