export interface Gateway {
  url: string;
  adminToken: string;
  pid(): number;
  stop(signal?: NodeJS.Signals): Promise<void>;
  /** Stops it if it is running, and starts it on the same address and data. */
  restart(): Promise<unknown>;
  close(): Promise<void>;
}

/** Starts build/gateway on a free port and a temporary folder. */
export function startGateway(): Promise<Gateway>;
