import { hash } from 'node:crypto';
import * as z from 'zod';
import type { BackendName } from '../core/backends.ts';
import { AWS_AUTH, CONFIRM_ANNOTATION, IDENTITY_MAPPING } from '../core/resources.ts';
import type { Scrub } from '../core/scrub.ts';
import { printable, printableLines } from '../core/text.ts';
import type { Caller, RecentCallers } from '../guard/recent-callers.ts';
import { judgeEdit, type ProposedEdit, type Surroundings, type Verdict } from '../guard/verdict.ts';
import type { IdentityMapping } from '../kube/identity-mappings.ts';
import { compile } from '../mapping/compile.ts';
import { readConfigMapData, type MappingDocument } from '../mapping/document.ts';
import type { Dialect } from '../mapping/entry.ts';
import { identityMappingDocument } from '../sources/crd.ts';
import { BadBody } from './json-body.ts';

export interface GuardParts {
  readonly surroundings: () => Surroundings;
  readonly identityMappings: () => readonly IdentityMapping[];
  readonly dialectOf: (backend: BackendName) => Dialect;
  readonly recent: RecentCallers;
  readonly scrub: Scrub;
  readonly onVerdict: (editor: string, refusal: string | undefined) => void;
}

const object = z
  .object({
    metadata: z.object({
      name: z.string(),
      uid: z.string().optional(),
      annotations: z.record(z.string(), z.string()).nullish(),
    }),
    data: z.record(z.string(), z.string()).nullish(),
    spec: z.record(z.string(), z.union([z.string(), z.array(z.string())]).nullable()).optional(),
  })
  .nullish();

const admissionReview = z.object({
  apiVersion: z.literal('admission.k8s.io/v1'),
  kind: z.literal('AdmissionReview'),
  request: z.object({
    uid: z.string(),
    kind: z.object({ kind: z.string() }),
    namespace: z.string().optional(),
    userInfo: z
      .object({
        username: z.string().default(''),
        uid: z.string().default(''),
        extra: z.record(z.string(), z.array(z.string())).nullish(),
      })
      .prefault({}),
    object,
    oldObject: object,
  }),
});

type Request = z.output<typeof admissionReview>['request'];
type Versions = { backend: BackendName; before: MappingDocument; after: MappingDocument };

// The apiserver cuts longer warnings off, and drops the rest.
const MAX_WARNING_LENGTH = 250;
const MAX_WARNINGS = 15;

export function admit(body: unknown, parts: GuardParts): object {
  const { data: review } = admissionReview.safeParse(body);
  if (!review) throw new BadBody(400, 'the body must be an AdmissionReview (v1)');
  const { apiVersion, kind, request } = review;
  const { refusal, warnings } = verdictOn(request, parts);

  const more =
    warnings.length > MAX_WARNINGS
      ? [`and ${warnings.length - MAX_WARNINGS} more; run kube-iam-authenticator diff or validate`]
      : [];
  const response = {
    uid: request.uid,
    allowed: refusal === undefined,
    status: refusal && { code: 403, message: printableLines(parts.scrub(refusal)) },
    warnings: [...warnings.slice(0, MAX_WARNINGS), ...more].map((text) =>
      printable(parts.scrub(text)).slice(0, MAX_WARNING_LENGTH),
    ),
  };
  return { apiVersion, kind, response };
}

function verdictOn(request: Request, parts: GuardParts): Verdict {
  const versions = versionsOf(request, parts);
  if (!versions) return { refusal: undefined, warnings: [] };
  const { backend } = versions;
  const surroundings = parts.surroundings();
  const inForce = surroundings.backends.find(({ name }) => name === backend)?.mappings;
  const before = compile(versions.before, parts.dialectOf(backend), inForce);

  const edit: ProposedEdit = {
    backend,
    before,
    after: compile(versions.after, parts.dialectOf(backend), before),
    brokenBefore: Object.entries(versions.before.sections).flatMap(([key, section]) =>
      section === 'unreadable' ? key : [],
    ),
    editor: editorOf(request, parts.recent),
    code: digestOf(request),
    isDeletion: !request.object,
    // A deletion has no new object, so its confirmation goes on the old one first.
    confirmedWith: (request.object ?? request.oldObject)?.metadata.annotations?.[CONFIRM_ANNOTATION],
  };
  const verdict = judgeEdit(edit, surroundings);
  parts.onVerdict(request.userInfo.username, verdict.refusal);
  return verdict;
}

function versionsOf(
  { kind: { kind }, namespace, object, oldObject }: Request,
  parts: GuardParts,
): Versions | undefined {
  const name = (object ?? oldObject)?.metadata.name;
  if (kind === 'ConfigMap' && namespace === AWS_AUTH.namespace && name === AWS_AUTH.name) {
    return {
      backend: 'EKSConfigMap',
      before: readConfigMapData(oldObject?.data ?? {}),
      after: readConfigMapData(object?.data ?? {}),
    };
  }
  if (kind !== IDENTITY_MAPPING.kind) return undefined;
  const others = parts.identityMappings().filter(({ metadata }) => metadata.name !== name);
  const including = (version: Request['object']): MappingDocument =>
    identityMappingDocument(version ? [...others, version] : others);
  return { backend: 'CRD', before: including(oldObject), after: including(object) };
}

function digestOf({ object, oldObject }: Request): string {
  const content = (version: Request['object']): unknown =>
    version && Object.entries(version.data ?? version.spec ?? {}).sort();
  return hash('sha256', JSON.stringify([oldObject?.metadata.uid, content(oldObject), content(object)])).slice(0, 16);
}

/** Undefined for an editor whom we did not sign in, and who so has nothing here to lose. */
function editorOf({ userInfo: { username, uid, extra } }: Request, recent: RecentCallers): Caller | undefined {
  const field = (name: string): string =>
    Object.entries(extra ?? {}).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1][0] ?? '';
  const canonicalArn = field('canonicalArn');
  if (canonicalArn === '') {
    const identity = uid.startsWith('aws-iam-authenticator:administrative:')
      ? recent.scrubbedIdentity(username)
      : undefined;
    return identity && { identity };
  }
  const ids = {
    principalID: field('principalId'),
    sessionName: field('sessionName'),
    accessKeyID: field('accessKeyId'),
  };
  return {
    identity: {
      arn: field('arn'),
      canonicalArn,
      accountID: canonicalArn.split(':')[4] ?? '',
      ...ids,
      signingRegion: '',
    },
  };
}
