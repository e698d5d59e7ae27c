import { PgBoss } from "pg-boss";
import { SLOTS, cron, ran, ready, register, url } from "./worker.js";

const boss = new PgBoss(url);
// Its messages can name thousands of schedules.
boss.on("error", (error) => console.error(`pg-boss: ${error.message.slice(-200)}`));
await boss.start();
await boss.createQueue("sync");
// Without this precision, it looks for ticks only every 30 s.
await register((id) => boss.schedule("sync", cron, { id }, { key: `tenant-${id}`, precision: "second" }));

// It polls as often as it may, and fetches the next batch with no pause while there is work.
const options = { batchSize: SLOTS, pollingIntervalSeconds: 0.5, burstWhenBatchFull: true };
await boss.work("sync", options, async (jobs) => jobs.forEach((job) => ran(job.data.id)));
ready();
