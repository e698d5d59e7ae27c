// What each peer's worker shares with elect's, in ../parts/fleet/worker.rs.

const [url, count, cron, limitText, index] = process.argv.slice(2);
export { url, cron };
export const limit = Number(limitText);
export const SLOTS = 10;

let [runs, sum, last, reported] = [0, 0, 0, 0];

export function ran(id) {
  [runs, sum, last] = [runs + 1, sum + id, Date.now()];
}

// The first worker registers every tenant's schedule.
export async function register(schedule) {
  let next = index === "0" ? 0 : Number(count);
  const work = async () => {
    while (next < Number(count)) await schedule(next++);
  };
  await Promise.all(Array.from({ length: SLOTS }, work));
}

export function ready() {
  console.log("ready 0");
  setInterval(() => {
    if (runs > reported) console.log(`ran ${runs} ${sum} ${last * 1000}`);
    reported = runs;
  }, 100);
}
