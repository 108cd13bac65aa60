// One share of BullMQ's producers and workers. It reads an Order a line, and writes a Report a line.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

interface Settings {
  host: string;
  port: string;
  share: number;
  shares: number;
  consumers: number;
  bare: boolean;
  prosePath: string;
  transcriptBytes: number;
  producers: number;
  batch: number;
  intervalMs: number;
}

type Order = { do: "connect" | "work" | "stop" } | { do: "produce"; first: number; sessions: number };

/** What has happened since the last report. */
class Report {
  sent: { at: number; sessions: number[] }[] = [];
  handled: [at: number, consumer: number, session: number][] = [];
  completed = 0;
  obeyed = false;
}

const settings = JSON.parse(process.argv[2] ?? "") as Settings;
const { share, shares, bare, transcriptBytes, batch, intervalMs } = settings;

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => from + i);
const mine = (count: number) => range(0, count).filter((i) => i % shares === share);

/** Milliseconds on a clock that all the processes share. */
const now = () => Number(process.hrtime.bigint()) / 1e6;

const prose = readFileSync(settings.prosePath, "latin1");
const transcriptKey = (session: number) => `transcript.${session}`;

function transcript(session: number): string {
  const start = (session * transcriptBytes) % (prose.length - transcriptBytes);
  return prose.slice(start, start + transcriptBytes);
}

let report = new Report();

function flush(): void {
  if (report.obeyed || report.completed || report.handled.length || report.sent.length) {
    process.stdout.write(JSON.stringify(report) + "\n");
    report = new Report();
  }
}

/** Makes the calls of one turn of the event loop into one call of send. */
function grouped<Answer>(send: (sessions: number[]) => Promise<Answer[]>): (session: number) => Promise<Answer | undefined> {
  let group: { sessions: number[]; answers: Promise<Answer[]> } | undefined;
  return async (session) => {
    if (!group) {
      const sessions: number[] = [];
      const answers = new Promise(setImmediate).then(() => {
        group = undefined;
        return send(sessions);
      });
      group = { sessions, answers };
    }
    const place = group.sessions.push(session) - 1;
    return (await group.answers)[place];
  };
}

const connect = () => new Redis({ host: settings.host, port: Number(settings.port), maxRetriesPerRequest: null });
const producing = connect();
const working = connect();
const queues = range(0, settings.consumers).map(
  (consumer) => new Queue<number>(`consumer-${consumer}`, { connection: producing, defaultJobOptions: { removeOnComplete: true } }),
);

/** The transcripts go first on the connection, so they are stored before their jobs. */
function end(sessions: number[]): Promise<unknown[]> {
  const jobs = sessions.map((session) => ({ name: "claim", data: session }));
  return Promise.all([
    bare || producing.mset(sessions.flatMap((session) => [transcriptKey(session), transcript(session)])),
    ...queues.map((queue) => queue.addBulk(jobs)),
  ]);
}

async function produce(first: number, count: number): Promise<void> {
  const endOne = grouped(end);
  const began = now();
  let next = share;
  const producer = async () => {
    while (next * batch < count) {
      const call = next;
      next += shares;
      const sessions = range(first + call * batch, first + Math.min((call + 1) * batch, count));
      if (intervalMs) await sleep(Math.max(0, began + call * intervalMs - now()));
      report.sent.push({ at: now(), sessions });
      await (batch > 1 || intervalMs ? end(sessions) : endOne(first + call));
    }
  };
  await Promise.all(mine(settings.producers).map(producer));
}

function fail(error: unknown): never {
  console.error(error);
  process.exit(1);
}

function work(consumer: number): Worker<number> {
  const read = grouped((sessions) => working.mget(sessions.map(transcriptKey)));
  const handle = async ({ data: session }: { data: number }) => {
    if (!bare && (await read(session)) !== transcript(session)) {
      throw new Error(`consumer-${consumer} got the wrong transcript for session ${session}`);
    }
    report.handled.push([now(), consumer, session]);
  };
  return new Worker<number>(`consumer-${consumer}`, handle, { connection: working, concurrency: 100 })
    .on("completed", () => report.completed++)
    .on("failed", (_, error) => fail(error))
    .on("error", fail);
}

setInterval(flush, 10);
let workers: Worker<number>[] = [];
for await (const line of createInterface(process.stdin)) {
  const order = JSON.parse(line) as Order;
  switch (order.do) {
    case "connect":
      await Promise.all(queues.map((queue) => queue.waitUntilReady()));
      break;
    case "produce":
      await produce(order.first, order.sessions);
      break;
    case "work":
      workers = mine(settings.consumers).map(work);
      await Promise.all(workers.map((worker) => worker.waitUntilReady()));
      break;
    case "stop":
      await Promise.all(workers.map((worker) => worker.close()));
      break;
  }
  report.obeyed = true;
  flush();
}
process.exit();
