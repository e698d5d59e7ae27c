import { setTimeout } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import { SLOTS, cron, limit, ran, ready, register, url } from "./worker.js";

const connection = new Redis(url, { maxRetriesPerRequest: null });
const queue = new Queue("sync", { connection });
// It keeps no history, which is its fastest setting.
const opts = { removeOnComplete: true };
await register((id) => queue.upsertJobScheduler(`tenant-${id}`, { pattern: cron, tz: "UTC" }, { data: { id }, opts }));

if (limit > 0) await queue.setGlobalConcurrency(limit);
const work = async (job) => {
  if (limit > 0) await setTimeout(10);
  ran(job.data.id);
};
const worker = new Worker("sync", work, { connection, concurrency: SLOTS });
await worker.waitUntilReady();
ready();
