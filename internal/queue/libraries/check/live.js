// Is the named package's "worker" or "producer" until it is killed, in the database of the PG* variables.
// The worker creates the tables, and takes jobs with its library's defaults.
import { setInterval } from "node:timers/promises";

const [name, role] = process.argv.slice(2);
const library = await import(name);
const later = new Date(Date.now() + 48 * 3600e3);
let act = () => {};

if (name === "pg-boss") {
  const worker = role === "worker";
  const boss = new library.PgBoss({ application_name: process.env.PGAPPNAME, supervise: worker, schedule: worker, migrate: worker });
  boss.on("error", console.error);
  await boss.start();
  if (worker) {
    await boss.createQueue("mail");
    // By default it takes one job in two seconds.
    await boss.work("mail", { batchSize: 100 }, async () => {});
  } else {
    await boss.send("mail", {}, { startAfter: later });
    act = () => boss.send("mail", {});
  }
} else if (role === "worker") {
  await library.run({ taskList: { mail() {} }, logger: new library.Logger(() => () => {}) });
} else {
  const utils = await library.makeWorkerUtils({});
  await utils.addJob("mail", {}, { runAt: later });
  act = () => utils.addJob("mail");
}

console.log("ready");
for await (const _ of setInterval(200)) await act();
