// Asking the service. The token travels in a header only.

const TOKEN = "mtlkt-token";
const PATIENCE_MS = 60_000;

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (secret) => sessionStorage.setItem(TOKEN, secret),
  forget: () => sessionStorage.removeItem(TOKEN),
};

export class Refusal extends Error {
  constructor(status, detail, retrySeconds) {
    super(detail);
    Object.assign(this, { status, retrySeconds });
  }
}

/** An id as one part of a path. */
export function part(id) {
  // Even as %2E, a browser takes these two for a step in the path.
  if (id === "." || id === "..") throw new Refusal(422, `a browser cannot ask for the id “${id}”`);
  return encodeURIComponent(id);
}

/** Addresses are relative, so the page also works where a proxy serves it under a prefix. */
export async function request(path, parameters, signal) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== null));
  const secret = token.get();
  const headers = secret === null ? {} : { Authorization: `Bearer ${secret}` };
  const response = await fetch(`v1/${path}?${query}`, { headers, signal });
  if (response.ok) return response;
  if (response.status === 401 && secret === token.get()) window.dispatchEvent(new Event("refused"));
  const { detail } = await response.json().catch(() => ({})); // A proxy's own errors are not JSON.
  const retrySeconds = Number(response.headers.get("Retry-After"));
  throw new Refusal(response.status, detail ?? `error ${response.status}`, retrySeconds);
}

export const get = async (path, parameters = {}) =>
  (await request(path, parameters, AbortSignal.timeout(PATIENCE_MS))).json();

/** The whole class, however many pages it has. A student's skills are a Map, since a skill may be called anything. */
export async function getClass(classId) {
  const pages = [];
  do {
    pages.push(await get(`classes/${part(classId)}`, { after: pages.at(-1)?.next ?? null }));
  } while (pages.at(-1).next);
  const students = pages.flatMap((page) => page.students);
  return {
    skills: [...new Set(pages.flatMap((page) => page.skills))],
    students: students.map((student) => ({ ...student, skills: new Map(Object.entries(student.skills)) })),
  };
}

export function explain(error) {
  if (!(error instanceof Refusal)) return "The service cannot be reached.";
  if (error.status === 429 || error.status >= 500) return "The service is busy or restarting.";
  return `The service could not answer: ${error.message}.`;
}
