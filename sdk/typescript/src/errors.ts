import type { Wire } from "./wire.js";

/** A refusal by the gateway, or a failure to reach it. Codes are stable; messages are not. */
export class PostludeError extends Error {
  override readonly name = "PostludeError";

  constructor(
    readonly code: string,
    message: string,
    /** For a state call, the operation that failed. */
    readonly operation?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export const refusal = (problem: Wire["Error"]) => new PostludeError(problem.code, problem.detail, problem.operation);

export const codeOf = (error: unknown) => (error instanceof PostludeError ? error.code : undefined);

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Whether the same call may fare better later, or on another node. */
export const transient = (error: unknown) => codeOf(error) === "UNAVAILABLE" || codeOf(error) === "OUTCOME_UNKNOWN";
